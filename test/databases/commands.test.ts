import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { column, query, requirePg, tablesOf } from '../support/postgres.js';
import { read, write } from '../support/sandbox.js';
import { addItem, blocked, builtIn, items, session, shop, sql, sqlScript, withoutRoles, withRoles } from './support.js';

/** Holds several connections, and opens each again the moment it is lost. */
const devServer = `const { Client } = ${requirePg};
function connect() {
  const client = new Client(process.env.DATABASE_URL).on('error', () => {}).once('end', connect);
  client.connect().then(() => client.query('begin; table items')).then(() => console.log('connected'), () => client.end());
}
for (let count = 0; count < 3; count++) connect();`;

const seeded = (migrate) => ({
  files: { ...sqlScript, 'server.cjs': devServer },
  profile: { databases: { main: { migrate, seed: sql("insert into items values ('seed')") }, test: { migrate } } },
});

describe.each([builtIn, withRoles, withoutRoles])('on %s', (kind) => {
  test('reset, snapshot and restore work under a connected dev server, and snapshots go with the task', async () => {
    const {
      box,
      repo,
      up,
      isolate,
      runs,
      databases: everything,
      expectNothingLeft,
    } = await shop(kind, undefined, seeded);
    const task = await up('one');
    const dev = box.isolate(repo, ['exec', 'one', '--', 'node', 'server.cjs']);
    await once(dev.stdout, 'data');
    const db = (...args) => box.json(task.path, ['db', ...args]);
    await addItem(task.url, 'first');
    await addItem(task.databases.test.url, 'other');
    await query(task.url, `alter database ${task.databases.main.name} set work_mem = '9MB'`);

    expect((await db('snapshot')).snapshot).toBe('snapshot-1');
    await addItem(task.url, 'second');
    const odd = `it's "signed"; up`;
    await db('snapshot', '--name', odd);
    await db('reset');
    await expect.poll(async () => String(await everything()), { timeout: 60_000 }).not.toContain('__old_');
    expect(await items(task.url)).toEqual(['seed']);
    expect(await items(task.databases.test.url)).toEqual(['other']);
    expect(read(task.path, '.env.local')).toContain(task.url);

    expect((await db('restore')).snapshot).toBe(odd);
    expect(await items(task.url)).toEqual(['first', 'second', 'seed']);
    expect(await column(task.url, 'show work_mem')).toEqual(['9MB']);
    await db('restore', '--name', 'snapshot-1');
    expect(await items(task.url)).toEqual(['first', 'seed']);
    await db('snapshot', '--name', odd);
    await db('discard', '--name', 'snapshot-1');
    await db('reset', '--database', 'test');
    await db('restore', '--name', odd);
    expect(await items(task.url)).toEqual(['first', 'seed']);
    expect(await items(task.databases.test.url)).toEqual([]);

    const { databases } = await db('list');
    expect(databases.main.snapshots).toMatchObject([{ name: odd, automatic: false }]);
    expect(databases.test).toMatchObject({ name: task.databases.test.name, snapshots: [] });
    expect(await isolate('up', 'one')).toMatchObject({ state: 'ready', stale: [] });
    expect(await items(task.url)).toEqual(['first', 'seed']);
    expect(runs()).toHaveLength(1);
    await expectNothingLeft();
    await dev;
  });
});

test('a command that is killed leaves the old data or the new', async () => {
  const { box, repo, up, isolate, server, databases } = await shop(builtIn);
  const { url, databases: own } = await up('one');
  await addItem(url, 'saved');
  await isolate('db', 'snapshot', 'one');
  const before = await databases();
  const holder = await session(server().url);
  const draft = own.main.name.replace(/main$/, '_new_main');

  for (const [command, next] of [
    ['reset', []],
    ['restore', ['saved']],
  ]) {
    for (const outcome of ['finishes', 'dies']) {
      await query(url, "truncate items; insert into items values ('old')");
      // The swap stops before its first rename, and is then let on as far as its second.
      await holder.query(`begin; comment on database ${own.main.name} is null`);
      const killed = box.isolate(repo, ['db', command, 'one']);
      await blocked(server().url, `ALTER DATABASE "${own.main.name}" RENAME`);
      const second = await session(server().url);
      await second.query(`begin; comment on database ${draft} is null`);
      await holder.query('rollback');
      const waiter = 'select pid from pg_stat_activity where pg_backend_pid() = any (pg_blocking_pids(pid))';
      await expect
        .poll(async () => (await second.query(`select pg_stat_clear_snapshot(); ${waiter}`))[1].rows, {
          timeout: 30_000,
        })
        .not.toEqual([]);
      killed.kill('SIGKILL');
      await killed;
      if (outcome === 'dies') await second.query(`select pg_terminate_backend(pid, 30000) from (${waiter}) waiting`);
      await second.query('rollback');
      expect((await isolate('db', 'list', 'one')).databases.main.snapshots).toHaveLength(1);
      expect(await items(url)).toEqual(outcome === 'dies' ? ['old'] : next);
    }
  }
  expect((await up('one')).notices).toEqual([]);
  expect(await databases()).toEqual(before);
});

test('a reset follows the files, keeps the data when it fails, and a restore reports an older schema', async () => {
  const { box, repo, up, isolate, failure } = await shop(builtIn);
  const { url, path } = await up('one');
  await addItem(url, 'kept');
  await isolate('db', 'snapshot', 'one', '--name', 'before');

  write(path, { 'migrations/002.sql': 'create tabel orders ()' });
  expect((await failure('db', 'reset', 'one')).message).toContain('syntax error at or near "tabel"');
  expect(await items(url)).toEqual(['kept']);
  expect(await isolate('status', 'one')).toMatchObject({ state: 'ready', stale: ['databases.main'] });

  write(path, { 'migrations/002.sql': 'create table orders ()' });
  await isolate('db', 'reset', 'one');
  expect(await tablesOf(url)).toEqual(['items', 'orders']);
  expect((await isolate('status', 'one')).stale).toEqual([]);
  expect((await isolate('db', 'restore', 'one')).notices).toEqual([expect.stringContaining('is stale')]);
  await up('one');
  expect([await tablesOf(url), await items(url)]).toEqual([['items', 'orders'], ['kept']]);

  const refusal = async (...args) => (await box.json(repo, ['db', ...args], { status: 2 })).error;
  expect((await refusal('restore', 'one', '--name', 'befor')).hint).toBe('Did you mean before?');
  expect((await refusal('reset', 'one', '--database', 'constructor')).message).toContain('no database named');
  expect((await refusal('snapshot', 'one', '--name', '')).code).toBe('invalid_name');
  const longest = '🙂'.repeat(100);
  expect(await refusal('snapshot', 'one', '--name', `${longest}a`)).toMatchObject({
    code: 'invalid_name',
    hint: expect.stringContaining('1 to 100'),
  });
  for (const verb of ['snapshot', 'discard']) await isolate('db', verb, 'one', '--name', longest);
  expect((await refusal('pull', 'one')).hint).toContain('databases.main.from');
  expect((await refusal('reset')).message).toContain('No task was named');
  expect((await refusal('rest', 'one')).code).toBe('usage');
  expect((await box.isolate(path, ['db', 'list'])).stdout).toMatch(
    /^main +shop_one_\w+_main +\d+ MB\n +snapshot +before /m,
  );
});
