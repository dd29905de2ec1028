import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { addSubmodule, shop, workIn } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

test('recover gives back the files, the index and a nested repository exactly, and the stash never changes', async () => {
  const box = await shop({ 'app.txt': 'a\n', 'deleted.txt': 'a\n', 'old.txt': 'a\n', 'run.sh': 'true\n' });
  write(box.main, { 'app.txt': 'stashed\n' });
  await box.git(box.main, 'stash');
  const stashes = await box.git(box.main, 'stash', 'list', '--format=%H');
  const task = await box.up('fix');
  const commit = await box.commit(task.path, { 'done.txt': 'done\n' });
  write(task.path, { 'app.txt': 'staged\n', 'planned.txt': 'soon\n' });
  await box.git(task.path, 'add', 'app.txt');
  await box.git(task.path, 'add', '--intent-to-add', 'planned.txt');
  await box.git(task.path, 'mv', 'old.txt', 'renamed.txt');
  write(task.path, { 'app.txt': 'again\r\n', 'new/"odd"\nnäme': Buffer.from([0, 255]), '.env.secret': 'KEY=hush\n' });
  fs.rmSync(join(task.path, 'deleted.txt'));
  fs.chmodSync(join(task.path, 'run.sh'), 0o755);
  fs.symlinkSync('nowhere', join(task.path, 'link'));
  await box.git(task.path, 'init', '--quiet', 'nested');
  const nestedCommit = await box.commit(join(task.path, 'nested'), { 'tool.txt': 'one\n' });
  write(task.path, { 'nested/tool.txt': 'two\n' });
  const [work, status] = [workIn(task.path), await box.status(task.path)];

  const { tasks } = await box.down('fix', '--force');
  expect(exists(task.path)).toBe(false);
  expect(await box.saved()).toMatchObject([{ id: tasks[0].saved.id, name: 'fix' }]);
  expect(await box.git(box.main, 'stash', 'list', '--format=%H')).toBe(stashes);
  expect(await box.git(box.main, 'cat-file', '--batch-all-objects', '--batch')).not.toContain('KEY=hush');
  await box.collectGarbage();

  const back = await box.recover('fix');
  expect(back).toMatchObject({ name: 'fix', branch: 'fix', state: 'ready' });
  expect(workIn(back.path)).toEqual(work);
  expect(await box.status(back.path)).toBe(status);
  expect(await box.git(back.path, 'show', ':app.txt')).toBe('staged');
  expect(await box.head(back.path)).toBe(commit);
  expect(await box.head(join(back.path, 'nested'))).toBe(nestedCommit);
  expect(await box.saved()).toEqual([]);
});

test('a rebase that stopped on a conflict can be finished after recover', async () => {
  const box = await shop({ 'app.txt': 'base\n' });
  const task = await box.up('fix');
  await box.commit(task.path, { 'app.txt': 'ours\n' });
  await box.commit(task.path, { 'later.txt': 'later\n' }, 'Later');
  await box.commit(box.main, { 'app.txt': 'theirs\n' });
  await box.run(task.path, 'git', ['rebase', 'main']);

  await box.down('fix', '--force');
  await box.collectGarbage();
  const { path } = await box.recover('fix');
  expect(await box.status(path)).toBe('UU app.txt');
  write(path, { 'app.txt': 'both\n' });
  await box.git(path, 'add', 'app.txt');
  await box.git(path, '-c', 'core.editor=true', 'rebase', '--continue');
  expect(await box.git(path, 'log', '-1', '--format=%s', 'fix')).toBe('Later');
  expect(await box.git(path, 'show', 'fix:app.txt')).toBe('both');
});

test('unsaved work in a submodule comes back', async () => {
  const box = await shop();
  await addSubmodule(box, box.main);
  const task = await box.up('fix');
  await box.git(task.path, 'submodule', 'update', '--init', '--quiet');
  write(task.path, { 'vendor/lib/lib.txt': 'edited\n', 'vendor/lib/new.txt': 'new\n' });

  await box.down('fix', '--force');
  await box.up('fix');
  const { path } = await box.recover('fix');
  expect(await box.status(join(path, 'vendor/lib'))).toBe(' M lib.txt\n?? new.txt');
});

