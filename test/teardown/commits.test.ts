import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { daysLater } from '../support/clock.js';
import { addSubmodule, shop } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

test('a task with nothing new leaves no folder, worktree, ref or saved work', async () => {
  const box = await shop();
  const refs = await box.refs();
  const { path } = await box.up('fix');

  expect((await box.down('fix')).tasks).toMatchObject([
    { name: 'fix', path, branch: 'fix', branchDeleted: true, databases: [], saved: null },
  ]);
  expect(exists(path)).toBe(false);
  expect(await box.worktrees()).toEqual([box.main]);
  expect(await box.refs()).toEqual(refs);
  expect(await box.tasks()).toEqual([]);
  expect(await box.saved()).toEqual([]);
});

test.each([[[]], [['--force']]])('commits that no other ref has stay on their branch (%j)', async (flags) => {
  const box = await shop();
  const { path } = await box.up('fix');
  const commit = await box.commit(path, { 'done.txt': 'done\n' });

  expect((await box.isolate(box.main, ['down', 'fix', ...flags])).stdout).toContain('fix, kept with its commits');
  expect(exists(path)).toBe(false);
  expect(await box.git(box.main, 'rev-parse', 'fix')).toBe(commit);
  expect(await box.head((await box.recover('fix')).path)).toBe(commit);
});

test('commits on a detached HEAD stay on a ref, and come back', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.git(path, 'switch', '--quiet', '--detach');
  const commit = await box.commit(path, { 'detached.txt': 'mine\n' });

  await box.down('fix');
  expect(await box.refs('--contains', commit)).not.toEqual([]);
  await box.collectGarbage();
  expect(await box.head((await box.recover('fix')).path)).toBe(commit);
});

test('commits left behind on a detached HEAD, or on a ref private to the worktree, stay on a ref', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const left = [];
  for (const file of ['first.txt', 'second.txt']) {
    await box.git(path, 'switch', '--quiet', '--detach', 'fix');
    left.push(await box.commit(path, { [file]: 'mine\n' }));
  }
  await box.git(path, 'switch', '--quiet', 'fix');
  left.push(await box.git(path, 'commit-tree', '-p', 'HEAD', '-m', 'Private', 'HEAD^{tree}'));
  await box.git(path, 'update-ref', 'refs/worktree/idea', left[2]);

  const { stdout } = await box.isolate(box.main, ['down', 'fix']);
  await box.recover('fix');
  await box.down('fix');
  for (const commit of left) {
    const [ref] = await box.refs('--contains', commit);
    expect(stdout).toContain(`kept on ${ref}`);
  }
});

test('a commit that was reset, amended or rebased away, or whose branch was deleted, stays for 14 days', async () => {
  const box = await shop();
  const refs = await box.refs();
  const { path } = await box.up('fix');
  const commits = [];
  const leave = async (...args) => {
    commits.push(await box.commit(path, { [`${commits.length}.txt`]: 'mine\n' }));
    await box.git(path, ...args);
  };
  await leave('reset', '--quiet', '--hard', 'main');
  await leave('commit', '--quiet', '--amend', '--message', 'Amended');
  await box.commit(box.main, { 'one.txt': '1\n' });
  await leave('rebase', '--quiet', 'main');
  await box.git(path, 'switch', '--quiet', '--detach');
  await leave('rebase', '--quiet', 'main', 'fix');
  await box.git(path, 'switch', '--quiet', '--create', 'side');
  await leave('push', '--quiet', 'origin', 'side');
  await box.git(path, 'switch', '--quiet', 'fix');
  await box.git(path, 'branch', '--delete', '--force', 'side');
  await box.git(path, 'reset', '--quiet', '--hard', 'main');
  const expectAll = async () => {
    await box.collectGarbage();
    for (const commit of commits) expect(await box.refs('--contains', commit)).not.toEqual([]);
  };

  expect((await box.isolate(box.main, ['down', 'fix'])).stdout).toMatch(/refs\/isolate\/saved\/\w+\/former-/);
  await box.git(box.main, 'push', '--quiet', 'origin', ':side');
  await expectAll();
  await box.recover('fix');
  await box.down('fix');
  expect(await box.saved()).toEqual([]);
  await box.json(box.main, ['gc'], daysLater(box, 13));
  await expectAll();
  await box.json(box.main, ['gc'], daysLater(box, 15));
  expect(await box.refs()).toEqual(refs);
});

