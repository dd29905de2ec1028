import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sandbox, write } from '../support/sandbox.js';

test('a known checkout is found without git, unless git might answer otherwise', async () => {
  const box = sandbox();
  const repo = await box.repo();
  const { path } = await box.json(repo, ['up', 'fix']);
  const withoutGit = (cwd, status = 0) => box.json(cwd, ['path', 'fix'], { env: { PATH: box.root }, status });
  const asksGit = async (cwd) => expect((await withoutGit(cwd, 2)).error.message).toBe('There is no git on PATH.');
  for (const cwd of [repo, path]) expect(await withoutGit(cwd)).toEqual({ path });

  const config = join(repo, '.git/config');
  const before = fs.readFileSync(config, 'utf8');
  for (const setting of ['[core]\n\tbare = true', '[core] worktree = ..', '[include]\n\tpath = more']) {
    fs.writeFileSync(config, `${before}${setting}\n`);
    await asksGit(repo);
  }
  fs.writeFileSync(config, before);
  if (process.getuid() !== 0) return;
  fs.chownSync(path, 65534, 65534);
  await asksGit(path);
  fs.chownSync(path, 0, 0);
});

test('the profile that `up` has kept gives way to an edit, and still needs its variables', async () => {
  const box = sandbox();
  const repo = await box.repo();
  const up = (name, env, status = 0) => box.json(repo, ['up', name], { env, status });
  write(repo, { 'isolation.yaml': 'env:\n  A: ${hostEnv.WORD}\n' });
  expect((await up('first', { WORD: 'one' })).env.A).toBe('one');
  expect((await up('second', { WORD: 'two' })).env.A).toBe('two');
  expect((await up('third', {}, 2)).error.message).toContain('isolation.yaml:2: The variable WORD is not set.');
  write(repo, { 'isolation.yaml': 'env:\n  B: ${hostEnv.WORD}\n' });
  expect((await up('first', {})).env.B).toBe('one');
});
