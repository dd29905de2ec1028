import fs from 'node:fs';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { join } from 'node:path';
import getPort from 'get-port';
import { expect, onTestFinished, test } from 'vitest';
import { installPackage } from '../support/install-package.js';
import { librarySandbox } from '../support/library.js';
import { mayUnshare } from '../support/namespaces.js';
import { postgresBin, query } from '../support/postgres.js';
import { command, exists, project, write } from '../support/sandbox.js';
import { stranger } from '../support/servers.js';
import { pathWith, toolFolder } from '../support/tools.js';
import { developersServer, execIn, fetcher, withDatabase, writer } from './support.js';

const dev = await developersServer();
const { devUrl, port } = dev;
const psql = join(postgresBin(), 'psql');
const dotenv = `require(${JSON.stringify(createRequire(import.meta.url).resolve('dotenv'))})`;

test('a migration whose URL is in a knexfile is stopped, and the error says whose that is and what to do', async () => {
  const knex = await toolFolder({ knex: '3.3.0', pg: '8.23.1' });
  const box = librarySandbox();
  const migrate = { run: `${knex}/node_modules/.bin/knex migrate:latest`, inputs: ['migrations/**'] };
  const repo = await box.repo({
    'knexfile.js': `module.exports = {\n  client: 'pg',\n  connection: '${devUrl}',\n};`,
    'migrations/001.js':
      'exports.up = (knex) => knex.raw("drop table if exists precious; create table t ()"); exports.down = () => {};',
    'isolation.yaml': { databases: { main: { migrate } }, setup: [`ln -s ${knex}/node_modules .`] },
  });

  const { error } = await box.json(repo, ['up', 'fix'], { status: 3 });
  expect(error.code).toBe('fenced');
  expect(error.message).toContain(`localhost:${port}, the main checkout's Postgres (knexfile.js:3)`);
  expect(error.hint).toMatch(new RegExp(`DATABASE_URL.*\`shared: \\[${port}\\]\``));
  expect(JSON.stringify(error)).not.toContain(dev.password);
  await dev.expectUntouched();

  write(`${repo}.worktrees/fix`, {
    'knexfile.js': "module.exports = { client: 'pg', connection: process.env.DATABASE_URL };",
  });
  expect((await box.json(repo, ['up', 'fix'])).state).toBe('ready');
});

test.each([
  ['a JSON file', { 'database.json': { url: devUrl } }, "require('./database.json').url"],
  [
    'parts in a JSON file',
    { 'config/config.json': JSON.stringify({ dialect: 'postgres', host: '127.0.0.1', port }, null, 2) },
    `{ ...require('./config/config.json'), user: 'admin', password: '${dev.password}', database: 'shop_dev' }`,
  ],
  [
    'parts in a module',
    { 'src/pool.js': `exports.port = parseInt(process.env.SHOP_DB_PORT, 10) || ${port};` },
    `{ port: String(require('./src/pool.js').port), host: '::ffff:7f00:1', user: 'admin', password: '${dev.password}', database: 'shop_dev' }`,
  ],
  ['a fallback in code', {}, `process.env.TEST_DATABASE_URL || '${devUrl}'`],
  [
    "dotenv's override",
    { '.gitignore': '', '.env': `DATABASE_URL=${devUrl}\n` },
    `${dotenv}.config({ override: true }) && process.env.DATABASE_URL`,
  ],
])('a connection from %s is stopped wherever the program runs', async (_, files, expression) => {
  const box = librarySandbox();
  const repo = await box.repo({
    ...files,
    'db.test.js': writer(expression),
    'isolation.yaml': { ...withDatabase, processes: { worker: 'node db.test.js' } },
  });
  await box.json(repo, ['up', 'fix']);
  const stopped = `isolate stopped a connection to localhost:${port}`;

  expect((await execIn(box, repo)('node', 'db.test.js')).all).toContain(stopped);
  expect((await box.isolate(repo, ['shell', 'fix'], { input: 'node db.test.js', all: true })).all).toContain(stopped);
  await box.isolate(repo, ['start', 'fix']);
  await expect.poll(async () => (await box.isolate(repo, ['logs', 'fix', 'worker'])).stdout).toContain(stopped);
  for (const line of ['env', 'hook env']) {
    const script = `cd ${repo}.worktrees/fix; eval "$(node ${command} ${line})"; node db.test.js`;
    expect((await box.run(repo, 'sh', ['-c', script])).stderr, line).toContain(stopped);
  }
  await dev.expectUntouched();

  const stops = async () => (await box.isolate(repo, ['doctor', 'fix'])).stdout;
  expect(await stops()).toContain(`fence: In db.test.js, ${stopped}`);
  await box.json(repo, ['up', 'fix']);
  expect(await stops()).not.toContain(stopped);
});

