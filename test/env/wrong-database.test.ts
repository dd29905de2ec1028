import fs from 'node:fs';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { afterAll, expect, test } from 'vitest';
import { envOf, printEnv } from '../support/env-readers.js';
import { librarySandbox } from '../support/library.js';
import { migrator, ownServer, postgresBin, query, tablesOf } from '../support/postgres.js';
import { command, exists, read, write } from '../support/sandbox.js';

const server = await ownServer(afterAll);
await query(server.url, 'create database shop_dev');
const mainUrl = server.urlOf('shop_dev');
const mainVariables = {
  PGHOST: '127.0.0.1',
  PGPORT: String(server.port),
  PGUSER: 'admin',
  PGPASSWORD: server.password,
  PGDATABASE: 'shop_dev',
};
const withDatabase = { databases: { main: {} }, env: { DATABASE_URL: '${databases.main.url}' } };
const psql = [join(postgresBin(), 'psql'), '-XAtwc', 'select current_database()'];
const inTask = (box, cwd, options) => envOf(box, cwd, 'node', [command, 'exec', '--', 'node', ...printEnv], options);

/** The env files under a folder that still hold the way into the main checkout's database. */
const leaks = (folder) =>
  (exists(folder) ? fs.readdirSync(folder, { recursive: true, withFileTypes: true }) : [])
    .filter((entry) => !entry.isDirectory())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => exists(path) && read(path).includes(mainUrl));

test('steps and commands reach the database of the task, whatever the shell exports', async () => {
  const box = librarySandbox({ DATABASE_URL: mainUrl, ...mainVariables });
  const { files, step } = migrator(box);
  const shop = await box.repo({
    ...files,
    'isolation.yaml': { ...withDatabase, databases: { main: { migrate: step } }, setup: ['echo $DATABASE_URL > url'] },
  });

  const first = await box.json(shop, ['up', 'first']);
  expect(read(first.path, 'url').trim()).toBe(first.databases.main.url);
  expect(await tablesOf(first.databases.main.url)).toEqual(['items']);
  expect(await tablesOf(mainUrl)).toEqual([]);
  expect((await box.isolate(first.path, ['exec', '--', ...psql])).stdout).toBe(first.databases.main.name);

  const fromFirst = (...args) => box.isolate(shop, ['exec', 'first', '--', 'node', command, ...args]);
  const second = JSON.parse((await fromFirst('up', 'second', '--json')).stdout);
  expect(second.databases.main.name).not.toBe(first.databases.main.name);
  expect(read(second.path, 'url').trim()).toBe(second.databases.main.url);
  expect((await fromFirst('exec', 'second', '--', ...psql)).stdout).toBe(second.databases.main.name);
});

test('a task with no database of its own cannot reach an inherited one, and `up` says so', async () => {
  const box = librarySandbox({
    OTHER_URL: mainUrl,
    CACHE: 'redis://127.0.0.1:1/0',
    SITE: 'https://example.com',
    ...mainVariables,
  });
  const shop = await box.repo();
  const task = await box.json(shop, ['up', 'fix']);
  expect(task.notices.join('\n')).toMatch(/OTHER_URL/);
  expect(task.notices.join('\n')).not.toContain(server.password);

  const env = await inTask(box, task.path);
  expect(env.SITE).toBe('https://example.com');
  expect(env.CACHE).toMatch(/^redis:.*set-cache.*isolation/);
  expect(env.OTHER_URL).toMatch(/^postgres:.*set-other-url.*isolation/);
  expect(new URL(env.OTHER_URL).hostname).toMatch(/\.invalid$/);
  expect([env.PGDATABASE, env.PGHOST]).not.toContain('shop_dev');
  expect(env.PGHOST).toMatch(/\.invalid$/);
});

test('the variables of one task do not reach another that lacks them', async () => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': { env: { DB_NAME: 'db_${task.slug}' } } });
  const other = await box.repo({}, { name: 'other' });
  await box.json(shop, ['up', 'first']);
  await box.json(other, ['up', 'second']);
  const nested = ['node', command, '-C', other, 'exec', 'second', '--', 'node', ...printEnv];
  expect(await envOf(box, shop, 'node', [command, 'exec', 'first', '--', ...nested])).not.toHaveProperty('DB_NAME');
});

