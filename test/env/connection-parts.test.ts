import { join } from 'node:path';
import { parse } from 'dotenv';
import { afterAll, expect, test } from 'vitest';
import { envOf, printEnv } from '../support/env-readers.js';
import { librarySandbox } from '../support/library.js';
import { ownServer, query, requirePg, tablesOf } from '../support/postgres.js';
import { command, read, write } from '../support/sandbox.js';

const server = await ownServer(afterAll);
await query(server.url, 'create table precious (v text)');

const lines = (variables) =>
  Object.entries(variables)
    .map(([key, value]) => `${key}=${value}\n`)
    .join('');
const valuesIn = (...path) => parse(read(...path));
const inTask = (box, cwd, options) => envOf(box, cwd, 'node', [command, 'exec', '--', 'node', ...printEnv], options);

/** The developer's connection, under a prefix. */
const partsOf = (prefix) => ({
  [`${prefix}HOST`]: '127.0.0.1',
  [`${prefix}PORT`]: String(server.port),
  [`${prefix}NAME`]: 'postgres',
  [`${prefix}USERNAME`]: 'admin',
  [`${prefix}PASS`]: server.password,
});

function partsFor(prefix, url) {
  const { hostname, port, pathname, username, password } = new URL(url);
  const values = [hostname, port, pathname.slice(1), username, password];
  return Object.fromEntries(Object.keys(partsOf(prefix)).map((key, index) => [key, values[index]]));
}

/** Makes a table wherever the parts under a prefix lead, with a default for the host. */
const app = `const part = (name) => process.env[process.argv[2] + name];
const client = new (${requirePg}.Client)({
  host: part('HOST') || '127.0.0.1', port: Number(part('PORT')), database: part('NAME'), user: part('USERNAME'), password: part('PASS'),
});
client.connect().then(() => client.query('create table ' + process.argv[3] + ' ()')).finally(() => client.end());`;

test('one part from a reference brings the whole connection, be it copied, tracked or inherited', async () => {
  const box = librarySandbox(partsOf('SHELL_DB_'));
  const shop = await box.repo({
    '.gitignore': '/.env\n',
    'app.cjs': app,
    'api/.env': lines(partsOf('STORE_')),
    'isolation.yaml': {
      databases: {
        main: { migrate: 'node --env-file=.env app.cjs HD_DATABASE_ copied' },
        other: { migrate: 'node --env-file=api/.env app.cjs STORE_ tracked && node app.cjs SHELL_DB_ inherited' },
      },
      env: {
        HD_DATABASE_HOST: '${databases.main.host}',
        STORE_PORT: '${databases.other.port}',
        SHELL_DB_NAME: '${databases.other.name}',
      },
    },
  });
  write(shop, { '.env': lines({ ...partsOf('HD_DATABASE_'), HD_DATABASE_SOCKET: '/nowhere/socket', SMTP_PORT: 25 }) });

  const { path, databases, notices } = await box.json(shop, ['up', 'fix']);
  expect(await tablesOf(databases.main.url)).toEqual(['copied']);
  expect(await tablesOf(databases.other.url)).toEqual(['inherited', 'tracked']);
  expect(await tablesOf(server.url)).toEqual(['precious']);
  expect(notices).toEqual([]);
  expect(valuesIn(path, '.env')).toEqual({
    ...partsFor('HD_DATABASE_', databases.main.url),
    HD_DATABASE_SOCKET: '',
    SMTP_PORT: '25',
  });
  expect({ ...valuesIn(path, 'api/.env'), ...valuesIn(path, 'api/.env.local') }).toEqual(
    partsFor('STORE_', databases.other.url),
  );
  expect(await box.git(path, 'status', '--porcelain')).toBe('');
});

test("parts that plainly name the task's database or Redis get it, in a recovered task too, and others do not", async () => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': { databases: { main: {}, test: {} }, redis: true } });
  const { DB_HOST, ...hostless } = partsOf('DB_');
  write(shop, {
    '.env': lines({
      ...hostless,
      ...partsOf('TEST_DB_'),
      ...partsOf('REPORTS_DB_'),
      REDIS_HOST: 'localhost',
      REDIS_DB: 2,
    }),
    'docs/.env': lines(partsOf('HD_DATABASE_')),
    'blog/.env': lines({ ...partsOf('DB_'), DB_CONNECTION: 'mysql' }),
  });

  function expectOwn({ path, databases, env }) {
    const redis = new URL(env.REDIS_URL);
    expect(valuesIn(path, '.env')).toMatchObject({
      ...partsFor('DB_', databases.main.url),
      ...partsFor('TEST_DB_', databases.test.url),
      REPORTS_DB_PORT: '1',
      REDIS_PORT: redis.port,
      REDIS_PASSWORD: redis.password,
      REDIS_DB: '2',
    });
    expect(valuesIn(path, 'docs/.env')).toEqual(partsFor('HD_DATABASE_', databases.main.url));
    expect(valuesIn(path, 'blog/.env').DB_HOST).toMatch(/\.invalid$/);
  }
  const task = await box.json(shop, ['up', 'fix']);
  expectOwn(task);

  write(task.path, { '.env': `MINE=1\n${read(task.path, '.env')}` });
  await box.json(shop, ['down', 'fix']);
  expectOwn(await box.json(shop, ['recover', 'fix']));
});