test('one name torn down twice keeps both, and each comes back beside the other', async () => {
  const box = await shop();
  const ids = [];
  for (const draft of ['first', 'second']) {
    const { path } = await box.up('fix');
    expect(exists(path, 'draft.txt')).toBe(false);
    write(path, { 'draft.txt': draft });
    ids.push((await box.down('fix', '--force')).tasks[0].saved.id);
  }
  expect((await box.saved()).map(({ id }) => id).sort()).toEqual([...ids].sort());
  const { stdout } = await box.isolate(box.main, ['recover']);
  for (const id of ids) expect(stdout).toContain(id);

  expect((await box.fails(2, 'recover', 'fix', '--discard')).message).toContain(ids[0]);

  const newest = await box.recover('fix');
  const oldest = await box.recover(ids[0]);
  expect([newest.name, read(newest.path, 'draft.txt')]).toEqual(['fix', 'second']);
  expect([oldest.name, read(oldest.path, 'draft.txt')]).toEqual(['fix-2', 'first']);
  expect(oldest.branch).not.toBe(newest.branch);
  expect(oldest.env.PORT).not.toBe(newest.env.PORT);
  expect(read(oldest.path, '.env.local')).toContain(oldest.env.PORT);
  expect(read(oldest.path, '.env.local')).not.toContain(newest.env.PORT);
});

test('recover takes another branch while its own is being rebased elsewhere', async () => {
  const box = await shop();
  const first = await box.up('fix');
  await box.commit(first.path, { 'done.txt': 'done\n' });
  write(first.path, { 'draft.txt': 'mine\n' });
  await box.down('fix', '--force');
  await box.run((await box.up('fix')).path, 'git', ['rebase', '--exec', 'false', 'HEAD~1']);

  const { branch, path } = await box.recover('fix');
  expect([branch, read(path, 'draft.txt')]).toEqual(['fix-2', 'mine\n']);
});

test('recover does not move a branch that went on in the meantime', async () => {
  const box = await shop();
  const task = await box.up('fix');
  const then = await box.commit(task.path, { 'done.txt': 'done\n' });
  write(task.path, { 'draft.txt': 'mine\n' });
  await box.down('fix', '--force');
  await box.git(box.main, 'switch', '--quiet', 'fix');
  const since = await box.commit(box.main, { 'since.txt': 'since\n' });
  await box.git(box.main, 'switch', '--quiet', 'main');

  const { path } = await box.recover('fix');
  expect(await box.git(box.main, 'rev-parse', 'fix')).toBe(since);
  expect(await box.head(path)).toBe(then);
  expect(await box.status(path)).toBe('?? draft.txt');
});

test('saved commits come back after their branch was deleted by hand', async () => {
  const box = await shop();
  const task = await box.up('fix');
  const commit = await box.commit(task.path, { 'done.txt': 'done\n' });
  write(task.path, { 'draft.txt': 'mine\n' });
  await box.down('fix', '--force');
  await box.git(box.main, 'branch', '-D', 'fix');
  await box.collectGarbage();

  expect(await box.head((await box.recover('fix')).path)).toBe(commit);
});

test('recover writes over no folder that has taken the place of the task', async () => {
  const box = await shop();
  const task = await box.up('fix');
  write(task.path, { 'draft.txt': 'saved\n' });
  await box.down('fix', '--force');
  write(task.path, { 'draft.txt': 'a stranger\n' });

  expect((await box.fails(3, 'recover', 'fix')).message).toContain(task.path);
  expect(read(task.path, 'draft.txt')).toBe('a stranger\n');
  fs.rmSync(task.path, { recursive: true });
  expect(read((await box.recover('fix')).path, 'draft.txt')).toBe('saved\n');
});

test('--discard drops one saved task with its refs, and needs to be told which', async () => {
  const box = await shop();
  const refs = await box.refs();
  for (const name of ['fix', 'other']) write((await box.up(name)).path, { 'draft.txt': name });
  await box.down('--all', '--force');

  expect((await box.fails(2, 'recover', '--discard')).code).toBe('usage');
  await box.recover('fix', '--discard');
  expect(await box.saved()).toMatchObject([{ name: 'other' }]);
  expect((await box.fails(2, 'recover', 'fix')).code).toBe('task_not_found');
  await box.recover('other', '--discard');
  expect(await box.refs()).toEqual(refs);
});

test('a recovered task follows its own profile, and finds a branch name that git can hold', async () => {
  const box = await shop();
  const task = await box.up('feat/one');
  write(task.path, { 'isolation.yaml': { ports: ['web', 'docs'] } });
  await box.down('feat/one', '--force');
  await box.git(box.main, 'branch', 'feat');

  const back = await box.recover('feat/one');
  expect([back.branch, Object.keys(back.ports)]).toEqual(['feat-one', ['web', 'docs']]);
});

test('what was staged in a split index, or in a folder since deleted by hand, comes back', async () => {
  const box = await shop();
  const task = await box.up('fix');
  write(task.path, { 'draft.txt': 'staged\n' });
  await box.git(task.path, 'add', 'draft.txt');
  await box.git(task.path, 'update-index', '--split-index');
  fs.rmSync(task.path, { recursive: true });

  expect((await box.fails(3, 'down', 'fix')).message).toContain('staged');
  await box.down('fix', '--force');
  await box.collectGarbage();
  expect(read((await box.recover('fix')).path, 'draft.txt')).toBe('staged\n');
});