test('an app that reads only its own ignored env file gets the database of the task, or none', async () => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': { ...withDatabase, shared: ['ANALYTICS_URL'] } });
  const analytics = server.urlOf('analytics');
  const text = `DATABASE_URL=${mainUrl}\nexport DIRECT_URL="${mainUrl}" # direct\nANALYTICS_URL=${analytics}\nKEY=secret\n`;
  const names = ['.env', 'server/.env', '.env.test', '.env.local', '.env.development.local'];
  write(shop, Object.fromEntries(names.map((name) => [name, text])));

  const task = await box.json(shop, ['up', 'fix']);
  for (const name of names) {
    expect(parse(read(task.path, name)), name).toMatchObject({
      DATABASE_URL: task.databases.main.url,
      DIRECT_URL: expect.stringMatching(/^postgres:.*\.invalid\b/),
      ANALYTICS_URL: analytics,
      KEY: 'secret',
    });
    expect(read(shop, name)).toBe(text);
  }
  expect(task.notices.join('\n')).toContain('DIRECT_URL');
  expect(task.notices.join('\n')).not.toContain('ANALYTICS_URL');
  expect((await inTask(box, task.path, { env: { ANALYTICS_URL: analytics } })).ANALYTICS_URL).toBe(analytics);
});

test('an env file that is a link in the main checkout becomes a file of the task', async () => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': withDatabase });
  write(box.root, { 'secrets.txt': `DATABASE_URL=${mainUrl}\n` });
  fs.symlinkSync(join(box.root, 'secrets.txt'), join(shop, '.env'));

  const task = await box.json(shop, ['up', 'fix']);
  expect(parse(read(task.path, '.env')).DATABASE_URL).toBe(task.databases.main.url);
  expect(read(box.root, 'secrets.txt')).toBe(`DATABASE_URL=${mainUrl}\n`);
});

test('a tracked env file that names a database is reported, and commands still get the value of the task', async () => {
  const box = librarySandbox();
  const text = `DATABASE_URL=${mainUrl}\nDIRECT_URL=${mainUrl}\n`;
  const shop = await box.repo({ '.gitignore': '', 'server/.env': text, 'isolation.yaml': withDatabase });

  const task = await box.json(shop, ['up', 'fix']);
  expect(read(task.path, 'server/.env')).toBe(text);
  expect(task.notices.join('\n')).toContain('server/.env');
  const app = [command, 'exec', '--', 'node', '--env-file=server/.env', ...printEnv];
  const env = await envOf(box, task.path, 'node', app);
  expect(env.DATABASE_URL).toBe(task.databases.main.url);
  expect(env.DIRECT_URL).toMatch(/\.invalid\b/);
});

test('a connection in any of its usual forms is cut off, and comes back once it is shared', async () => {
  const box = librarySandbox();
  const shop = await box.repo();
  const cut = {
    JDBC: 'jdbc:postgresql://127.0.0.1:1/shop_dev',
    PYTHON: 'postgresql+asyncpg://127.0.0.1:1/shop_dev',
    SOCKET: 'postgres:///shop_dev',
    MONGO: 'mongodb://127.0.0.1:1/shop_dev',
    DSN: 'host=127.0.0.1 port=1 dbname=shop_dev',
    DB_HOST: 'shop_dev.localhost',
    EXPANDED: 'postgres://$USER@127.0.0.1:1/shop_dev',
  };
  const kept = { SITE: 'https://example.com', RELATIVE: 'file:./dev.db', SMTP_HOST: 'localhost', constructor: 'a' };
  const lines = Object.entries({ ...cut, ...kept }).map(([key, value]) => `${key}="${value}"\n`);
  write(shop, { '.env': lines.join('') });

  const { path } = await box.json(shop, ['up', 'fix']);
  expect(read(path, '.env')).not.toContain('shop_dev');
  expect(parse(read(path, '.env'))).toMatchObject(kept);

  write(path, { 'isolation.yaml': { shared: Object.keys(cut) } });
  expect((await box.json(shop, ['up', 'fix'])).notices).toEqual([]);
  expect(read(path, '.env')).toBe(lines.join(''));
});

