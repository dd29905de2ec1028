import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isRunning, server, startInTask } from '../support/background.js';
import { builtInServer, query } from '../support/postgres.js';
import { contentsOf, shop } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

async function theirs(box, folder, ...flags) {
  const path = join(box.root, folder);
  await box.git(box.main, 'worktree', 'add', '--quiet', ...flags, path);
  return path;
}

test('an adopted worktree gets a runtime, and down gives it back exactly as it was', async () => {
  const box = await shop({ '.gitignore': '.env\n', 'isolation.yaml': { databases: { main: {} } } });
  const path = await theirs(box, 'cursor/fix');
  const env =
    '# Mine\r\nexport DATABASE_URL=postgres://me@db.invalid/mine\r\nCACHE_URL=redis://cache.invalid\r\nKEY=1\r\n';
  write(path, { '.env': env, 'draft.txt': 'mine' });
  const [before, refs, excludes] = [contentsOf(path), await box.refs(), read(box.main, '.git/info/exclude')];

  const task = await box.json(box.main, ['adopt', '../cursor/fix']);
  expect(task).toMatchObject({ name: 'fix', path, branch: 'fix', state: 'ready' });
  expect(read(path, '.env')).toContain(task.databases.main.name);
  expect(await query(task.databases.main.url, 'select 1 as one')).toEqual([{ one: 1 }]);
  expect(await box.status(path)).toBe('?? draft.txt');
  expect(await box.json(path, ['adopt'])).toMatchObject({ name: 'fix', env: task.env });
  const pid = await startInTask(box, 'fix', server());

  expect((await box.json(path, ['down'])).tasks).toMatchObject([{ adopted: true, branchDeleted: false, saved: null }]);
  expect(isRunning(pid)).toBe(false);
  expect(await builtInServer(box.home).databases()).toEqual([]);
  expect([contentsOf(path), await box.refs(), read(box.main, '.git/info/exclude')]).toEqual([before, refs, excludes]);
  expect(await box.worktrees()).toContain(path);
});

test('an env file that was edited while the worktree was adopted keeps the edit, and its original is kept too', async () => {
  const box = await shop();
  const path = await theirs(box, 'fix');
  write(path, { '.env.local': 'PORT=4000\n' });
  await box.json(path, ['adopt']);
  fs.appendFileSync(join(path, '.env.local'), 'TYPED=since\n');

  const { notices } = await box.down('--all', '--force');
  expect(read(path, '.env.local')).toMatch(/^PORT=\d+\n# PORT=4000\nTYPED=since\n$/);
  expect(read(/ is in (.*)\.$/.exec(notices[0])[1])).toBe('PORT=4000\n');
});

test.each([
  ['a comment and a value swapped', (text) => text.replace('KEY=live\n# KEY=test', '# KEY=live\nKEY=test')],
  ['a line deleted', (text) => text.replace('OTHER=1\n', '')],
])('down does not undo %s in an adopted env file', async (_, edit) => {
  const box = await shop();
  const path = await theirs(box, 'fix');
  const original = 'KEY=live\n# KEY=test\nOTHER=1\n';
  write(path, { '.env.local': original });
  await box.json(path, ['adopt']);
  write(path, { '.env.local': edit(read(path, '.env.local')) });

  await box.down('fix');
  expect(read(path, '.env.local')).toBe(edit(original));
});

test('detached worktrees whose folders have one name are adopted at once, each once and under its own name', async () => {
  const box = await shop();
  const paths = [];
  for (const folder of ['a1/shop', 'b2/shop', 'c/my work', 'd/my work'])
    paths.push(await theirs(box, folder, '--detach'));

  const tasks = await Promise.all([...paths, paths[0]].map((path) => box.json(path, ['adopt'])));
  expect(tasks.map(({ name }) => name).sort()).toEqual(['a1', 'a1', 'b2', 'my-work', 'my-work-2']);
  expect(tasks.map(({ branch }) => branch)).toEqual(Array(5).fill(null));
  expect(new Set(tasks.map(({ env }) => env.PORT)).size).toBe(4);
  await box.down('--all');
  for (const path of paths) expect(exists(path, 'README.md')).toBe(true);
});

test('a task follows an adopted worktree that is moved, and not a new one made at its old path', async () => {
  const box = await shop();
  const path = await theirs(box, 'fix', '--detach');
  const first = await box.json(path, ['adopt']);
  await box.git(box.main, 'worktree', 'move', path, `${path}-moved`);
  expect(await box.tasks()).toMatchObject([{ state: 'ready', path: `${path}-moved` }]);

  await box.git(box.main, 'worktree', 'remove', '--force', `${path}-moved`);
  await theirs(box, 'fix', '--detach');
  const second = await box.json(path, ['adopt']);
  expect(second.env.ISOLATE_TASK_ID).not.toBe(first.env.ISOLATE_TASK_ID);
  expect(await box.tasks()).toMatchObject([{ name: 'fix', state: 'ready', path }]);
});

test('the main checkout cannot be adopted, and a task of ours stays ours', async () => {
  const box = await shop();
  for (const dir of [[], ['.'], ['.git']]) expect((await box.fails(2, 'adopt', ...dir)).code).toBe('usage');

  const { path } = await box.up('fix');
  expect((await box.json(path, ['adopt'])).name).toBe('fix');
  await box.down('fix');
  expect(exists(path)).toBe(false);
});
