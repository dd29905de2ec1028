import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { libraryShop } from '../support/library.js';
import { query } from '../support/postgres.js';

test('up without a name invents a new one each time', async () => {
  const box = await libraryShop();
  const tasks = [await box.up(), await box.up()];

  for (const task of tasks) {
    expect(task.name).toMatch(/^[a-z]+-[a-z]+-[a-z]+$/);
    expect(task.branch).toBe(task.name);
  }
  expect(tasks[0].name).not.toBe(tasks[1].name);
});

test('awkward and look-alike names get valid, stable and distinct folders, hosts and databases', async () => {
  const env = { HOST_NAME: '${task.host}' };
  const box = await libraryShop({ 'isolation.yaml': { databases: { main: {}, test: {} }, env } });
  const long = 'long-'.repeat(20);
  const names = ['hotfix/PPL-2315', 'release/1.1.15', 'feat/a-b', 'feat-a/b', 'Fix', 'fix', `${long}1`, `${long}2`];
  const tasks = await Promise.all(names.map((name) => box.up(name)));
  const expectDistinct = (values) =>
    expect(new Set(values.map((value) => value.toLowerCase())).size).toBe(names.length);

  expect(tasks.map(({ branch }) => branch)).toEqual(names);
  expectDistinct(tasks.map(({ path }) => path));
  expectDistinct(tasks.map(({ env }) => env.HOST_NAME));
  expectDistinct(tasks.map(({ databases }) => databases.test.name));
  for (const { path, env, databases } of tasks) {
    expect(dirname(path)).toBe(join(box.root, 'shop.worktrees'));
    expect(env.HOST_NAME).toMatch(/^[a-z0-9][a-z0-9-]{0,57}-shop\.localhost$/);
    expect(databases.test.name).toMatch(/_test$/);
    expect(await query(databases.test.url, 'select current_database() as name')).toEqual([
      { name: databases.test.name },
    ]);
  }

  await box.down('Fix', 'feat/a-b');
  for (const task of [tasks[3], tasks[5]]) {
    expect(await box.up(task.name)).toMatchObject({ path: task.path, env: task.env, databases: task.databases });
  }
  await box.down('--all');
  expect(await box.branches()).toEqual(['main']);
});

test('names that cannot be a branch are refused, and nothing is made', async () => {
  const box = await libraryShop();
  box.neverUsed();
  const before = fs.readdirSync(box.root);

  for (const name of ['../x', '/x', '-rf', '.', 'a b', 'a\nb', 'x.lock', 'HEAD', '@', '@{-1}', 'x'.repeat(300)]) {
    expect((await box.fails(2, 'up', name)).code, name).toMatch(/invalid_name|usage/);
  }
  for (const branch of ['-D', '../x', 'HEAD', '@{-1}']) {
    expect((await box.fails(2, 'up', 'fix', `--branch=${branch}`)).code, branch).toBe('invalid_name');
  }
  expect(fs.readdirSync(box.root).filter((name) => name !== 'state')).toEqual(before);
  expect(await box.branches()).toEqual(['main']);
  expect(await box.tasks()).toEqual([]);
});

test('a name that git cannot hold beside an existing branch is refused clearly', async () => {
  const box = await libraryShop();
  await box.git(box.main, 'branch', 'feat/one');

  expect((await box.fails(2, 'up', 'feat')).message).toContain('feat/one');
  expect((await box.fails(2, 'up', 'feat/one/more')).message).toContain('feat/one');
  expect(await box.tasks()).toEqual([]);
});

test('quotes and substitutions are refused in the name of a task, and stay text in that of a branch', async () => {
  const log = '> "${repo.path}/../log"';
  const box = await libraryShop({
    'isolation.yaml': { setup: [`printf '%s\\n' \${task.name} "\${task.branch}" ${log}`] },
  });

  for (const text of [`it's"quoted"`, '$(id>ran)`id>ran`;id>ran']) {
    expect((await box.fails(2, 'up', text)).code).toBe('invalid_name');
    const task = await box.up('修正', '--branch', text);
    expect(fs.readFileSync(join(box.root, 'log'), 'utf8')).toBe(`修正\n${text}\n`);
    expect(await box.status(task.path)).toBe('');
    await box.down('修正');
  }
  expect(await box.status(box.main)).toBe('');
  expect(await box.branches()).toEqual(['main']);
});
