import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isRunning, startInTask } from '../support/background.js';
import { addSubmodule, contentsOf, gitWrapper, shop } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

async function expectRefusal(box, task, ...named) {
  const before = contentsOf(task.path);
  const error = await box.fails(3, 'down', task.name);
  expect(error.code).toBe('unsaved_work');
  expect(error.hint).toContain('--force');
  for (const name of named) expect(error.message).toMatch(name);
  expect(contentsOf(task.path)).toEqual(before);
}

test('down names modified, staged, deleted and untracked files, and leaves the task ready', async () => {
  const box = await shop({ 'edited.txt': 'a\n', 'staged.txt': 'a\n', 'deleted.txt': 'a\n' });
  const task = await box.up('fix');
  write(task.path, { 'edited.txt': 'b\n', 'staged.txt': 'b\n', 'my nötes.txt': 'new\n' });
  await box.git(task.path, 'add', 'staged.txt');
  fs.rmSync(join(task.path, 'deleted.txt'));

  await expectRefusal(box, task, 'edited.txt', 'staged.txt', 'deleted.txt', 'my nötes.txt');
  expect(await box.tasks()).toMatchObject([{ name: 'fix', state: 'ready' }]);
  expect(await box.saved()).toEqual([]);
});

test('a merged branch with an untracked file is refused before its processes or teardown steps are touched', async () => {
  const box = await shop({ 'isolation.yaml': { teardown: ['touch "${repo.path}/../torn-down"'] } });
  const task = await box.up('fix');
  await box.commit(task.path, { 'done.txt': 'done\n' });
  await box.git(task.path, 'push', '--quiet', 'origin', 'HEAD:main');
  const writer = await startInTask(
    box,
    'fix',
    `const add = () => require('fs').appendFileSync('draft.txt', 'more'); add(); setInterval(add, 20);
     console.log(process.pid)`,
  );

  expect((await box.fails(3, 'down', 'fix')).message).toContain('draft.txt');
  expect(isRunning(writer)).toBe(true);
  expect(exists(box.root, 'torn-down')).toBe(false);
  expect(await box.branches()).toContain('fix');
});

test('a file that a process writes as it is stopped still holds the task back', async () => {
  const box = await shop();
  const task = await box.up('fix');
  await startInTask(
    box,
    'fix',
    `process.on('SIGTERM', () => { require('fs').writeFileSync('last-words.txt', 'keep me'); process.exit(); });
     setInterval(() => {}, 1000); console.log(process.pid)`,
  );

  expect((await box.fails(3, 'down', 'fix')).message).toContain('last-words.txt');
  expect(read(task.path, 'last-words.txt')).toBe('keep me');
  expect((await box.isolate(box.main, ['exec', 'fix', '--', 'true'])).exitCode).toBe(0);
});

test('a rebase, merge, cherry-pick or bisect under way is work, though no file has changed', async () => {
  const box = await shop();
  const task = await box.up('fix');
  await box.commit(task.path, { 'one.txt': '1\n' });
  const picked = await box.commit(task.path, { 'two.txt': '2\n' });
  await box.commit(box.main);
  const operations = [
    ['rebase', ['rebase', '--exec', 'false', 'HEAD~2'], ['rebase', '--abort']],
    ['merge', ['merge', '--no-ff', '--no-commit', 'main'], ['merge', '--abort']],
    ['cherry-pick', ['cherry-pick', picked], ['cherry-pick', '--abort']],
    ['bisect', ['bisect', 'start'], ['bisect', 'reset']],
  ];
  for (const [name, begin, abort] of operations) {
    await box.run(task.path, 'git', begin);
    expect(await box.status(task.path)).toBe('');
    await expectRefusal(box, task, name);
    await box.git(task.path, ...abort);
  }
});

test('changes that settings and index flags hide from git status are seen anyway', async () => {
  const box = await shop({ 'assumed.txt': 'a\n', 'skipped.txt': 'a\n' });
  const task = await box.up('fix');
  await box.git(box.main, 'config', 'status.showUntrackedFiles', 'no');
  await box.git(task.path, 'update-index', '--assume-unchanged', 'assumed.txt');
  await box.git(task.path, 'update-index', '--skip-worktree', 'skipped.txt');
  write(task.path, { 'assumed.txt': 'edited\n', 'skipped.txt': 'edited\n', 'untracked.txt': 'new\n' });
  expect(await box.git(task.path, 'status', '--porcelain')).toBe('');

  await expectRefusal(box, task, 'assumed.txt', 'skipped.txt', 'untracked.txt');
  expect(await box.git(task.path, 'ls-files', '-v', 'assumed.txt', 'skipped.txt')).toBe('h assumed.txt\nS skipped.txt');

  await box.down('fix', '--force');
  const { path } = await box.recover('fix');
  expect(['assumed.txt', 'skipped.txt'].map((file) => read(path, file))).toEqual(['edited\n', 'edited\n']);
});