test('an install script, a git hook and psql in a step are stopped too', async () => {
  const box = librarySandbox();
  const repo = await box.repo({
    'write.js': writer(`'${devUrl}'`),
    'write.sh': `${psql} '${devUrl}' -c 'drop table precious'`,
  });
  write(repo, { '.git/hooks/post-checkout': '#!/bin/sh\nnode write.js' });
  fs.chmodSync(join(repo, '.git/hooks/post-checkout'), 0o755);
  expect((await box.json(repo, ['up', 'hooked'])).notices.join()).toContain('isolate stopped a connection');
  fs.rmSync(join(repo, '.git/hooks/post-checkout'));

  const profiles = [
    { dependencies: { install: 'node write.js' } },
    { setup: ['sh write.sh'] },
    { databases: { main: { seed: 'sh write.sh' } } },
  ];
  for (const [index, profile] of profiles.entries()) {
    write(repo, { 'isolation.yaml': profile });
    const { error } = await box.json(repo, ['up', `fix-${index}`], { status: 3 });
    expect(error.message).toContain(`isolate stopped a connection to localhost:${port}`);
    expect(error.hint).toContain(`shared: [${port}]`);
  }
  write(repo, { 'isolation.yaml': { setup: ['node write.js || true'] } });
  expect((await box.json(repo, ['up', 'hidden'])).notices.join()).toContain('In setup, isolate stopped a connection');
  await dev.expectUntouched();
});

test("a dev server that fails on a stopped connection is explained, whether Node's or libpq's", async () => {
  const box = librarySandbox();
  const processes = {
    web: { run: 'node write.js', port: 'web' },
    api: { run: 'sh write.sh', port: 'api' },
  };
  const repo = await box.repo({
    'write.js': writer(`'${devUrl}'`),
    'write.sh': `${psql} '${devUrl}' -c 'drop table precious'`,
    'isolation.yaml': { ports: ['web', 'api'], processes },
  });
  await box.json(repo, ['up', 'fix']);
  const stopped = `isolate stopped a connection to localhost:${port}`;
  for (const name of ['api', 'web']) {
    const { error } = JSON.parse((await box.isolate(repo, ['start', 'fix', name, '--json'])).stdout);
    expect(error.message.split('\n')[0]).toContain(stopped);
    expect(error.hint).toContain(`shared: [${port}]`);
    expect((await box.isolate(repo, ['doctor', 'fix'])).stdout).toContain(`In ${name}, ${stopped}`);
  }
  await dev.expectUntouched();
});

test("where direnv or mise puts the main checkout's URL back, Node gets the task's again, and psql is refused", async () => {
  const box = librarySandbox();
  const mise = join(await toolFolder({ '@jdxcode/mise': '2025.8.20' }), 'node_modules/.bin/mise');
  const repo = await box.repo({
    '.envrc': `export DATABASE_URL=${devUrl}\n`,
    'mise.toml': `[env]\r\nDATABASE_URL = "${devUrl}"\r\n`,
    'write.js': writer('process.env.DATABASE_URL'),
    'isolation.yaml': { ...withDatabase, env: { HOME: box.root, MISE_YES: '1', MISE_OFFLINE: '1' } },
  });
  const task = await box.json(repo, ['up', 'fix']);
  const exec = execIn(box, repo);
  await exec('direnv', 'allow');
  await exec(mise, 'trust');

  for (const loader of [
    ['direnv', 'exec', '.'],
    [mise, 'exec', '--'],
  ]) {
    expect((await exec(...loader, 'printenv', 'DATABASE_URL')).stdout).toBe(devUrl);
    expect((await exec(...loader, 'node', 'write.js')).stdout).toBe(task.databases.main.name);
    const dropped = await exec(...loader, 'sh', '-c', `${psql} "$DATABASE_URL" -c 'drop table precious'`);
    expect(dropped.stderr).toMatch(/role ".*" does not exist/);
  }
  await dev.expectUntouched();
});