test('a Redis whose host and port are set gives its password under the same prefix', async () => {
  const box = librarySandbox();
  const env = { QUEUE_HOST: '${redis.host}', QUEUE_PORT: '${redis.port}' };
  const task = await box.json(await box.repo({ 'isolation.yaml': { redis: true, env } }), ['up', 'fix']);
  const { QUEUE_PORT, QUEUE_PASSWORD } = valuesIn(task.path, '.env.local');
  const ping = await box.run(task.path, 'redis-cli', ['-p', QUEUE_PORT, 'ping'], {
    env: { REDISCLI_AUTH: QUEUE_PASSWORD },
  });
  expect([ping.stdout, ping.stderr]).toEqual(['PONG', '']);
});

test('a connection with no part set is cut off whole, and following the hint gives the database of the task', async () => {
  const box = librarySandbox(partsOf('SHELL_DB_'));
  const shop = await box.repo({ '.gitignore': '/.env\n', 'app.cjs': app, 'api/.env': lines(partsOf('API_DB_')) });
  const { DB_HOST, ...hostless } = partsOf('DB_');
  const kept = { DB_POOL_NAME: 'pool', SMTP_HOST: 'localhost', SMTP_PORT: '25', APP_NAME: 'Shop' };
  write(shop, { '.env': lines({ ...hostless, DB_SOCKET: '/nowhere/socket', ...kept }) });

  const { path, notices } = await box.json(shop, ['up', 'fix']);
  const [copied, env] = [valuesIn(path, '.env'), await inTask(box, path)];
  expect(copied).toMatchObject({ ...kept, DB_SOCKET: expect.stringMatching(/^\/dev\/null\//) });
  for (const [prefix, variables] of Object.entries({ DB_: copied, API_DB_: env, SHELL_DB_: env })) {
    for (const key of Object.keys(partsOf(prefix))) expect(variables[key], key).toMatch(/^1$|\.invalid$/);
  }
  expect(notices.join('\n')).not.toContain(server.password);

  const hint = notices.find((notice) => notice.includes('from .env'));
  const [, variable, databases] = /`(DB_HOST: .*?)` with `(.*?)`/.exec(hint);
  write(path, { 'isolation.yaml': `${databases}\nenv:\n  ${variable}\n` });
  const task = await box.json(path, ['up']);
  await box.run(path, 'node', ['--env-file=.env', '--env-file=.env.local', 'app.cjs', 'DB_', 'made'], { reject: true });
  expect(await tablesOf(task.databases.main.url)).toEqual(['made']);
  expect(await tablesOf(server.url)).toEqual(['precious']);
});

test('a connection stays whole when its port, its address or one of its names is shared', async () => {
  const box = librarySandbox({ ...partsOf('SHELL_DB_'), SHELL_URL: server.url });
  const shop = await box.repo();
  const text = lines({
    ...partsOf('DB_'),
    URL: server.url,
    REDIS_HOST: 'cache.invalid',
    REDIS_PASSWORD: 'secret',
    MYSQL_HOST: 'localhost',
    MYSQL_PORT: 2,
    MONGODB_URI: 'mongodb://127.0.0.1:3',
    MONGODB_DB: 'shop',
  });
  write(shop, { '.env': text, '.env.test': text });
  const { path } = await box.json(shop, ['up', 'fix']);
  expect(read(path, '.env')).not.toContain(server.password);

  write(path, {
    '.env.test': `MINE=1\n${read(path, '.env.test')}`,
    'isolation.yaml': { shared: [server.port, 'cache.invalid:6379', 'MYSQL_HOST', 'MONGODB_URI'] },
  });
  expect((await box.json(path, ['up'])).notices).toEqual([]);
  expect([read(path, '.env'), read(path, '.env.test')]).toEqual([text, `MINE=1\n${text}`]);
  expect(await inTask(box, path)).toMatchObject({ ...partsOf('SHELL_DB_'), SHELL_URL: server.url });
});

test("a part that a person changes in the task stays, and does not bring back the developer's other parts", async () => {
  const box = librarySandbox();
  const shop = await box.repo();
  write(shop, { '.env': lines(partsOf('DB_')) });
  const { path } = await box.json(shop, ['up', 'fix']);
  write(path, { '.env': read(join(path, '.env')).replace(/^DB_NAME=.*/m, 'DB_NAME=mine') });
  await box.json(path, ['up']);
  expect(valuesIn(path, '.env')).toMatchObject({ DB_NAME: 'mine', DB_PORT: '1' });
});
