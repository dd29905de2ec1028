import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isRunning, server, startInTask } from '../support/background.js';
import { contentsOf, shop } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

const names = (tasks) => tasks.map(({ name }) => name).sort();

test('down takes several names or the current folder, and is also called remove', async () => {
  const box = await shop({ 'src/app.txt': '' });
  const [, , here] = await Promise.all(['one', 'two', 'here', 'stays'].map((name) => box.up(name)));

  expect((await box.fails(2, 'down', 'one', 'typo')).code).toBe('task_not_found');
  expect(await box.tasks()).toHaveLength(4);
  expect(names((await box.json(box.main, ['remove', 'one', 'two', 'one'])).tasks)).toEqual(['one', 'two']);
  expect(names((await box.json(join(here.path, 'src'), ['down'])).tasks)).toEqual(['here']);
  expect(names(await box.tasks())).toEqual(['stays']);
});

test('--all never takes a task with unsaved work or a worktree of the user, and --force saves the first', async () => {
  const box = await shop();
  const [dirty] = await Promise.all([box.up('dirty'), box.up('clean')]);
  write(dirty.path, { 'draft.txt': 'mine' });
  const theirs = join(box.root, 'shop.worktrees/theirs');
  await box.git(box.main, 'worktree', 'add', '--quiet', theirs);

  expect((await box.fails(3, 'down', '--all')).message).toContain('draft.txt');
  expect(read(dirty.path, 'draft.txt')).toBe('mine');

  await box.json(dirty.path, ['down', '--all', '--force']);
  expect(await box.worktrees()).toEqual([box.main, theirs]);
  expect(names(await box.saved())).toEqual(['dirty']);
  expect((await box.down('--all')).tasks).toEqual([]);
});

test('--dry-run says what would happen, and changes nothing', async () => {
  const box = await shop({ 'isolation.yaml': { teardown: ['touch "${repo.path}/../torn-down"'] } });
  const [clean, dirty] = await Promise.all([box.up('clean'), box.up('dirty')]);
  write(dirty.path, { 'draft.txt': 'mine' });
  const pid = await startInTask(box, 'clean', server());
  const state = async () => [contentsOf(clean.path), contentsOf(dirty.path), await box.refs(), await box.tasks()];
  const before = await state();

  expect((await box.down('clean', '--dry-run')).tasks).toMatchObject([{ branchDeleted: true, saved: null }]);
  expect((await box.fails(3, 'down', 'dirty', '--dry-run')).message).toContain('draft.txt');
  expect(names((await box.down('--all', '--force', '--dry-run')).tasks)).toEqual(['clean', 'dirty']);
  expect((await box.isolate(box.main, ['down', 'clean', '--dry-run'])).stdout).toMatch(/would/i);

  expect(await state()).toEqual(before);
  expect(await box.saved()).toEqual([]);
  expect(isRunning(pid)).toBe(true);
  expect(exists(box.root, 'torn-down')).toBe(false);
});

test('teardown steps run in order, in the task and with its variables', async () => {
  const log = '>> "${repo.path}/../log"';
  const box = await shop({ 'isolation.yaml': { teardown: [`pwd ${log}`, `echo $PORT \${task.name} ${log}`] } });
  const task = await box.up('fix');
  expect(exists(box.root, 'log')).toBe(false);

  await box.down('fix');
  expect(read(box.root, 'log')).toBe(`${task.path}\n${task.env.PORT} fix\n`);
});

test('a teardown step that fails is reported and stops nothing, and a file that a step writes is saved', async () => {
  const box = await shop({
    'isolation.yaml': { teardown: ['echo webhook is stuck >&2; exit 7', 'echo rows > dump.sql'] },
  });
  const { path } = await box.up('fix');

  expect((await box.down('fix')).notices.join('\n')).toContain('webhook is stuck');
  expect(exists(path)).toBe(false);
  expect(read((await box.recover('fix')).path, 'dump.sql')).toBe('rows\n');
});

test('a task whose profile no longer parses can still be torn down', async () => {
  const box = await shop({ 'isolation.yaml': { ports: ['web'] } });
  const { path } = await box.up('fix');
  await box.commit(path, { 'isolation.yaml': 'ports: [web\n' });

  await box.down('fix', '--force');
  expect(exists(path)).toBe(false);
});
