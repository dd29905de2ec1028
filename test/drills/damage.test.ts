import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shop } from '../support/repository.js';
import { read, write } from '../support/sandbox.js';

test('a step that takes the command down with it runs again, and nothing waits for the dead one', async () => {
  const box = await shop({ 'isolation.yaml': { setup: ['sh once up'], teardown: ['sh once down'] } });
  await box.commit(box.main, {
    once: `echo "$1" >> '${box.root}/log'; [ -e '${box.root}'/"$1" ] || { mv '${box.root}/pid' '${box.root}'/"$1"; kill -9 "$(cat '${box.root}'/"$1")"; }`,
  });
  await box.git(box.main, 'push', '--quiet', 'origin', 'main');

  for (const verb of ['up', 'down']) {
    const running = box.isolate(box.main, [verb, 'fix']);
    write(box.root, { pid: String(running.pid) });
    expect((await running).signal).toBe('SIGKILL');
    expect(await box.tasks()).toMatchObject([{ name: 'fix' }]);
    await box[verb]('fix');
  }
  expect(read(box.root, 'log')).toBe('up\nup\ndown\ndown\n');
  expect(await box.worktrees()).toEqual([box.main]);
});

test('one damaged record blocks no other task, and costs no work', async () => {
  const box = await shop();
  const [damaged] = await Promise.all([box.up('damaged'), box.up('whole')]);
  write(damaged.path, { 'draft.txt': 'mine' });
  const records = fs
    .readdirSync(box.home, { recursive: true })
    .filter((file) => file.endsWith('.json') && read(box.home, file).includes('"name": "damaged"'));
  expect(records).not.toEqual([]);
  for (const file of records) fs.truncateSync(join(box.home, file), 20);

  expect((await box.tasks()).map(({ name }) => name)).toContain('whole');
  await box.up('another');
  await box.down('whole');
  await box.isolate(box.main, ['down', '--all', '--force']);
  expect(await box.worktrees()).toEqual([box.main, damaged.path]);
  expect(read(damaged.path, 'draft.txt')).toBe('mine');
});

test('a damaged record of the repository costs none of its tasks', async () => {
  const box = await shop();
  await box.up('fix');
  const [repo] = fs.readdirSync(join(box.home, 'repos'));
  fs.truncateSync(join(box.home, 'repos', repo, 'repo.json'), 20);

  expect(await box.tasks()).toMatchObject([{ name: 'fix', state: 'ready' }]);
  await box.down('fix');
  expect(await box.worktrees()).toEqual([box.main]);
});
