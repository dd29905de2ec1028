import fs from 'node:fs';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { afterAll, expect, test } from 'vitest';
import { quiet } from '../support/background.js';
import { column, migrator, ownServer, query, requirePg, tablesOf } from '../support/postgres.js';
import { about, contentsOf, writeScript } from '../support/repository.js';
import { command, exists, read, sandbox, write } from '../support/sandbox.js';
import { request } from '../support/servers.js';
import { toolFolder } from '../support/tools.js';
import { project, upWithSteps } from './support.js';

const server = await ownServer(afterAll);
await query(server.url, 'create database shop_dev');
const mainUrl = server.urlOf('shop_dev');
const mainShell = { DATABASE_URL: mainUrl, PGPORT: String(server.port), PGDATABASE: 'shop_dev', MIRROR: mainUrl };

/** Prints or serves the name of the database that its variables lead to. */
const app = `const client = new (${requirePg}.Client)(process.env.DATABASE_URL);
client.connect().then(() => {
  if (process.argv[2] !== 'serve') return client.end(() => console.log(client.database));
  require('node:http').createServer((_, response) => response.end(client.database)).listen(process.env.PORT);
});`;

test.each(['spares', 'nothing'])(
  "in a task made from %s, no install, step, server, command or env file reaches the main checkout's database",
  async (source) => {
    const { box, main, up, warm } = await project('pnpm12', {
      files: { 'app.cjs': app },
      profile: { setup: ['echo $DATABASE_URL > url'], processes: { web: { run: 'node app.cjs serve', port: 'web' } } },
    });
    Object.assign(box.env, mainShell, { ISOLATE_SPARES: source === 'spares' ? '' : '0' });
    const envFiles = ['.env', 'server/.env', '.env.test'];
    write(main, Object.fromEntries(envFiles.map((name) => [name, `DATABASE_URL=${mainUrl}\nDIRECT_URL=${mainUrl}\n`])));
    if (source === 'spares') await warm();

    const { path, steps, ports, databases } = await up('fix');
    expect([steps.includes('install'), steps.includes('database main')]).toEqual(Array(2).fill(source === 'nothing'));
    expect(read(path, 'node_modules/greet/mirror')).toMatch(/^postgres:.*\.invalid\b/);
    expect(read(path, 'url')).toBe(`${databases.main.url}\n`);
    await box.json(main, ['start', 'fix']);
    expect((await request(ports.web)).body).toBe(databases.main.name);
    const inTask = async (...words) => (await box.isolate(main, ['exec', 'fix', '--', ...words])).stdout;
    expect(await inTask('psql', '-XAtc', 'select current_database()')).toBe(databases.main.name);
    for (const name of envFiles) {
      const alone = await box.run(path, 'node', [`--env-file=${name}`, 'app.cjs'], {
        env: { DATABASE_URL: undefined },
      });
      expect(alone.stdout, name).toBe(databases.main.name);
    }

    // The refill that this task's shell starts must not leave that shell's database in the next task.
    await box.json(main, ['stop', 'fix']);
    const second = JSON.parse(
      await inTask('env', `MIRROR=${databases.main.url}`, 'node', command, 'up', 'b', '--json'),
    );
    await quiet(box);
    const third = await up('third');
    for (const task of [second, third]) {
      const files = JSON.stringify(contentsOf(task.path));
      expect([files.includes(mainUrl), files.includes(databases.main.url)], task.name).toEqual([false, false]);
      expect(parse(read(task.path, '.env')).DATABASE_URL).toBe(task.databases.main.url);
    }
    expect(await tablesOf(mainUrl)).toEqual([]);
  },
);

test("an `up` that fails or is killed after it took spares leaves no env file pointing at the main checkout's database", async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  const { files, step: migrate } = migrator(box);
  const seed = 'eval "$MISHAP"';
  const main = await box.repo({ ...files, 'isolation.yaml': { databases: { main: { migrate, seed } } } });
  write(main, { '.env': `DATABASE_URL=${mainUrl}\n`, 'server/.env': `DIRECT_URL=${mainUrl}\n` });

  for (const [name, MISHAP] of Object.entries({
    failed: `cp ${main}/.env .env; false`,
    killed: `kill -KILL $(cat ${box.root}/pid)`,
  })) {
    await box.json(main, ['warm'], { env: { MISHAP: 'true' } });
    const up = box.isolate(main, ['up', name], { env: { MISHAP } });
    write(box.root, { pid: String(up.pid) });
    expect((await up).failed).toBe(true);
    expect((await box.json(main, ['list'])).spares).toMatchObject({ checkouts: 0, databases: 0 });
    const left = contentsOf(`${main}.worktrees/${name}`);
    expect(Object.keys(left)).toEqual(expect.arrayContaining(['.env', 'server/.env']));
    expect(JSON.stringify(left), name).not.toContain(mainUrl);
  }
});