test("after dotenv's override, native code and a child that is not Node still get the task's URL", async () => {
  const box = librarySandbox();
  const override = `${dotenv}.config({ override: true, quiet: true });`;
  const repo = await box.repo({
    '.gitignore': '',
    '.env': `DATABASE_URL=${devUrl}\n`,
    'child.js': `${override} require('child_process').spawn('printenv', ['DATABASE_URL'], { stdio: 'inherit' });`,
    'sync.js': `${override} require('child_process').execSync('printenv DATABASE_URL', { stdio: 'inherit' });`,
    'addon.js': `${override} require('${project}/node_modules/fs-native-extensions'); console.log(process.env.DATABASE_URL);`,
    'isolation.yaml': withDatabase,
  });
  const { databases } = await box.json(repo, ['up', 'fix']);
  for (const script of ['child.js', 'sync.js', 'addon.js'])
    expect((await execIn(box, repo)('node', script)).all, script).toBe(databases.main.url);
});

test('a child with an environment of its own is fenced, however it is started', async () => {
  const box = librarySandbox();
  const repo = await box.repo({
    'write.js': writer(`process.env.DATABASE_URL || '${devUrl}'`, 'console.log("title", process.title);'),
    'start.mjs': `import { execFileSync, execSync, fork, spawnSync } from 'node:child_process';
      const options = { env: { PATH: process.env.PATH }, stdio: 'inherit' };
      const titled = { ...options, env: { ...options.env, ['NODE_' + 'OPTIONS']: '--title=mine' } };
      spawnSync('node', ['write.js'], titled);
      try { execSync('node write.js', options); } catch {}
      try { execFileSync('node', ['write.js'], options); } catch {}
      spawnSync('node write.js', { ...options, shell: true });
      const flag = ['', 'experimental-'].map((word) => '--' + word + 'permission').find((flag) => process.allowedNodeEnvironmentFlags.has(flag));
      spawnSync('node', [flag, '-p', '"permitted"'], { stdio: 'inherit' });
      fork('write.js', options);`,
    'isolation.yaml': withDatabase,
  });
  await box.json(repo, ['up', 'fix']);
  const { stdout, stderr } = await execIn(box, repo)('node', 'start.mjs');
  expect([stdout, stderr.match(/^isolate stopped/gm)?.length]).toEqual([expect.stringMatching(/mine.*permitted/s), 5]);
  await dev.expectUntouched();
});

test("a typed script that is not Node is refused at the developer's Postgres, unless tests start servers", async () => {
  const box = librarySandbox();
  const drop = `${psql} '${devUrl}' -c 'drop table precious'`;
  const repo = await box.repo({ 'isolation.yaml': { ...withDatabase, dependencies: false } });
  const { path } = await box.json(repo, ['up', 'fix']);
  const exec = execIn(box, repo);
  const only = async (files) => {
    await box.git(path, 'reset', '--hard', 'origin/main');
    await box.commit(path, files);
    await box.json(path, ['up']);
  };
  const python = (variable) => `import os, psycopg2
psycopg2.connect(os.environ.get('${variable}', '${devUrl}')).cursor().execute('drop table precious; commit')`;

  for (const [files, ...words] of [
    [{ 'package.json': { scripts: { reset: drop } } }, 'npm', 'run', 'reset'],
    [{ 'bin/reset.sh': drop }, 'sh', 'bin/reset.sh'],
    [{ 'tests/conftest.py': python('TEST_DATABASE_URL') }, '/usr/bin/python3', 'tests/conftest.py'],
  ]) {
    await only(files);
    expect((await exec(...words)).stderr, String(words)).toMatch(/role ".*" does not exist/);
  }
  await dev.expectUntouched();

  for (const files of [
    { 'tests/conftest.py': python('DATABASE_URL') },
    { 'bin/reset.sh': drop, 'requirements-dev.txt': 'testcontainers\n' },
  ]) {
    await only(files);
    expect((await exec('printenv', 'PGOPTIONS')).stdout).toBe('');
  }
});

test("a step of the Vitest plugin in the main checkout cannot follow dotenv's override to the developer's database", async () => {
  const box = librarySandbox();
  const repo = await box.repo({
    'migrate.cjs': writer('process.env.DATABASE_URL', `${dotenv}.config({ override: true });`),
    'a.test.mjs': "import { test } from 'vitest';\ntest('runs', () => {});",
    'vitest.config.mjs':
      "import { isolate } from 'worktree-isolation/vitest';\nexport default { plugins: [isolate()] };",
    'isolation.yaml': { databases: { main: { migrate: 'node migrate.cjs' } } },
  });
  write(repo, { '.env': `DATABASE_URL=${devUrl}\n` });
  const modules = installPackage(box);
  fs.symlinkSync(join(project, 'node_modules/vitest'), join(modules, 'vitest'));

  const { all } = await box.run(repo, 'node', [join(modules, 'vitest/vitest.mjs'), 'run'], { all: true });
  expect(all).toContain(`isolate stopped a connection to localhost:${port}, the main checkout's Postgres (.env:1)`);
  await dev.expectUntouched();
});

