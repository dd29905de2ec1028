import fs from 'node:fs';
import { expect, test } from 'vitest';
import { gitWrapper, shop } from '../support/repository.js';
import { read, write } from '../support/sandbox.js';

test('a file that an editor writes after down has found the task clean is saved', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const editor = await gitWrapper(
    box,
    `"$real" "$@" || exit\ncase "$*" in *' status '*) (echo late > '${path}/late.txt') 2> /dev/null;; esac\nexit 0`,
  );

  const { tasks } = await box.json(box.main, ['down', 'fix'], editor);
  expect(tasks).toMatchObject([{ path, saved: { work: ['late.txt'], expiresAt: null } }]);
  expect(read((await box.recover('fix')).path, 'late.txt')).toBe('late\n');
});

test('each file that an editor manages to write during down --force comes back', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  write(path, { 'draft.txt': 'mine\n' });
  const editor = await gitWrapper(
    box,
    `(echo late > '${path}/late-'$$ && echo late-$$ >> '${box.root}/written') 2> /dev/null\nexec "$real" "$@"`,
  );

  await box.json(box.main, ['down', 'fix', '--force'], editor);
  await box.recover('fix');
  const written = read(box.root, 'written').trim().split('\n');
  expect(fs.readdirSync(path)).toEqual(expect.arrayContaining(['draft.txt', ...written]));
});