test.each(['a new branch', "origin's branch"])('pushed commits on %s outlive a recovery', async (kind) => {
  const box = await shop();
  const isNew = kind === 'a new branch';
  if (!isNew) await box.git(box.main, 'push', '--quiet', 'origin', 'main:refs/heads/fix');
  const { path } = await box.up('fix');
  const commit = await box.commit(path, { 'one.txt': '1\n' });
  await box.git(path, 'push', '--quiet', 'origin', 'fix');
  await box.down('fix');
  await box.recover('fix');
  expect((await box.down('fix')).tasks).toMatchObject([{ branchDeleted: !isNew }]);
  expect(await box.refs('--contains', commit, 'refs/isolate')).not.toEqual([]);

  const recovered = await box.recover('fix');
  const later = await box.commit(recovered.path, { 'two.txt': '2\n' });
  await box.git(recovered.path, 'push', '--quiet', 'origin', 'fix');
  expect((await box.down('--merged')).tasks).toEqual([]);
  await box.down('fix');
  await box.git(box.main, 'push', '--quiet', 'origin', ':fix');
  await box.collectGarbage();
  expect(await box.refs('--contains', later)).not.toEqual([]);
});

test("a commit that was pushed to the task's base outlives that remote branch", async () => {
  const box = await shop();
  await box.git(box.main, 'push', '--quiet', 'origin', 'main:refs/heads/feature');
  const { path } = await box.up('fix', '--base', 'origin/feature');
  const commit = await box.commit(path, { 'one.txt': '1\n' });
  await box.git(path, 'push', '--quiet', 'origin', 'HEAD:feature');
  await box.down('fix');
  await box.git(box.main, 'push', '--quiet', 'origin', ':feature');
  expect(await box.refs('--contains', commit)).not.toEqual([]);
});

test('an amended commit outlives the task that was stacked on it', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const commit = await box.commit(path, { 'one.txt': '1\n' });
  await box.git(path, 'push', '--quiet', 'origin', 'fix');
  await box.up('next', '--base', 'fix');
  await box.git(path, 'commit', '--quiet', '--amend', '-m', 'Reworded');
  await box.down('fix');
  expect((await box.down('next')).tasks).toMatchObject([{ branchDeleted: true, saved: null }]);
  await box.git(box.main, 'push', '--quiet', '--force', 'origin', 'fix');
  expect(await box.refs('--contains', commit)).not.toEqual([]);
});

test('a commit outlives any branch or tag that it was left on', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const tagged = await box.commit(path, { 'one.txt': '1\n' });
  await box.git(path, 'tag', 'backup');
  await box.git(path, 'switch', '--quiet', '--create', 'side', 'main');
  const onSide = await box.commit(path, { 'two.txt': '2\n' });
  await box.git(path, 'branch', '--quiet', '--force', 'fix', 'main');
  await box.down('fix');
  await box.git(box.main, 'tag', '--delete', 'backup');
  await box.git(box.main, 'branch', '-D', 'side');
  for (const commit of [tagged, onSide]) expect(await box.refs('--contains', commit)).not.toEqual([]);
});

test('a commit that was reset away outlives the kept branch of a worktree that git removed', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const commit = await box.commit(path, { 'one.txt': '1\n' });
  await box.git(path, 'reset', '--quiet', '--hard', 'HEAD~');
  await box.commit(path, { 'two.txt': '2\n' });
  await box.git(box.main, 'worktree', 'remove', '--force', path);
  await box.down('fix');
  await box.git(box.main, 'branch', '-D', 'fix');
  expect(await box.refs('--contains', commit)).not.toEqual([]);
});

test('a commit that a tool made with commit-tree outlives the remote branch that it was pushed to', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const commit = (await box.git(path, 'commit-tree', '-p', 'HEAD', '-m', 'Restacked', 'HEAD^{tree}')).trim();
  await box.git(path, 'reset', '--quiet', '--hard', commit);
  await box.git(path, 'push', '--quiet', 'origin', 'fix');
  await box.git(path, 'reset', '--quiet', '--hard', 'HEAD~');
  await box.down('fix');
  await box.git(box.main, 'push', '--quiet', 'origin', ':fix');
  expect(await box.refs('--contains', commit)).not.toEqual([]);
});

test('a commit outlives the task that it was merged into', async () => {
  const box = await shop();
  await box.git(box.main, 'push', '--quiet', 'origin', 'main:refs/heads/feature');
  const lead = await box.up('lead', '--base', 'origin/feature');
  const { path } = await box.up('fix', '--base', 'lead');
  const commit = await box.commit(path, { 'one.txt': '1\n' });
  await box.git(lead.path, 'merge', '--quiet', 'fix');
  await box.down('fix');
  await box.git(lead.path, 'push', '--quiet', 'origin', 'HEAD:feature');
  await box.down('lead');
  await box.git(box.main, 'push', '--quiet', 'origin', ':feature');
  expect(await box.refs('--contains', commit)).not.toEqual([]);
});