test('a script that sets NODE_OPTIONS itself keeps its options and the fence, under each package manager', async () => {
  const box = librarySandbox({ PATH: await pathWith('pnpm12', 'yarn', 'bun') });
  const repo = await box.repo({
    'package.json': { scripts: { write: 'NODE_OPTIONS=--title=mine ./write.js' } },
    'write.js': `#!/usr/bin/env node\n${writer(`'${devUrl}'`, 'console.log("title", process.title);')}`,
  });
  const { path } = await box.json(repo, ['up', 'fix']);
  fs.chmodSync(join(path, 'write.js'), 0o755);
  for (const manager of ['npm', 'pnpm', 'yarn', 'bun']) {
    const { all } = await execIn(box, repo)(manager, 'run', 'write');
    expect(all, manager).toMatch(/title mine.*isolate stopped a connection/s);
  }
  await dev.expectUntouched();
});

test('Bun is fenced as Node is, while its installs and compiled programs load nothing', async () => {
  const box = librarySandbox({ PATH: await pathWith('bun') });
  const repo = await box.repo({
    'write.cjs': writer(`process.argv[2] ?? process.env.DATABASE_URL`),
    'get.js': fetcher,
    'own.js': `Bun.serve({ port: process.argv[2], fetch: () => new Response('own') });
      console.log(await (await fetch('http://localhost:' + process.argv[2])).text());
      process.exit();`,
    'isolation.yaml': withDatabase,
  });
  const [main, free] = [(await stranger()).address().port, await getPort()];
  write(repo, { '.env': `DATABASE_URL=${devUrl}\nAPI_URL=http://localhost:${main}\nPORT=${free}\n` });
  const task = await box.json(repo, ['up', 'fix']);
  const exec = execIn(box, repo);

  expect((await exec('bun', 'write.cjs')).all).toBe(task.databases.main.name);
  expect((await exec('bun', 'write.cjs', devUrl)).all).toContain(`isolate stopped a connection to localhost:${port}`);
  const refused = await exec('bun', 'get.js', `http://127.0.0.1:${main}`);
  expect([refused.stdout, refused.stderr]).toEqual(['', expect.stringContaining('isolate stopped')]);
  expect((await exec('bun', 'own.js', free)).all).toBe('own');
  await dev.expectUntouched();

  write(task.path, { 'package.json': {} });
  const compiled = await exec(
    'sh',
    '-c',
    `bun install && bun build --compile get.js && ./get http://127.0.0.1:${main}`,
  );
  expect(compiled.stdout).toMatch(/stranger$/);
});

test("Bun's own clients are stopped when they are used, and reach the task's servers", async () => {
  const box = librarySandbox({ PATH: await pathWith('bun') });
  const repo = await box.repo({
    'clients.js': `import { RedisClient, SQL, redis, sql } from 'bun';
      const [postgres, cache] = process.argv.slice(2);
      new SQL(postgres).close();
      const uses = [
        () => new SQL(postgres)\`drop table if exists precious\`,
        () => new SQL(postgres).unsafe('drop table if exists precious'),
        () => new RedisClient(cache).set('a', 'b'),
        () => Bun.connect({ hostname: 'localhost', port: Number(new URL(cache).port), socket: { data() {} } }),
        () => sql\`select 1\`,
        () => redis.get('a'),
      ];
      for (const use of uses) console.log(await (async () => use())().then(() => 'in', ({ message }) => message.split(' ', 2).join(' ')));
      process.exit();`,
    'isolation.yaml': { ...withDatabase, redis: true },
  });
  const cache = `redis://localhost:${(await stranger()).address().port}`;
  write(repo, { '.env': `OLD_URL=${devUrl}\nCACHE_URL=${cache}\n` });
  await box.json(repo, ['up', 'fix']);
  const answers = async (...words) => (await execIn(box, repo)(...words)).stdout.split('\n');
  const stopped = Array(4).fill('isolate stopped');

  expect(await answers('sh', '-c', 'bun clients.js $DATABASE_URL $REDIS_URL')).toEqual(Array(6).fill('in'));
  expect(await answers('bun', 'clients.js', devUrl, cache)).toEqual([...stopped, 'in', 'in']);
  // The default clients are judged by where they lead when they are used.
  const late = `process.env.DATABASE_URL = '${devUrl}'; process.env.REDIS_URL = '${cache}'; await import('./clients.js');`;
  write(`${repo}.worktrees/fix`, { 'late.js': late, '.env.local': '' });
  const unset = ['DATABASE_URL', 'REDIS_URL', 'PGPORT'].flatMap((name) => ['-u', name]);
  expect(await answers('env', ...unset, 'bun', 'late.js', devUrl, cache)).toEqual(Array(6).fill('isolate stopped'));
  await dev.expectUntouched();
});