test('when the work cannot be saved, nothing is deleted', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  write(path, { 'draft.txt': 'mine\n' });
  const [repo] = fs.readdirSync(join(box.home, 'repos'));
  write(box.home, { [`repos/${repo}/saved`]: 'a file, where the folder should be' });

  await box.fails(1, 'down', 'fix', '--force');
  expect(await box.status(path)).toBe('?? draft.txt');
});

test.each([
  ['removed with git', 'fix', (box, path) => box.git(box.main, 'worktree', 'remove', '--force', path)],
  ['deleted by hand', 'fix-2', (_, path) => fs.rmSync(path, { recursive: true })],
])('after a recover that failed and whose folder was %s, the next brings the work back', async (_, name, remove) => {
  const box = await shop({ 'isolation.yaml': { setup: ['test ! -e ${repo.path}/offline'] } });
  const { path } = await box.up('fix');
  write(path, { 'draft.txt': 'mine' });
  await box.down('fix', '--force');
  write(box.main, { offline: '' });
  expect((await box.fails(1, 'recover', 'fix')).code).toBe('step_failed');
  fs.rmSync(join(box.main, 'offline'));
  await remove(box, path);

  const task = await box.recover('fix');
  expect([task.name, read(task.path, 'draft.txt')]).toEqual([name, 'mine']);
});

test('the trees that a saved index has cached outlive git’s clean-up, which would fail without them', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  write(path, { 'folder/staged.txt': 'mine' });
  await box.git(path, 'add', '.');
  const tree = await box.git(path, 'write-tree');

  await box.down('fix', '--force');
  await box.collectGarbage();
  await box.recover('fix');
  await box.collectGarbage();
  expect(await box.git(path, 'show', `${tree}:folder/staged.txt`)).toBe('mine');
});

test.each(['.claude/worktrees/agent', 'not-ignored', 'committed'])(
  'a worktree inside a task, at %s, comes back with its commit and its index after git has pruned',
  async (place) => {
    const box = await shop({ '.gitignore': '.claude/worktrees\n' });
    const inner = join((await box.up('fix')).path, place);
    await box.git(box.main, 'worktree', 'add', '--quiet', '--detach', inner);
    if (place === 'committed') await box.commit(join(inner, '..'));
    const commit = await box.commit(inner, { 'done.txt': 'done' });
    write(inner, { 'staged.txt': 'mine' });
    await box.git(inner, 'add', '.');

    await box.down('fix', '--force');
    await box.git(box.main, 'worktree', 'prune');
    await box.collectGarbage();
    await box.up('fix');
    const back = join((await box.recover('fix')).path, place);
    expect([await box.head(back), await box.status(back)]).toEqual([commit, 'A  staged.txt']);
    expect(await box.worktrees()).toContain(back);
    expect(await box.git(box.main, 'worktree', 'list')).not.toMatch(/locked|prunable/);
  },
);

test.each([
  ['an ignored file', '.env', [], expect.any(String)],
  ['unsaved work', 'generated.txt', ['--force'], null],
])('when a setup step writes over %s that has come back, the saved one stays', async (_, file, flags, expiresAt) => {
  const box = await shop({
    '.gitignore': '.env*\n*.db\n',
    'generated.txt': 'KEY=example\n',
    'isolation.yaml': { setup: ['echo KEY=example | tee .env > generated.txt; echo same > same.db'] },
  });
  write((await box.up('fix')).path, { [file]: 'KEY=the-only-copy\n' });
  await box.down('fix', ...flags);

  const { notices } = await box.recover('fix');
  const [, changed, folder] = /has changed (.*) since the recovery.* in (.*)\.$/.exec(notices.at(-1));
  expect([changed, read(folder, file)]).toEqual([file, 'KEY=the-only-copy\n']);
  expect(await box.saved()).toMatchObject([{ expiresAt }]);
});

test('an ignored file in a submodule comes back', async () => {
  const box = await shop();
  write(box.root, { ignore: '*.db\n' });
  await box.git(box.root, 'config', '--global', 'core.excludesFile', join(box.root, 'ignore'));
  await addSubmodule(box, box.main);
  write((await box.up('fix')).path, { 'vendor/lib/notes.db': 'mine' });

  await box.down('fix');
  const { path } = await box.recover('fix');
  expect([read(path, 'vendor/lib/notes.db'), read(path, 'vendor/lib/lib.txt')]).toEqual(['mine', 'library\n']);
  expect(await box.saved()).toEqual([]);
});

