// What git 3 makes the default: reftables, SHA-256, and bare repositories only where they are named outright.
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../../scripts/programs.js';
import { denial } from '../hosts/hooks.js';
import { about } from '../support/repository.js';
import { exists, read, sandbox, write } from '../support/sandbox.js';
import { condaProgram } from '../support/tool-cache.js';

const settings = `[init]\ndefaultRefFormat = reftable\ndefaultObjectFormat = sha256
[safe]\nbareRepository = explicit\n[worktree]\nuseRelativePaths = true\n`;

async function shop(skip) {
  skip(!process.env.CI && !findProgram('micromamba'), 'The newest git comes from micromamba.');
  const box = sandbox();
  fs.mkdirSync(join(box.root, 'bin'));
  fs.symlinkSync(await condaProgram('git'), join(box.root, 'bin/git'));
  box.env.PATH = `${join(box.root, 'bin')}:${box.env.PATH}`;
  fs.appendFileSync(join(box.root, 'gitconfig'), settings);
  const main = await box.repo({ 'notes.txt': 'first\n' }, { origin: false });
  expect(exists(main, '.git/reftable')).toBe(true);
  return { ...box, ...about(box, main) };
}

test('with a reftable, what a merge has stashed outlives down --force and git’s own clean-up', async ({ skip }) => {
  const box = await shop(skip);
  const { path } = await box.up('fix');
  await box.commit(box.main, { 'README.md': 'theirs\n' });
  await box.commit(path, { 'README.md': 'ours\n' });
  write(path, { 'notes.txt': 'the only copy\n' });
  await box.run(path, 'git', ['merge', '--autostash', 'main']);
  expect(read(path, 'notes.txt')).toBe('first\n');

  await box.down('fix', '--force');
  await box.collectGarbage();
  await box.recover('fix');
  await box.git(path, 'merge', '--abort');
  expect(read(path, 'notes.txt')).toBe('the only copy\n');
});

test('with a reftable, list and the guard know what each checkout is on', async ({ skip }) => {
  const box = await shop(skip);
  const [one, two] = [await box.up('one'), await box.up('two')];
  await box.git(one.path, 'switch', '--quiet', '--create', 'other');
  await box.git(two.path, 'switch', '--quiet', '--detach');
  write(box.main, { 'notes.txt': 'set aside\n' });
  await box.git(box.main, 'stash');

  expect((await box.tasks()).map(({ branch }) => branch)).toEqual(['other', null]);
  expect(await denial(box, two.path, 'git branch -f other')).toContain('the task one');
  expect(await denial(box, two.path, 'git stash drop')).toContain('the main checkout');
});

test('the worktrees of a bare repository have tasks, and one that git refuses to find has none', async ({ skip }) => {
  const box = await shop(skip);
  const [bare, trunk, side] = ['bare.git', 'trunk', 'side'].map((name) => join(box.root, name));
  await box.git(box.root, 'clone', '--quiet', '--bare', box.main, bare);
  await box.git(box.root, '--git-dir', bare, 'worktree', 'add', '--quiet', trunk, 'main');
  await box.git(trunk, 'worktree', 'add', '--quiet', side);
  write(trunk, { '.env': 'FROM=trunk\n' });
  expect((await about(box, bare).fails(2, 'up', 'fix')).message).toContain('safe.bareRepository');

  const repo = about(box, side);
  const { path } = await repo.up('fix');
  expect(read(path, '.env')).toContain('FROM=trunk');
  write(path, { 'draft.txt': 'mine' });
  await repo.down('fix', '--force');
  await repo.recover('fix');
  expect(read(path, 'draft.txt')).toBe('mine');
  fs.rmSync(join(path, 'draft.txt'));
  await about(box, bare).down('fix');
  expect(await repo.branches()).toEqual(['main', 'side']);

  await box.git(box.main, 'update-ref', 'refs/pull/1/head', await box.commit(box.main, { 'new.txt': 'new' }));
  expect(read((await repo.up('pr:1')).path, 'new.txt')).toBe('new');
});

test('git’s file monitor keeps no task in use, and goes with it whoever started it', async ({ skip }) => {
  const box = await shop(skip);
  const byHand = await box.up('by-hand');
  await box.git(box.main, 'config', 'core.fsmonitor', 'true');
  await box.status(byHand.path);
  await box.commit((await box.up('fix')).path, { 'notes.txt': 'changed\n' });
  await box.git(box.main, 'merge', '--quiet', 'fix');
  expect(box.processes().length).toBeGreaterThanOrEqual(3);

  await box.down('--merged');
  expect(await box.tasks()).toMatchObject([{ name: 'by-hand' }]);
  await box.down('by-hand');
  await box.git(box.main, 'fsmonitor--daemon', 'stop');
  // Left to itself, one takes a minute to go.
  await expect.poll(() => box.processes(), { timeout: 30_000 }).toEqual([]);
});
