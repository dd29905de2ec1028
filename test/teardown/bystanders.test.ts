import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withDisks } from '../support/disks.js';
import { contentsOf, shop } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';
import { asOnMacOS } from '../support/without-proc.js';

test('removing and discarding never follow links out of the worktree', async () => {
  const box = await shop();
  const outside = join(box.root, 'outside');
  write(outside, { 'precious.txt': 'keep', 'node_modules/a/index.js': 'keep' });
  const before = contentsOf(outside);

  const clean = await box.up('clean');
  fs.symlinkSync(outside, join(clean.path, 'node_modules'));
  const dirty = await box.up('dirty');
  fs.mkdirSync(join(dirty.path, 'node_modules'));
  for (const link of ['untracked', '.env.ignored', 'node_modules/linked']) {
    fs.symlinkSync(outside, join(dirty.path, link));
  }
  await box.down('--all', '--force');
  for (const { id } of await box.saved()) await box.recover(id, '--discard');
  await box.json(box.main, ['shutdown']);

  expect([exists(clean.path), exists(dirty.path)]).toEqual([false, false]);
  expect(contentsOf(outside)).toEqual(before);
});

test('a task whose folder was replaced by a link to the main checkout takes nothing of it', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  fs.rmSync(path, { recursive: true });
  fs.symlinkSync(box.main, path);
  write(box.main, { 'draft.txt': 'mine', 'node_modules/a/index.js': '' });
  const before = contentsOf(box.main);

  await box.down('fix', '--force');
  await box.json(box.main, ['shutdown']);
  expect(contentsOf(box.main)).toEqual(before);
  expect(await box.status(box.main)).toBe('?? draft.txt');
});

test('an env file is written through a link within the worktree, and never through one that leaves it', async () => {
  const box = await shop();
  const { path, env } = await box.up('fix');
  const relink = (target) => {
    fs.rmSync(join(path, '.env.local'));
    fs.symlinkSync(target, join(path, '.env.local'));
  };

  write(path, { '.env.shared': 'MINE=1\n' });
  relink('.env.shared');
  await box.up('fix');
  expect(fs.readlinkSync(join(path, '.env.local'))).toBe('.env.shared');
  expect(read(path, '.env.shared')).toContain(env.PORT);

  write(box.main, { '.env.local': 'PORT=3000\n' });
  relink(join(box.main, '.env.local'));
  await box.isolate(box.main, ['up', 'fix']);
  expect(read(box.main, '.env.local')).toBe('PORT=3000\n');
});

test('no way of naming the main checkout removes or changes it', async () => {
  const box = await shop({ 'src/app.txt': 'a\n' });
  const task = await box.up('fix');
  write(box.main, { 'draft.txt': 'mine', '.env': 'KEY=1\n' });
  const [before, refs] = [contentsOf(box.main), await box.refs()];

  for (const name of [[], [''], ['.'], ['..'], ['shop'], ['main'], ['../shop'], [box.main]]) {
    await box.fails(2, 'down', ...name, '--force');
    await box.fails(2, 'recover', ...name, '--discard');
  }
  await box.json(join(box.main, 'src'), ['remove', '--force'], { status: 2 });
  expect(await box.refs()).toEqual(refs);
  for (const name of ['.', '..', 'shop']) {
    await box.fails(2, 'gc', name, '--force');
    await box.fails(2, 'down', '--merged', name, '--force');
  }
  for (const name of [[], ['.'], ['..'], ['shop']]) {
    for (const verb of ['reset', 'restore', 'pull']) await box.fails(2, 'db', verb, ...name);
  }
  await box.down('--merged');
  await box.json(box.main, ['gc', '--global', '--force']);
  expect(exists(task.path)).toBe(true);

  await box.down('--all', '--force');
  expect(contentsOf(box.main)).toEqual(before);
  expect(await box.worktrees()).toEqual([box.main]);
});

test('a folder that someone else put at the path of a deleted task is left alone', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.git(box.main, 'worktree', 'remove', '--force', path);
  await box.git(box.main, 'worktree', 'add', '--quiet', '-b', 'theirs', path);
  write(path, { 'draft.txt': 'theirs' });

  await box.down('fix', '--force');
  expect(await box.status(path)).toBe('?? draft.txt');
  expect(await box.tasks()).toEqual([]);
});

test('a worktree that its user has locked is not removed', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.git(box.main, 'worktree', 'lock', '--reason', 'on the USB disk', path);

  expect((await box.fails(3, 'down', 'fix')).message).toContain('on the USB disk');
  expect(exists(path, 'README.md')).toBe(true);
});

test('a worktree made inside a task is not taken away with it', async () => {
  const box = await shop({ '.gitignore': '.claude/worktrees\n' });
  const { path } = await box.up('fix');
  const inner = join(path, '.claude/worktrees/agent');
  await box.git(path, 'worktree', 'add', '--quiet', '-b', 'agent', inner);

  expect((await box.fails(3, 'down', 'fix')).message).toContain('.claude/worktrees/agent');
  expect(await box.worktrees()).toContain(inner);
  expect(exists(inner, 'README.md')).toBe(true);
});

test.each(['Linux', 'macOS'])(
  'a disk that is mounted in a task is not emptied, even by force, on %s',
  async (system) => {
    const box = await withDisks();
    if (system === 'macOS') asOnMacOS(box);
    const main = await box.repo({ '.gitignore': '.next\n' });
    const { path } = await box.json(main, ['up', 'fix']);
    const { folder } = await box.disk(join(path, '.next/my data'), 1);
    write(box.seen(folder), { 'set.csv': 'mine' });

    const { error } = await box.json(main, ['down', 'fix', '--force'], { status: 3 });
    expect(error.message).toMatch(/^\S+\/my data .*is a mount point/);
    expect(read(box.seen(folder), 'set.csv')).toBe('mine');
  },
);

test('a folder that a task was moved to stays, and the one that it was made in goes', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  fs.mkdirSync(join(box.root, 'mine'));
  await box.git(box.main, 'worktree', 'move', path, join(box.root, 'mine/fix'));

  await box.down('fix');
  expect([exists(box.root, 'mine'), exists(path, '..')]).toEqual([true, false]);
});
