import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shop, writeScript } from '../support/repository.js';
import { command, exists, read, write } from '../support/sandbox.js';

test('hooks that a setup step generates, as husky does, run in the task', async () => {
  const install =
    'mkdir -p .husky/_ && echo "*" > .husky/_/.gitignore && cp hook .husky/_/pre-commit && ' +
    'chmod +x .husky/_/pre-commit && git config core.hooksPath .husky/_';
  const box = await shop({
    hook: '#!/bin/sh\necho "refused in $PWD"; exit 1\n',
    'isolation.yaml': { setup: [install] },
  });
  const { path } = await box.up('fix');

  const { exitCode, stderr } = await box.run(path, 'git', ['commit', '--allow-empty', '--message', 'Try']);
  expect([exitCode, stderr]).toEqual([1, `refused in ${path}`]);
  expect((await box.down('fix')).tasks).toMatchObject([{ branchDeleted: true }]);
});

test('post-checkout runs once in a new task, as it does after git worktree add', async () => {
  const box = await shop();
  writeScript(join(box.main, '.git/hooks/post-checkout'), `echo "$PWD $(ls) $*" >> '${box.root}/log'`);

  const { path } = await box.up('fix');
  await box.up('fix');
  expect(read(box.root, 'log')).toBe(`${path} README.md ${'0'.repeat(40)} ${await box.head()} 1\n`);
});

test('an included file never overwrites one that the branch tracks', async () => {
  const box = await shop({ '.gitignore': '*.json\n', '.worktreeinclude': '*.json\n' });
  await box.git(box.main, 'switch', '--quiet', '--create', 'tracks');
  await box.commit(box.main, { '.gitignore': 'other.json\n', 'config.json': 'tracked' });
  await box.git(box.main, 'switch', '--quiet', 'main');
  write(box.main, { 'config.json': 'local', 'other.json': 'local' });

  const { path } = await box.up('tracks');
  expect([read(path, 'config.json'), read(path, 'other.json')]).toEqual(['tracked', 'local']);
  expect(await box.status(path)).toBe('');
});

test('called from a hook, isolate acts on the repository it is pointed at and hands on no git variable', async () => {
  const box = await shop({ 'isolation.yaml': { setup: ['env > "${repo.path}/../step-env"'] } });
  const caller = await box.repo({}, { name: 'caller' });
  const linked = join(box.root, 'linked');
  await box.git(caller, 'worktree', 'add', '--quiet', linked);
  const isolate = `'${process.execPath}' '${command}' -C '${box.main}'`;
  writeScript(
    join(caller, '.git/hooks/pre-commit'),
    `set -e; env > '${box.root}/hook-env'
     ${isolate} up gone; ${isolate} down gone
     ${isolate} up fix; ${isolate} exec fix -- env > '${box.root}/exec-env'`,
  );

  await box.commit(linked, { 'staged.txt': 'mine' });
  const locations = /^GIT_(DIR|INDEX_FILE|WORK_TREE|PREFIX)=/m;
  expect(read(box.root, 'hook-env')).toMatch(locations);
  expect(read(box.root, 'step-env')).not.toMatch(locations);
  expect(read(box.root, 'exec-env')).not.toMatch(locations);
  expect(await box.git(linked, 'show', '--format=', '--name-only')).toBe('staged.txt');
  expect(await box.branches()).toEqual(['fix', 'main']);
  expect(await box.status(join(box.root, 'shop.worktrees/fix'))).toBe('');
  expect(exists(box.root, 'caller.worktrees')).toBe(false);
});