test('a recovered commit on a detached HEAD outlives the remote branch that it was pushed to', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.git(path, 'switch', '--quiet', '--detach');
  const commit = await box.commit(path, { 'one.txt': '1\n' });
  await box.down('fix');
  await box.recover('fix');
  await box.git(path, 'push', '--quiet', 'origin', 'HEAD:refs/heads/feature');
  await box.down('fix');
  await box.git(box.main, 'push', '--quiet', 'origin', ':feature');
  expect(await box.refs('--contains', commit)).not.toEqual([]);
});

test('a branch that its user has deleted is not said to be kept', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.git(path, 'switch', '--quiet', '--create', 'other', 'main');
  await box.git(path, 'branch', '--delete', '--force', 'fix');

  expect((await box.down('fix')).tasks).toMatchObject([{ saved: null, branch: null }]);
});

test('an orphan branch with no commit comes back without one', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.git(path, 'switch', '--quiet', '--orphan', 'pages');
  write(path, { 'index.html': 'mine' });
  await box.git(path, 'add', 'index.html');

  await box.down('fix', '--force');
  await box.recover('fix');
  await box.git(path, 'commit', '--quiet', '--message', 'First');
  expect(await box.git(path, 'log', '--format=%s', '--name-only', 'pages')).toBe('First\n\nindex.html');
});

test.each([
  ['a tag', true],
  ['its reflog', false],
])('a submodule commit that only %s holds comes back', async (_, isTagged) => {
  const box = await shop();
  await addSubmodule(box, box.main);
  const library = join((await box.up('fix')).path, 'vendor/lib');
  const commit = await box.commit(library, { 'lib.txt': 'patched\n' });
  if (isTagged) await box.git(library, 'tag', 'try/one');
  await box.git(library, 'reset', '--quiet', '--hard', 'HEAD~');
  if (isTagged) await box.git(library, 'reflog', 'expire', '--expire=now', '--all');

  await box.down('fix');
  await box.recover('fix');
  expect(await box.git(library, 'show', `${commit}:lib.txt`)).toBe('patched');
});

test.each([
  ['is there', false],
  ['was deleted by hand', true],
])('a pushed submodule commit outlives its remote branch, when the folder %s', async (_, isDeleted) => {
  const box = await shop();
  await addSubmodule(box, box.main);
  const { path } = await box.up('fix');
  const library = join(path, 'vendor/lib');
  const commit = await box.commit(library, { 'lib.txt': 'patched\n' });
  await box.git(library, 'push', '--quiet', 'origin', 'HEAD:refs/heads/patch');
  await box.commit(path, {}, 'Use the patch');
  const remote = await box.git(library, 'remote', 'get-url', 'origin');
  await box.git(remote, 'branch', '-D', 'patch');
  await box.git(remote, 'gc', '--quiet', '--prune=now');
  if (isDeleted) rmSync(path, { recursive: true });

  expect((await box.down('fix')).tasks).toMatchObject([{ saved: { expiresAt: expect.any(String) } }]);
  await box.recover('fix');
  expect(await box.head(library)).toBe(commit);
  expect(read(library, 'lib.txt')).toBe('patched\n');
});

test('a submodule commit that the kept branch names comes back after a switch that recursed', async () => {
  const box = await shop();
  await addSubmodule(box, box.main);
  const task = await box.up('fix');
  await box.commit(join(task.path, 'vendor/lib'), { 'lib.txt': 'patched\n' });
  await box.commit(task.path, {}, 'Use the patch');
  await box.git(task.path, 'switch', '--quiet', '--recurse-submodules', '--create', 'other', 'main');

  await box.down('fix');
  const { path } = await box.recover('fix');
  await box.git(path, 'switch', '--quiet', '--recurse-submodules', 'fix');
  expect(read(path, 'vendor/lib/lib.txt')).toBe('patched\n');
});

test('a commit made in a submodule comes back', async () => {
  const box = await shop();
  await addSubmodule(box, box.main);
  const task = await box.up('fix');
  await box.git(task.path, 'submodule', 'update', '--init', '--quiet');
  const commit = await box.commit(join(task.path, 'vendor/lib'), { 'lib.txt': 'patched\n' });
  await box.commit(task.path, {}, 'Use the patch');
  expect(await box.status(task.path)).toBe('');

  await box.down('fix');
  await box.collectGarbage();
  // The branch that stays names that commit, so the main checkout must be able to check it out.
  expect(await box.git(join(box.main, 'vendor/lib'), 'for-each-ref', '--points-at', commit)).toContain('refs/isolate/');
  const { path } = await box.recover('fix');
  expect(await box.head(join(path, 'vendor/lib'))).toBe(commit);
  expect(read(path, 'vendor/lib/lib.txt')).toBe('patched\n');
  expect(await box.status(path)).toBe('');
});

