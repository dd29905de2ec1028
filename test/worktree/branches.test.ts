import { join } from 'node:path';
import { expect, test } from 'vitest';
import { libraryShop } from '../support/library.js';
import { contentsOf } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

const upstreamOf = (box, branch) =>
  box.git(box.main, 'for-each-ref', '--format=%(upstream:short)', `refs/heads/${branch}`);

test("a task starts from origin's default branch, tracks nothing, and says which commits it lacks", async () => {
  const box = await libraryShop();
  const pushed = await box.head();
  await box.commit(box.main, { 'one.txt': '' });
  await box.commit(box.main, { 'two.txt': '' });
  write(box.main, { 'draft.txt': 'mine' });
  const before = contentsOf(box.main);

  const { stdout, stderr } = await box.isolate(box.main, ['up', 'fix']);
  const path = join(box.root, 'shop.worktrees/fix');
  expect(stdout).toContain('fix, from origin/main');
  expect(stderr).toMatch(/2 unpushed commits.*--base head/);
  expect(await box.head(path)).toBe(pushed);
  expect(await box.git(path, 'branch', '--show-current')).toBe('fix');
  expect(await upstreamOf(box, 'fix')).toBe('');
  expect(await box.status(path)).toBe('');
  expect(contentsOf(box.main)).toEqual(before);
});

test("origin's default branch is found when origin/HEAD is not set", async () => {
  const box = await libraryShop();
  const pushed = await box.head();
  await box.git(box.main, 'remote', 'set-head', 'origin', '--delete');
  await box.git(box.main, 'switch', '--quiet', '--create', 'elsewhere');
  await box.commit(box.main);

  expect(await box.head((await box.up('fix')).path)).toBe(pushed);
});

test('--base takes head, a tag or a commit, and head is that of the checkout in which up runs', async () => {
  const box = await libraryShop();
  const tagged = await box.commit(box.main);
  await box.git(box.main, 'tag', '--annotate', '--message', 'One', 'v1');
  const latest = await box.commit(box.main);

  expect(await box.head((await box.up('a', '--base', 'head')).path)).toBe(latest);
  expect(await box.head((await box.up('b', '--base', 'v1')).path)).toBe(tagged);
  const outer = await box.up('c', '--base', tagged.slice(0, 10));
  expect(await box.head(outer.path)).toBe(tagged);

  const inTask = await box.commit(outer.path, { 'c.txt': '' });
  const stacked = await box.json(outer.path, ['up', 'd', '--base', 'head']);
  expect(await box.head(stacked.path)).toBe(inTask);
  expect(stacked.path).toBe(join(box.root, 'shop.worktrees/d'));
});

test('a base that names nothing, or a branch that is in use, is refused before anything is made', async () => {
  const box = await libraryShop();

  expect((await box.fails(2, 'up', 'fix', '--base', 'nowhere')).code).toBe('unknown_ref');
  expect((await box.fails(2, 'up', 'fix', '--base=--all')).code).toBe('unknown_ref');
  expect((await box.fails(3, 'up', 'main')).message).toContain(box.main);
  expect((await box.fails(3, 'up', 'fix', '--branch', 'main')).code).toBe('in_the_way');
  expect(await box.tasks()).toEqual([]);
  expect(await box.branches()).toEqual(['main']);
});

test('an existing local branch is checked out as it is, and a tag of that name is not taken for it', async () => {
  const box = await libraryShop();
  const first = await box.head();
  const commit = await box.commit(box.main, { 'mine.txt': '' });
  await box.git(box.main, 'branch', 'mine');
  await box.git(box.main, 'tag', 'mine', first);
  await box.git(box.main, 'tag', 'v2');

  const { path } = await box.up('mine');
  expect(await box.git(path, 'symbolic-ref', 'HEAD')).toBe('refs/heads/mine');
  expect(await box.head(path)).toBe(commit);
  expect(await box.head((await box.up('v2')).path)).toBe(first);
});

