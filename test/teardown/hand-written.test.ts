import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { shop } from '../support/repository.js';
import { read, write } from '../support/sandbox.js';

const profile = { env: { API_URL: 'http://task' } };
const typed = 'API_URL=https://typed.example';

test('a value typed for a key that the task sets outlives the next up, even if the original has changed', async () => {
  const box = await shop({ 'isolation.yaml': profile });
  write(box.main, { '.env': 'API_URL=http://main\n' });
  const { path } = await box.up('fix');
  write(path, { '.env': `${typed}\n`, '.env.local': `${typed}/new\n` });
  write(box.main, { '.env': 'API_URL=http://newer\n' });

  await box.up('fix');
  expect(read(path, '.env')).toBe(`API_URL=http://task\n# ${typed}\n`);
  expect(read(path, '.env.local')).toContain(`API_URL=http://task\n# ${typed}/new\n`);
});

test('such a value outlives the end of an adoption', async () => {
  const box = await shop({ 'isolation.yaml': profile });
  const path = join(box.root, 'own');
  await box.git(box.main, 'worktree', 'add', path);
  const original = 'API_URL=http://own\n';
  write(path, { '.env': original, '.env.local': original, '.env.test': original });
  await box.json(path, ['adopt']);
  write(path, { '.env': `${typed}\n`, '.env.local': `${read(path, '.env.local')}${typed}\n` });

  await box.down('own');
  for (const name of ['.env', '.env.local']) expect(read(path, name)).toContain(typed);
  expect(read(path, '.env.test')).toBe(original);
});

test('such a value outlives a step of the recovery', async () => {
  const setup = ['cp .env.example .env'];
  const box = await shop({ 'isolation.yaml': { ...profile, setup } });
  await box.commit(box.main, { '.gitignore': '.env\n', '.env.example': 'API_URL=\n' });
  await box.git(box.main, 'push', '--quiet', 'origin', 'main');
  write((await box.up('fix')).path, { '.env': `${typed}\n` });
  await box.down('fix');

  expect((await box.recover('fix')).notices.join()).toContain('has changed .env');
});

test('an edited env file that comes back with new ports leaves no save behind', async () => {
  const box = await shop({ 'isolation.yaml': profile });
  write(box.main, { '.env': 'PORT=3000\nAPI_URL=http://main\n' });
  const { path } = await box.up('fix');
  write(path, { '.env': `${read(path, '.env')}${typed}\n` });
  await box.down('fix');

  await box.recover('fix');
  expect(read(path, '.env')).toContain(typed);
  expect(await box.saved()).toEqual([]);
});

test('a fixture with the name of a package is saved after a later install, and a workspace’s package is not', async () => {
  const box = await shop({ '.gitignore': '.env*\nnode_modules\n' });
  const { path } = await box.up('fix');
  await setTimeout(50);
  for (const project of ['fixtures/app', 'packages/api'])
    for (const checkout of [box.main, path]) write(checkout, { [`${project}/node_modules/ms/package.json`]: '{}' });
  write(path, { 'node_modules/.package-lock.json': { packages: { 'packages/api/node_modules/ms': {} } } });

  await box.down('fix');
  expect((await box.saved())[0].ignoredFiles).toEqual(['fixtures/app/node_modules/ms/package.json']);
});

test('notes in git’s folder for the worktree come back', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const gitDir = () => box.git(path, 'rev-parse', '--absolute-git-dir');
  write(await gitDir(), { 'plan/progress.md': 'mine' });

  await box.down('fix');
  await box.recover('fix');
  expect(read(await gitDir(), 'plan/progress.md')).toBe('mine');

  fs.rmSync(join(await gitDir(), 'plan'), { recursive: true });
  write(await gitDir(), { PR_BODY: 'mine' });
  await box.down('fix');
  await box.recover('fix');
  expect(read(await gitDir(), 'PR_BODY')).toBe('mine');
});