test.each([
  ['left behind by an update', ['submodule', 'update', '--quiet']],
  ['in a submodule that is no longer checked out', ['submodule', 'deinit', '--force', '--all']],
])('a submodule commit comes back when it was %s', async (_, leave) => {
  const box = await shop();
  await addSubmodule(box, box.main);
  const task = await box.up('fix');
  const commit = await box.commit(join(task.path, 'vendor/lib'), { 'lib.txt': 'patched\n' });
  await box.git(task.path, ...leave);

  expect((await box.down('fix')).tasks).toMatchObject([{ saved: { expiresAt: null } }]);
  const { path } = await box.recover('fix');
  await box.git(path, 'submodule', 'update', '--init', '--quiet');
  expect(await box.git(join(path, 'vendor/lib'), 'show', `${commit}:lib.txt`)).toBe('patched');
});

const merges = {
  'a merge commit': [['merge', '--no-ff', '--no-edit', 'fix']],
  'a squash': [
    ['merge', '--squash', 'fix'],
    ['commit', '--message', 'Squashed'],
  ],
  'a rebase': [['cherry-pick', 'main..fix']],
};

test.each(Object.keys(merges))('the branch is deleted once it has gone in by %s', async (way) => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.commit(path, { 'one.txt': '1\n' });
  await box.commit(path, { 'two.txt': '2\n' });
  await box.commit(box.main, { 'before.txt': 'other\n' });
  for (const args of merges[way]) await box.git(box.main, ...args);
  await box.commit(box.main, { 'one.txt': 'changed since\n' });
  await box.git(box.main, 'push', '--quiet', 'origin', 'main');

  expect((await box.down('fix')).tasks).toMatchObject([{ branchDeleted: true }]);
  expect(await box.branches()).toEqual(['main']);
});

test('a commit made after the squash keeps the branch, even one that changes only white space', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.commit(path, { 'app.py': 'if a:\n  b()\nc()\n' });
  for (const args of merges['a squash']) await box.git(box.main, ...args);
  await box.git(box.main, 'push', '--quiet', 'origin', 'main');
  const commit = await box.commit(path, { 'app.py': 'if a:\n  b()\n  c()\n' });

  await box.down('fix');
  expect(await box.refs('--contains', commit)).toContain('refs/heads/fix');
});

test('work that was committed and then undone on the branch is not taken for merged', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const commit = await box.commit(path, { 'experiment.txt': 'worth keeping\n' });
  await box.git(path, 'revert', '--no-edit', 'HEAD');
  await box.commit(box.main, {}, 'An empty commit, whose patch is the same');

  await box.down('fix');
  expect(await box.refs('--contains', commit)).toContain('refs/heads/fix');
});

test('only the branch that up created is deleted', async () => {
  const box = await shop();
  await box.git(box.main, 'branch', 'mine');
  await box.up('mine');
  const { path } = await box.up('fix');
  await box.git(path, 'switch', '--quiet', '--create', 'side');

  await box.down('mine', 'fix', '--force');
  expect(await box.branches()).toEqual(['main', 'mine', 'side']);
});

test('a branch that has since been checked out elsewhere is left there', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.git(path, 'switch', '--quiet', '--detach');
  await box.git(box.main, 'switch', '--quiet', 'fix');

  expect((await box.down('fix', '--dry-run')).tasks).toMatchObject([{ branchDeleted: false }]);
  expect((await box.down('fix')).tasks).toMatchObject([{ branchDeleted: false }]);
  expect(await box.branches()).toEqual(['fix', 'main']);
});

test('a branch outlives the ref that it started from, when it is the last to hold those commits', async () => {
  const box = await shop();
  const first = await box.up('first');
  const commit = await box.commit(first.path, { 'done.txt': 'done\n' });
  await box.up('second', '--base', 'first');

  await box.down('--all');
  expect(await box.refs('--contains', commit, 'refs/heads')).not.toEqual([]);
});

test('notes in a submodule’s git folder come back, and so does an ignored bare repository', async () => {
  const box = await shop();
  await addSubmodule(box, box.main);
  const gitPath = (task: string): Promise<string> =>
    box.git(join(task, 'vendor/lib'), 'rev-parse', '--path-format=absolute', '--git-path', 'notes.md');
  await box.up('untouched');
  expect((await box.down('untouched')).tasks).toMatchObject([{ saved: null }]);

  const noted = await box.up('noted');
  writeFileSync(await gitPath(noted.path), 'mine');
  await box.down('noted');
  expect(readFileSync(await gitPath((await box.recover('noted')).path), 'utf8')).toBe('mine');

  const { path } = await box.up('bare');
  writeFileSync(join(box.main, '.git/info/exclude'), '\ncopy.git\n', { flag: 'a' });
  await box.git(path, 'clone', '--quiet', '--bare', box.main, 'copy.git');
  await box.down('bare');
  const copy = join((await box.recover('bare')).path, 'copy.git');
  expect(await box.git(copy, 'rev-parse', '--is-bare-repository')).toBe('true');
});