test('a rebase keeps the commits that it has labelled for a later merge', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  write(box.root, {
    todo: 'exec git commit --allow-empty --message=Side\nlabel side\nreset main\nbreak\nmerge side # Join\n',
  });
  await box.git(
    path,
    '-c',
    `sequence.editor=cp '${box.root}/todo'`,
    'rebase',
    '--interactive',
    '--rebase-merges',
    'main',
  );
  await box.git(path, 'update-ref', 'ORIG_HEAD', 'HEAD');

  await box.down('fix', '--force');
  await box.collectGarbage();
  await box.recover('fix');
  await box.git(path, '-c', 'core.editor=true', 'rebase', '--continue');
  expect(await box.git(path, 'log', '--format=%s')).toContain('Side');
});

test('a worktree that two saves hold stays locked until both have gone', async () => {
  const box = await shop({ 'isolation.yaml': { setup: ['test ! -e ${repo.path}/offline'] } });
  await box.git(box.main, 'worktree', 'add', '--quiet', '--detach', join((await box.up('fix')).path, 'inner'));
  await box.down('fix', '--force');
  write(box.main, { offline: '' });
  await box.fails(1, 'recover', 'fix');
  await box.down('fix', '--force');

  const locks = [];
  for (const { id } of await box.saved()) {
    await box.recover(id, '--discard');
    locks.push((await box.git(box.main, 'worktree', 'list')).includes('locked'));
  }
  expect(locks).toEqual([true, false]);
});

test.runIf(process.platform === 'linux')(
  'a large task comes back before its trash is deleted, and a write there is saved whenever it comes',
  async () => {
    const box = await shop();
    const { path } = await box.up('fix');
    write(path, Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`data/${index}`, 'mine\n'])));
    // An open file keeps the worker from finishing with the trash.
    const log = fs.openSync(join(path, 'data/log'), 'a');
    await box.down('fix', '--force');
    fs.writeSync(log, 'early\n');
    await box.recover('fix');
    fs.writeSync(log, 'late\n');
    fs.closeSync(log);

    expect([read(path, 'data/log'), fs.readdirSync(join(path, 'data')).length]).toEqual(['early\n', 301]);
    expect(fs.statSync(join(path, 'data/0')).nlink).toBe(1);
    await box.json(box.main, ['gc']);
    expect(await box.saved()).toMatchObject([{ ignoredFiles: ['data/log'] }]);
    expect(read((await box.recover('fix')).path, 'data/log')).toBe('early\nlate\n');
  },
);

test('down --dry-run keeps a branch that another worktree is rebasing, as down does', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  await box.git(path, 'switch', '--quiet', '--detach');
  await box.git(box.main, 'switch', '--quiet', 'fix');
  await box.run(box.main, 'git', ['rebase', '--exec', 'false', '--root']);

  for (const flags of [['--dry-run'], []])
    expect((await box.down('fix', ...flags)).tasks).toMatchObject([{ branchDeleted: false }]);
});

test('a rebase of a detached HEAD stays one, though recover makes a new branch', async () => {
  const box = await shop({ 'app.txt': 'base\n' });
  const task = await box.up('fix');
  await box.git(task.path, 'switch', '--detach');
  await box.commit(task.path, { 'app.txt': 'ours\n' });
  await box.commit(box.main, { 'app.txt': 'theirs\n' });
  await box.run(task.path, 'git', ['rebase', 'main']);
  await box.down('fix', '--force');
  await box.up('fix');

  const { path } = await box.recover('fix');
  await box.git(path, 'rebase', '--abort');
  expect(await box.git(path, 'branch', '--show-current')).toBe('');
});

test('a hook written for a submodule comes back, and so does a submodule that a switch left behind', async () => {
  const box = await shop();
  await box.git(box.main, 'branch', 'older');
  await addSubmodule(box, box.main);
  const hookOf = async (task: string): Promise<string> =>
    join(await box.git(join(task, 'vendor/lib'), 'rev-parse', '--absolute-git-dir'), 'hooks/post-merge');
  fs.writeFileSync(await hookOf((await box.up('fix')).path), 'mine');
  await box.down('fix');
  const { path } = await box.recover('fix');
  expect(read(await hookOf(path))).toBe('mine');

  const commit = await box.commit(join(path, 'vendor/lib'), { 'new.txt': 'unpushed' });
  await box.git(path, 'switch', '--quiet', 'older');
  await box.down('fix', '--force');
  expect(await box.git(join((await box.recover('fix')).path, 'vendor/lib'), 'rev-parse', 'HEAD')).toBe(commit);
});