test('a file monitor that reports nothing hides no change', async () => {
  const box = await shop({ 'app.txt': 'a\n' });
  const task = await box.up('fix');
  fs.writeFileSync(join(box.root, 'monitor'), '#!/bin/sh\nprintf "token\\0"\n', { mode: 0o755 });
  await box.git(box.main, 'config', 'core.fsmonitor', join(box.root, 'monitor'));
  fs.utimesSync(join(task.path, 'app.txt'), 1e9, 1e9);
  await box.git(task.path, 'update-index', '--fsmonitor', '--refresh');
  await box.status(task.path);
  write(task.path, { 'app.txt': 'edited\n' });
  expect(await box.status(task.path)).toBe('');

  await expectRefusal(box, task, 'app.txt');
});

test('index flags on unchanged files, and files left out by a sparse checkout, block nothing', async () => {
  const box = await shop({ 'assumed.txt': 'a\n', 'web/page.txt': 'a\n', 'api/route.txt': 'a\n' });
  const task = await box.up('fix');
  await box.git(task.path, 'sparse-checkout', 'set', 'web');
  await box.git(task.path, 'update-index', '--assume-unchanged', 'assumed.txt');
  expect(exists(task.path, 'api')).toBe(false);

  expect((await box.down('fix')).tasks).toMatchObject([{ saved: null }]);
});

test('changes in a submodule are work, even where git is told to ignore them', async () => {
  const box = await shop();
  await addSubmodule(box, box.main);
  const task = await box.up('fix');
  await box.git(task.path, 'submodule', 'update', '--init', '--quiet');
  await box.git(box.main, 'config', 'submodule.vendor/lib.ignore', 'all');
  await box.git(box.main, 'config', '--global', 'status.showUntrackedFiles', 'no');
  write(task.path, { 'vendor/lib/untracked.txt': 'new\n' });
  expect(await box.status(task.path)).toBe('');

  await expectRefusal(box, task, 'vendor/lib');
});

test('changes in a nested repository are work, even in an ignored folder', async () => {
  const box = await shop({ '.gitignore': 'scratch\n' });
  const task = await box.up('fix');
  const nested = join(task.path, 'scratch/tool');
  await box.git(box.root, 'clone', '--quiet', box.main, nested);
  write(nested, { 'README.md': 'edited\n' });

  await expectRefusal(box, task, 'scratch/tool');
});

test('a check that fails counts as work', async () => {
  const box = await shop();
  const task = await box.up('fix');
  write(task.path, { 'draft.txt': 'mine\n' });
  fs.writeFileSync(await box.git(task.path, 'rev-parse', '--path-format=absolute', '--git-path', 'index'), 'damaged');

  await expectRefusal(box, task);
});

test('whichever git call fails, a forced down leaves the work in place or saved', async () => {
  const box = await shop();
  const count = join(box.root, 'calls');
  const failing = await gitWrapper(
    box,
    `echo >> '${count}'
     if [ "$(wc -l < '${count}')" -ge "$FAIL_FROM" ]; then echo 'fatal: out of order' >&2; exit 128; fi
     exec "$real" "$@"`,
  );
  let task = await box.up('fix');
  const commit = await box.commit(task.path, { 'done.txt': 'done\n' });
  write(task.path, { 'draft.txt': 'mine\n' });

  for (let call = 1; ; call++) {
    fs.writeFileSync(count, '');
    const env = { ...failing.env, FAIL_FROM: String(call) };
    const { exitCode } = await box.isolate(box.main, ['down', 'fix', '--force'], { env });
    const calls = read(count).length;
    if (!exists(task.path, 'draft.txt')) {
      if (exitCode !== 0) await box.down('fix', '--force');
      task = await box.recover('fix');
    }
    expect(read(task.path, 'draft.txt'), `git fails from call ${call}`).toBe('mine\n');
    expect(await box.head(task.path)).toBe(commit);
    if (calls < call) break;
  }
});

test('a repository that was made in a tracked folder is work, which git status does not show', async () => {
  const box = await shop({ 'packages/lib/index.js': '' });
  const inner = join((await box.up('fix')).path, 'packages/lib');
  await box.git(inner, 'init', '--quiet');
  const commit = await box.commit(inner);
  expect(await box.status(join(inner, '../..'))).toBe('');

  expect((await box.fails(3, 'down', 'fix')).message).toContain('packages/lib/ has unpushed commits');
  await box.down('fix', '--force');
  await box.recover('fix');
  expect(await box.head(inner)).toBe(commit);
});