test('a branch of origin is checked out and tracked, and down leaves it on origin', async () => {
  const box = await libraryShop();
  const commit = await box.commit(box.main, { 'theirs.txt': '' });
  await box.git(box.main, 'push', '--quiet', 'origin', 'HEAD:refs/heads/feat/theirs');

  const { path } = await box.up('feat/theirs');
  expect(await box.head(path)).toBe(commit);
  expect(await upstreamOf(box, 'feat/theirs')).toBe('origin/feat/theirs');

  await box.down('feat/theirs');
  expect(await box.git(box.main, 'ls-remote', 'origin', 'feat/theirs')).toContain(commit);
  expect(await box.branches()).toEqual(['main']);
  expect(read(box.main, '.git/config')).not.toContain('feat/theirs');
});

test('--branch names the branch apart from the task', async () => {
  const box = await libraryShop();

  const task = await box.up('fix', '--branch', 'alice/PPL-1');
  expect(task).toMatchObject({ name: 'fix', branch: 'alice/PPL-1', path: join(box.root, 'shop.worktrees/fix') });
  expect(await box.git(task.path, 'branch', '--show-current')).toBe('alice/PPL-1');
  await box.down('fix');
  expect(await box.branches()).toEqual(['main']);
});

test('the profile sets the root, the base and the branch, and flags win over it', async () => {
  const worktree = { root: '.claude/worktrees', base: 'head', branch: 'agent/${task.name}' };
  const box = await libraryShop({ 'isolation.yaml': { worktree } });
  const pushed = await box.head();
  const latest = await box.commit(box.main);

  const task = await box.up('fix');
  expect(task).toMatchObject({ path: join(box.main, '.claude/worktrees/fix'), branch: 'agent/fix' });
  expect(await box.head(task.path)).toBe(latest);
  const other = await box.json(task.path, ['up', 'other', '--base', 'fresh', '--branch', 'plain']);
  expect(other).toMatchObject({ path: join(box.main, '.claude/worktrees/other'), branch: 'plain' });
  expect(await box.head(other.path)).toBe(pushed);
  expect(await box.status(box.main)).toBe('');

  write(task.path, { 'draft.txt': 'mine' });
  await box.down('--all', '--force');
  expect(await box.status(box.main)).toBe('');
  await box.git(box.main, 'clean', '-ffdx');
  expect(read((await box.recover('fix')).path, 'draft.txt')).toBe('mine');
});

test('up again keeps the folder, the port, the branch and the work, from outside the task or inside it', async () => {
  const box = await libraryShop();
  const task = await box.up('fix');
  const commit = await box.commit(task.path, { 'done.txt': '' });
  write(task.path, { 'README.md': 'edited\n', 'draft.txt': 'mine' });
  await box.commit(box.main, { 'newer.txt': '' });
  await box.git(box.main, 'push', '--quiet', 'origin', 'main');
  const before = contentsOf(task.path);
  const same = { name: 'fix', path: task.path, branch: 'fix', state: 'ready', env: task.env };

  expect(await box.up('fix')).toMatchObject(same);
  expect(await box.json(task.path, ['up'])).toMatchObject(same);
  expect(contentsOf(task.path)).toEqual(before);
  expect(await box.head(task.path)).toBe(commit);
  expect(await box.tasks()).toHaveLength(1);
});

test('up never takes over a folder that is already there', async () => {
  const box = await libraryShop();
  const taken = join(box.root, 'shop.worktrees/fix');
  write(taken, { 'draft.txt': 'mine' });

  await box.isolate(box.main, ['up', 'fix']);
  await box.down('--all', '--force');
  expect(Object.keys(contentsOf(taken))).toEqual(['draft.txt']);
  expect(exists(taken, '.git')).toBe(false);
});

test('a new task is built by the profile of its branch, or of a base that is ahead of the main checkout', async () => {
  const profile = (colour) => ({ 'isolation.yaml': { env: { COLOUR: colour }, setup: ['echo $COLOUR >> built'] } });
  const box = await libraryShop(profile('old'));
  await box.git(box.main, 'branch', 'old');
  await box.commit(box.main, profile('local'));
  await box.commit(box.main, profile('pushed'));
  await box.git(box.main, 'push', '--quiet', 'origin', 'main');
  await box.git(box.main, 'reset', '--quiet', '--hard', 'HEAD~');
  write(box.main, profile('edited'));

  const builtWith = async (...args) => read((await box.up(...args)).path, 'built').trim();
  expect(await builtWith('old')).toBe('old');
  expect(await builtWith('fresh')).toBe('pushed');
  expect(await builtWith('here', '--base', 'head')).toBe('edited');
});
