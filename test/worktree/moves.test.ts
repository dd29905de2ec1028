import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { audit } from '../support/audit.js';
import { isRunning, server, startInTask } from '../support/background.js';
import { libraryShop } from '../support/library.js';
import { query } from '../support/postgres.js';
import { about, gitWrapper } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

const withDatabase = { 'isolation.yaml': { databases: { main: {} } } };

test('a task keeps its files and its data when it, or the folder above the repository, is moved', async () => {
  const box = await libraryShop(withDatabase, { name: 'before/shop' });
  const task = await box.up('fix');
  await query(task.databases.main.url, 'create table notes as select 1 as id');
  write(task.path, { 'draft.txt': 'mine' });
  write((await box.up('saved')).path, { 'draft.txt': 'saved' });
  await box.down('saved', '--force');
  const expectWhole = async (repo, path) => {
    expect(await repo.tasks()).toMatchObject([{ name: 'fix', path }]);
    expect((await repo.fails(3, 'down', 'fix')).message).toContain('draft.txt');
    const { databases } = await repo.up('fix');
    expect(await query(databases.main.url, 'select id from notes')).toEqual([{ id: 1 }]);
    expect(await repo.status(path)).toBe('?? draft.txt');
  };

  await box.git(box.main, 'worktree', 'move', task.path, join(box.root, 'before/moved'));
  await expectWhole(box, join(box.root, 'before/moved'));

  fs.renameSync(join(box.root, 'before'), join(box.root, 'after'));
  const renamed = about(box, join(box.root, 'after/shop'));
  await expectWhole(renamed, join(box.root, 'after/moved'));
  expect(read((await renamed.recover('saved')).path, 'draft.txt')).toBe('saved');
  await renamed.down('--all', '--force');
  expect(await renamed.worktrees()).toEqual([renamed.main]);
  expect(exists(box.root, 'before')).toBe(false);
});

test.each([
  ['before it has saved the work', '"$GIT_WORK_TREE" in */.leaving-*'],
  ['before it has deleted the folder', `"$*" in *' -D '*`],
])('a down that was killed %s is finished after the folder above has moved', async (_, moment) => {
  const box = await libraryShop({}, { name: 'before/shop' });
  write((await box.up('fix')).path, { 'draft.txt': 'mine' });
  const crash = await gitWrapper(box, `case ${moment}) kill -9 $PPID; exit 1;; esac\nexec "$real" "$@"`);
  expect((await box.isolate(box.main, ['down', 'fix', '--force'], crash)).signal).toBe('SIGKILL');

  fs.renameSync(join(box.root, 'before'), join(box.root, 'after'));
  const renamed = about(box, join(box.root, 'after/shop'));
  await renamed.down('fix');
  await box.json(renamed.main, ['gc']);
  expect(fs.readdirSync(join(box.root, 'after'))).not.toContain('shop.worktrees');
  expect(read((await renamed.recover('fix')).path, 'draft.txt')).toBe('mine');
});

test('a task on a disk that is not mounted is not torn down or made anew, and is whole when it returns', async () => {
  const box = await libraryShop({ 'isolation.yaml': { databases: { main: {} }, worktree: { root: '../disk/tasks' } } });
  const task = await box.up('fix');
  await query(task.databases.main.url, 'create table notes as select 1 as id');
  write(task.path, { 'draft.txt': 'mine' });
  fs.renameSync(join(box.root, 'disk'), join(box.root, 'unplugged'));
  fs.mkdirSync(join(box.root, 'disk'));

  expect(await box.tasks()).toMatchObject([{ name: 'fix', state: 'missing' }]);
  await box.fails(3, 'down', 'fix');
  await box.fails(1, 'up', 'fix');

  fs.renameSync(join(box.root, 'unplugged'), join(box.root, 'disk'));
  expect(await box.tasks()).toMatchObject([{ name: 'fix', state: 'ready' }]);
  expect(await box.status(task.path)).toBe('?? draft.txt');
  expect(await query(task.databases.main.url, 'select id from notes')).toEqual([{ id: 1 }]);
});

test('a copy of the repository does not take over the tasks or the saved work of the original', async () => {
  const box = await libraryShop();
  const task = await box.up('fix');
  write((await box.up('saved')).path, { 'draft.txt': 'saved' });
  await box.down('saved', '--force');
  await box.run(box.root, 'cp', ['-a', 'shop', 'copy'], { reject: true });
  const copy = about(box, join(box.root, 'copy'));

  expect(await copy.tasks()).toEqual([]);
  await copy.down('--all', '--force');
  await box.isolate(copy.main, ['recover', 'saved', '--discard']);
  expect((await copy.up('other')).env.PORT).not.toBe(task.env.PORT);

  expect(await box.tasks()).toMatchObject([{ name: 'fix', state: 'ready', path: task.path }]);
  expect(await box.git(task.path, 'rev-parse', '--path-format=absolute', '--git-common-dir')).toBe(`${box.main}/.git`);
  expect(read((await box.recover('saved')).path, 'draft.txt')).toBe('saved');
});

test("a worktree of the user's whose folder is away is never pruned", async () => {
  const box = await libraryShop();
  const theirs = join(box.root, 'theirs');
  await box.git(box.main, 'worktree', 'add', '--quiet', theirs);
  fs.renameSync(theirs, `${theirs}-away`);

  fs.rmSync((await box.up('deleted')).path, { recursive: true });
  await box.up('fix');
  await box.down('--all');
  expect(await box.worktrees()).toEqual([box.main, theirs]);
});

test('when the folder was deleted by hand, down frees the rest, keeps the commits, and the name works again', async () => {
  const box = await libraryShop(withDatabase);
  const [task, witness] = await Promise.all([box.up('fix'), box.up('witness')]);
  await box.git(task.path, 'switch', '--quiet', '--detach');
  const commit = await box.commit(task.path, { 'done.txt': '' });
  const pid = await startInTask(box, 'fix', server());
  fs.rmSync(task.path, { recursive: true });
  expect((await box.json(box.main, ['status', 'fix'])).state).toBe('missing');
  expect((await box.fails(1, 'up', 'fix')).hint).toContain('isolate down fix');
  expect((await box.isolate(box.main, ['exec', 'fix', '--', 'true'])).exitCode).toBe(1);

  expect((await box.down('fix')).tasks).toMatchObject([{ databases: [task.databases.main.name] }]);
  expect(isRunning(pid)).toBe(false);
  expect((await audit(box, box.main)).claims).toEqual([expect.stringContaining('witness')]);
  expect(await query(witness.databases.main.url, 'select datname from pg_database')).not.toContainEqual({
    datname: task.databases.main.name,
  });
  expect(await box.worktrees()).toEqual([box.main, witness.path]);
  expect(await box.refs('--contains', commit)).not.toEqual([]);
  expect(await box.up('fix')).toMatchObject({ state: 'ready', path: task.path });
});

test('a task that was removed with git is made anew by up, with its commits', async () => {
  const box = await libraryShop();
  const task = await box.up('fix');
  const commit = await box.commit(task.path, { 'done.txt': '' });
  await box.git(box.main, 'worktree', 'remove', '--force', task.path);

  expect(await box.head((await box.up('fix')).path)).toBe(commit);
});