test('spare databases keep settings and seeds apart, and never give a branch the schema of another', async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  const { files, step } = migrator(box, {
    '001.sql': `create table items (name text); create schema app;
      do $$ begin execute format('alter database %I set search_path = public, app', current_database()); end $$`,
  });
  const migrate = { ...step, run: `set -a; . ./.env; set +a; test -e skip || ${step.run}` };
  const seed = { run: `psql -c "insert into items values ('seed')"`, inputs: ['README.md'] };
  const profile = { databases: { main: { migrate, seed }, test: { migrate } } };
  const main = await box.repo({ ...files, 'isolation.yaml': profile });
  write(main, { '.env': `DATABASE_URL=${mainUrl}\n` });
  async function branch(name, changes) {
    await box.git(main, 'switch', '--quiet', '--create', name);
    await box.commit(main, changes);
    await box.git(main, 'switch', '--quiet', 'main');
  }
  async function upBesideSpares(name) {
    expect((await box.json(main, ['warm'])).spares).toMatchObject({ databases: 2 });
    return upWithSteps(box, main, name);
  }
  const tables = ({ databases }) => Promise.all([databases.main.url, databases.test.url].map(tablesOf));

  const plain = await upBesideSpares('plain');
  expect(plain.steps).toEqual(['checkout']);
  const urls = [plain.databases.main.url, plain.databases.test.url];
  expect(await Promise.all(urls.map((url) => column(url, 'table items')))).toEqual([['seed'], []]);
  for (const url of urls) expect(await column(url, 'show search_path')).toEqual(['public, app']);

  await branch('orders', { 'migrations/002.sql': 'create table orders ()' });
  expect(await tables(await upBesideSpares('orders'))).toEqual(Array(2).fill(['items', 'orders']));
  expect(await tables(await upBesideSpares('after'))).toEqual(Array(2).fill(['items']));

  await branch('empty', { 'migrations/001.sql': 'create table never ()', skip: '' });
  await box.json(main, ['warm']);
  expect((await box.json(main, ['up', 'empty'], { status: 1 })).error.message).toContain('left the database empty');
  expect(await tables(await upBesideSpares('last'))).toEqual(Array(2).fill(['items']));
  expect(await tablesOf(mainUrl)).toEqual([]);
});

test('beside a spare, husky works in a task, a removed dependency is gone, and a tracked file beats an included one', async () => {
  const { box, main, up, warm, manager, publish, status } = await project('pnpm12', {
    files: { '.gitignore': 'node_modules\n.env*\nlocal.json\n', '.worktreeinclude': 'config/local.json\n' },
    profile: { databases: {} },
  });
  const modules = join(await toolFolder({ husky: '9.1.7' }), 'node_modules');
  await box.run(modules, 'tar', ['czf', join(main, 'vendor/husky.tgz'), 'husky'], { reject: true });
  await manager('add', './vendor/husky.tgz');
  await publish({
    'package.json': { ...JSON.parse(read(main, 'package.json')), scripts: { prepare: 'husky' } },
    '.husky/pre-commit': 'echo "refused in $PWD"; exit 1\n',
  });
  await box.git(main, 'switch', '--quiet', '--create', 'tracks');
  await box.commit(main, { '.gitignore': 'node_modules\n.env*\n', 'config/local.json': 'tracked' });
  await box.git(main, 'switch', '--quiet', '--create', 'lean', 'main');
  write(main, { 'package.json': { name: 'shop', dependencies: { husky: 'file:vendor/husky.tgz' } } });
  await manager('install', '--lockfile-only');
  await box.commit(main);
  await box.git(main, 'switch', '--quiet', 'main');
  write(main, { 'config/local.json': 'included' });

  await warm();
  const { path, steps } = await up('tracks');
  expect([steps, read(path, 'config/local.json'), await status(path)]).toEqual([['checkout'], 'tracked', '']);
  const commit = await box.run(path, 'git', ['commit', '--allow-empty', '--message', 'Try']);
  expect([commit.exitCode, commit.stderr]).toEqual([1, expect.stringContaining(`refused in ${path}`)]);

  await warm();
  const lean = await up('lean');
  const resolves = async (name) => !(await box.run(lean.path, 'node', ['-e', `require.resolve('${name}')`])).failed;
  expect([await resolves('husky'), await resolves('greet/cli.js')]).toEqual([true, false]);
});

test("the refill of an `up` in a git hook leaves the hook's repository alone", async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  const [main, caller] = [await box.repo({ 'shop.txt': '' }), await box.repo({}, { name: 'caller' })];
  const linked = join(box.root, 'linked');
  await box.git(caller, 'worktree', 'add', '--quiet', linked);
  writeScript(join(caller, '.git/hooks/pre-commit'), `'${process.execPath}' '${command}' -C '${main}' up first`);
  await box.commit(linked, { 'staged.txt': 'mine' });
  await quiet(box);

  expect([(await box.json(main, ['list'])).spares.checkouts, await about(box, caller).status(linked)]).toEqual([1, '']);
  const { path } = await box.json(main, ['up', 'second']);
  expect([exists(path, 'shop.txt'), exists(path, 'staged.txt')]).toEqual([true, false]);
});

test('several `up` of one name give one task from one spare, and ranges stay apart and put', async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  const { files, step: migrate } = migrator(box);
  const profile = { databases: { main: { migrate } }, env: { FIRST: '${ports.first}' } };
  const main = await box.repo({ ...files, 'isolation.yaml': profile });
  const blog = await box.repo({ 'isolation.yaml': { env: profile.env } }, { name: 'blog' });
  for (const repo of [main, blog]) await box.json(repo, ['warm']);

  const [post, task, ...others] = await Promise.all([blog, main, main, main].map((at) => box.json(at, ['up', 'fix'])));
  const { path, env, databases } = task;
  for (const other of others) expect(other).toMatchObject({ state: 'ready', path, env, databases });
  await quiet(box);
  expect(await box.json(main, ['list'])).toMatchObject({ tasks: [{ name: 'fix' }], spares: { databases: 1 } });
  expect(fs.readdirSync(`${main}.worktrees`).sort()).toEqual([expect.stringMatching(/^\.spare-/), 'fix']);

  const next = [await box.json(main, ['up', 'next']), await box.json(blog, ['up', 'next'])];
  expect(new Set([post, task, ...next].map((each) => each.env.FIRST)).size).toBe(4);
  expect((await box.json(main, ['up', 'fix'])).env.FIRST).toBe(env.FIRST);
});
