import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import getPort from 'get-port';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { inRunCache, serverAccount } from './run-cache.js';
import { exists, read, write } from './sandbox.js';

/** Runs SQL on a connection of its own and gives the rows of its last statement. */
export async function query(url, sql, params = undefined) {
  const client = new pg.Client({ connectionString: url });
  await client.connect();
  try {
    return [await client.query(sql, params)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

/** The first column of a query's rows. */
export const column = async (url, sql, params = undefined) =>
  (await query(url, sql, params)).map((row) => Object.values(row)[0]);

export const tablesOf = (url) => column(url, "select tablename from pg_tables where schemaname = 'public' order by 1");

/** What a server holds beyond what `initdb` made, as its administrator sees it. */
export function inventory(url, ask = column) {
  const made = 'oid >= 16384';
  return {
    url,
    /** The administrator's URL for another database. */
    urlOf: (database) => new URL(`/${encodeURIComponent(database)}`, url).href,
    databases: () => ask(url, `select datname from pg_database where ${made} order by 1`),
    roles: () => ask(url, `select rolname from pg_roles where ${made} order by 1`),
  };
}

/** Each built-in server of a sandbox: its record, with `url`, `urlOf(name)`, `databases()` and `roles()`. */
export function builtInServers(home) {
  const files = exists(home, 'postgres') ? fs.readdirSync(join(home, 'postgres')) : [];
  return files
    .filter((file) => file.endsWith('.json'))
    .map((file) => JSON.parse(read(home, 'postgres', file)))
    .map((record) => ({
      ...record,
      ...inventory(`postgres://isolate:${encodeURIComponent(record.password)}@127.0.0.1:${record.port}/postgres`),
    }));
}

export function builtInServer(home) {
  const servers = builtInServers(home);
  if (servers.length !== 1) throw new Error(`Expected one built-in server in ${home}, found ${servers.length}.`);
  return servers[0];
}

/** The folder of the machine's `initdb` and `pg_ctl`. Debian keeps it off PATH. */
export function postgresBin() {
  const debian = '/usr/lib/postgresql';
  const versions = exists(debian) ? fs.readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [...process.env.PATH.split(':'), ...versions.map((version) => join(debian, version, 'bin'))];
  const found = folders.find((folder) => exists(folder, 'initdb'));
  if (!found) throw new Error('These tests need the programs of a Postgres server. Put `initdb` on PATH.');
  return dirname(fs.realpathSync(join(found, 'initdb')));
}

/**
 * Starts a server that stands for the user's own: `{ url, port, password, urlOf, databases, roles, stop }`.
 * It ends with the test. To share one in a file, await it at the top with `afterAll` as `whenDone`.
 */
export async function ownServer(whenDone = onTestFinished) {
  const bin = postgresBin();
  const folder = fs.mkdtempSync(join(tmpdir(), 'isolate-test-postgres-'));
  const data = join(folder, 'data');
  const password = randomUUID();
  const port = await getPort({ host: '127.0.0.1' });

  const user = serverAccount();
  if (user.uid) fs.chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, extendEnv: false, env: { LC_ALL: 'C', PATH: '/usr/bin:/bin' } };
  const control = (...args) => execa(join(bin, 'pg_ctl'), ['-D', data, ...args], options);

  async function stop() {
    if (exists(data, 'postmaster.pid')) await control('stop', '--mode=immediate');
  }
  whenDone(async () => {
    await stop();
    const bulk = exists(data, 'base') ? [dirname(fs.realpathSync(join(data, 'base')))] : [];
    for (const path of [...bulk, folder]) fs.rmSync(path, { recursive: true, force: true });
  });

  write(folder, { password });
  const login = ['--auth=scram-sha-256', '--username', 'admin', '--pwfile', 'password'];
  await execa(inRunCache('bin/initdb'), ['--pgdata', data, '--no-sync', '--encoding=UTF8', ...login], options);
  fs.appendFileSync(
    join(data, 'postgresql.conf'),
    `port = ${port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n`,
  );
  await control('start', '--wait', '--log=log');
  return { port, password, stop, ...inventory(`postgres://admin:${password}@127.0.0.1:${port}/postgres`) };
}

/** Lets a script in a test's repository load `pg` without an install. */
export const requirePg = `require(${JSON.stringify(inRunCache('pg.cjs'))})`;

/**
 * A migration tool for a test's repository, which applies the new files of a folder to `DATABASE_URL` in order.
 * Commit `files`, use `step` as a profile's `migrate`, and `runs()` lists the database that each run reached.
 */
export function migrator(box, migrations = { '001.sql': 'create table items (name text);' }, folder = 'migrations') {
  const log = join(box.root, `${folder.replaceAll('/', '-')}.runs`);
  const script = `const fs = require('node:fs');
const client = new (${requirePg}.Client)({ connectionString: process.env.DATABASE_URL });
(async () => {
  await client.connect();
  fs.appendFileSync(${JSON.stringify(log)}, client.database + '\\n');
  await client.query('create schema if not exists migrator; create table if not exists migrator.done (name text)');
  const done = (await client.query('select name from migrator.done')).rows.map((row) => row.name);
  for (const name of fs.readdirSync('${folder}').sort()) {
    if (done.includes(name)) continue;
    await client.query('begin');
    await client.query(fs.readFileSync('${folder}/' + name, 'utf8'));
    await client.query('insert into migrator.done values ($1)', [name]);
    await client.query('commit');
  }
})().finally(() => client.end());
`;
  const files = Object.fromEntries(Object.entries(migrations).map(([name, sql]) => [`${folder}/${name}`, sql]));
  return {
    files: { ...files, [`${folder}.cjs`]: script },
    step: { run: `node ${folder}.cjs`, inputs: [`${folder}/**`] },
    runs: () => (exists(log) ? read(log).split('\n').filter(Boolean) : []),
  };
}
