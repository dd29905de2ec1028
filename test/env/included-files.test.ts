import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { exists, read, sandbox, write } from '../support/sandbox.js';

const each = (names, contents = 'A=1\n') => Object.fromEntries(names.map((name) => [name, contents]));
const present = (folder, names) => names.filter((name) => exists(folder, name));

test('by default ignored development env files are copied at any depth, and production ones never', async () => {
  const box = sandbox();
  const shop = await box.repo({ 'apps/api/index.js': '' });
  const copied = ['.env', '.env.local', '.env.development.local', '.env.test', 'apps/api/.env', 'server/.env.test'];
  const left = ['.env.production', '.env.production.local', '.env.staging', 'node_modules/a/.env', 'notes.txt'];
  write(shop, each([...copied, ...left]));

  const task = await box.json(shop, ['up', 'fix']);
  expect(present(task.path, [...copied, ...left])).toEqual(copied);
  expect(await box.git(task.path, 'status', '--porcelain')).toBe('');
});

test.each([
  ['clean', '# Secrets\n*.key\n!old.key\n/certs/\n'],
  ['CRLF and a byte-order mark', '\ufeff*.key\r\n!old.key\r\n\r\n/certs/\r\n'],
])('.worktreeinclude (%s) and `include` choose among ignored files, in place of the default', async (_, patterns) => {
  const box = sandbox();
  const shop = await box.repo({
    '.gitignore': '.env*\n*.key\n!loose.key\ncerts\nconfig/secrets.json\nuploads\nnode_modules\n',
    '.worktreeinclude': patterns,
    'isolation.yaml': { worktree: { include: ['config/secrets.json', 'uploads'] } },
  });
  const copied = ['a.key', 'deep/b.key', 'certs/dev/c.pem', 'config/secrets.json', 'uploads/a b/é.png'];
  const left = ['old.key', 'loose.key', '.env', 'deep/certs/d.pem', 'node_modules/a/test.key'];
  write(shop, each([...copied, ...left]));
  fs.chmodSync(join(shop, 'a.key'), 0o600);

  const task = await box.json(shop, ['up', 'fix']);
  expect(present(task.path, [...copied, ...left])).toEqual(copied);
  expect(fs.statSync(join(task.path, 'a.key')).mode & 0o777).toBe(0o600);
});

test('a copy belongs to the task: edits do not reach the main checkout, and a second `up` keeps them', async () => {
  const box = sandbox();
  const shop = await box.repo({ '.gitignore': '*.json\n.env*\n', '.worktreeinclude': '*.json\n.env\n' });
  write(shop, { 'secrets.json': 'main', 'settings.json': 'main' });
  fs.symlinkSync(join(shop, 'settings.json'), join(shop, 'linked.json'));

  write(box.root, { 'outside.json': 'main' });
  fs.symlinkSync(join(box.root, 'outside.json'), join(shop, 'outside.json'));

  const task = await box.json(shop, ['up', 'fix']);
  expect([read(task.path, 'linked.json'), read(task.path, 'outside.json')]).toEqual(['main', 'main']);
  write(task.path, { 'secrets.json': 'task', 'linked.json': 'task', 'outside.json': 'task' });
  await box.json(shop, ['up', 'fix']);
  expect([read(shop, 'secrets.json'), read(shop, 'settings.json'), read(shop, 'outside.json')]).toEqual([
    'main',
    'main',
    'main',
  ]);
  expect([read(task.path, 'secrets.json'), read(task.path, 'linked.json')]).toEqual(['task', 'task']);
});

test('tasks kept inside the repository do not copy the files of one another', async () => {
  const box = sandbox();
  const shop = await box.repo({ 'isolation.yaml': { worktree: { root: '.claude/worktrees' } } });
  write(shop, { '.env': 'A=1\n' });
  await box.json(shop, ['up', 'first']);
  const second = await box.json(shop, ['up', 'second']);
  expect(present(second.path, ['.env', '.claude'])).toEqual(['.env']);
});