test.each([
  ['copies an example', 'cp example.env .env'],
  ["copies the main checkout's", 'cp ${repo.path}/.env .env'],
  ["links to the main checkout's", 'ln -sf ${repo.path}/.env .env && ln -sf ${repo.path}/.env .env.local'],
])('when a step %s over an env file, the task still ends up with its own values', async (_, step) => {
  const box = librarySandbox();
  const text = `DATABASE_URL=${mainUrl}\nDIRECT_URL=${mainUrl}\n`;
  const shop = await box.repo({
    'example.env': `DATABASE_URL=${mainUrl}\nDIRECT_URL=${mainUrl}?example\n`,
    'isolation.yaml': { env: { DATABASE_URL: 'own' }, setup: [step] },
  });
  write(shop, { '.env': text });

  const { path } = await box.json(shop, ['up', 'fix']);
  expect(leaks(path)).toEqual([join(path, 'example.env')]);
  expect(parse(read(path, '.env')).DATABASE_URL).toBe('own');
  expect(read(shop, '.env')).toBe(text);
});

test('a URL that a person wrote in the task is never lost', async () => {
  const box = librarySandbox();
  const { path } = await box.json(await box.repo(), ['up', 'fix']);
  const line = 'MINE=postgres://127.0.0.1:1/mine\n';
  fs.appendFileSync(join(path, '.env.local'), line);
  write(path, { '.env.test': line });

  await box.json(path, ['up']);
  expect(parse(read(path, '.env.local')).MINE).toBe('postgres://127.0.0.1:1/mine');
  expect(parse(read(path, '.env.test')).MINE).toContain('.invalid');
  expect(read(path, '.env.test')).toContain(`# ${line}`);
});

test('an included settings file that names a database is reported', async () => {
  const box = librarySandbox();
  const shop = await box.repo({ '.gitignore': '*.json\n', '.worktreeinclude': '*.json\n' });
  write(shop, { 'database.json': { url: mainUrl }, 'theme.json': { url: 'https://example.com' } });
  expect((await box.json(shop, ['up', 'fix'])).notices).toEqual([expect.stringContaining('database.json')]);
});

const kill = 'kill -KILL $(cat $PID_FILE)';

test.each([
  ['fails in the install', { dependencies: { install: 'false' } }],
  ['fails after a step copied an env file', { setup: ['cp ${repo.path}/.env .env', 'false'] }],
  ['fails in a migration', { databases: { main: { migrate: 'false' } } }],
  ['finds no database server', { postgres: { server: 'postgres://me@127.0.0.1:1/postgres' } }],
  ['is killed in the install', { dependencies: { install: kill } }],
  ['is killed in setup', { setup: [kill] }],
  ['is killed in a seed', { databases: { main: { seed: kill } } }],
])("when `up` %s, no env file is left pointing at the main checkout's database", async (_, profile) => {
  const box = librarySandbox();
  const PID_FILE = join(box.root, 'pid');
  const shop = await box.repo({ 'isolation.yaml': { postgres: { server: server.url }, ...withDatabase, ...profile } });
  const text = `DATABASE_URL=${mainUrl}\nDIRECT_URL=${mainUrl}\n`;
  write(shop, { '.env': text, '.env.local': text, 'server/.env': text });

  const up = box.isolate(shop, ['up', 'fix'], { env: { PID_FILE } });
  write(box.root, { pid: String(up.pid) });
  expect((await up).failed).toBe(true);
  expect(leaks(`${shop}.worktrees`)).toEqual([]);
});

test("a git hook of the checkout never sees an env file that points at the main checkout's database", async () => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': { env: { DATABASE_URL: 'none' } } });
  const seen = join(box.root, 'seen');
  write(shop, {
    '.env': `DATABASE_URL=${mainUrl}\n`,
    '.git/hooks/post-checkout': `#!/bin/sh\n{ echo ran; cat .env; printenv DATABASE_URL; } > ${seen} 2>&1\nexit 0\n`,
  });
  fs.chmodSync(join(shop, '.git/hooks/post-checkout'), 0o755);
  await box.json(shop, ['up', 'fix'], { env: { DATABASE_URL: mainUrl } });
  expect(read(seen)).toContain('ran');
  expect(read(seen)).not.toContain(mainUrl);
});