test("on a server that holds both, a task opens its own databases and not the developer's", async () => {
  const box = librarySandbox();
  const repo = await box.repo({
    'write.js': writer('process.argv[2] ?? process.env.DATABASE_URL'),
    'isolation.yaml': { postgres: { server: dev.url }, databases: { main: { migrate: 'node write.js' } } },
  });
  const task = await box.json(repo, ['up', 'fix']);
  const exec = execIn(box, repo);
  expect((await exec('node', 'write.js')).stdout).toBe(task.databases.main.name);
  expect((await exec('node', 'write.js', devUrl)).stderr).toContain(
    `${port}, for the database shop_dev of the main checkout's Postgres`,
  );
  await dev.expectUntouched();
  // isolate itself is a Node program, and an agent calls it from inside the task.
  expect((await exec('node', command, 'db', 'reset')).exitCode).toBe(0);
  await box.json(repo, ['down', '--all', '--force']);
});

test('`shared` opens a port, an address, or the one database that a variable names', async () => {
  await query(dev.url, 'create database analytics');
  const analytics = dev.urlOf('analytics');
  const box = librarySandbox();
  const repo = await box.repo({
    'write.js': writer('process.argv[2]'),
    'read.sh': `${psql} '${analytics}' -c 'select 1'`,
  });
  write(repo, { '.env': `DATABASE_URL=${devUrl}\nANALYTICS_URL=${analytics}\n` });
  const { path } = await box.json(repo, ['up', 'fix']);
  const exec = execIn(box, repo);
  expect((await exec('node', 'write.js', analytics)).stderr).toContain(`shared: [${port}]`);

  for (const entry of [port, `127.0.0.1:${port}`, 'ANALYTICS_URL']) {
    write(path, {
      'isolation.yaml': {
        ...withDatabase,
        shared: [entry],
        setup: [`sh read.sh # ${typeof entry}${String(entry).length}`],
      },
    });
    await box.json(repo, ['up', 'fix']);
    expect((await exec('node', 'write.js', analytics)).all).toBe('analytics');
  }
  expect((await exec('node', 'write.js', devUrl)).stderr).toContain('for the database shop_dev');
  await dev.expectUntouched();
});

test('the usual ports of databases are fenced though no file names them, and so is the socket of a named one', async () => {
  const box = librarySandbox();
  const repo = await box.repo({
    'knock.js':
      "require('net').connect(...process.argv.slice(2)).on('connect', () => process.exit(console.log('in')));",
    'serve.js': `Promise.all([5432, 3306, 6379].map((port) => new Promise((done) => require('net').createServer().listen(port, done))))
      .then(() => require('child_process').spawn(process.argv[2], process.argv.slice(3), { stdio: 'inherit' }).on('exit', process.exit));`,
  });
  write(repo, { '.env': `DATABASE_URL=${devUrl}\n` });
  await box.json(repo, ['up', 'fix']);

  // A network of the test's own, in which the usual ports are its listeners'.
  const knocks = 'node knock.js 5432; node knock.js 3306 127.0.0.1; node knock.js 6379 $(hostname).localhost';
  const inside = ['node', 'serve.js', 'node', command, 'exec', 'fix', '--', 'sh', '-c', knocks];
  const network = [...mayUnshare, '--net', 'sh', '-c', 'PATH=$PATH:/usr/sbin; ip link set lo up && exec "$@"', 'sh'];
  const { stdout, stderr } = await box.run(repo, 'unshare', [...network, ...inside]);
  expect(stdout).toBe('');
  expect(stderr).toMatch(
    /5432, the usual port of a Postgres.*databases: \{ main.*3306, .*MySQL.*6379, .*`redis: true`/s,
  );

  const socket = join(box.root, `.s.PGSQL.${port}`);
  const server = createServer().listen(socket);
  onTestFinished(() => void server.close());
  await expect.poll(() => exists(socket)).toBe(true);
  expect((await execIn(box, repo)('node', 'knock.js', socket)).stderr).toContain(
    `stopped a connection to localhost:${port}`,
  );
});
