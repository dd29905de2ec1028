import { describe, expect, test } from 'vitest';
import { column, query, requirePg, tablesOf } from '../support/postgres.js';
import { read, write } from '../support/sandbox.js';
import {
  addItem,
  blocked,
  builtIn,
  everyServer,
  items,
  session,
  shop,
  sql,
  sqlScript,
  withoutRoles,
  withRoles,
} from './support.js';

describe.each(everyServer)('on %s', (kind) => {
  test('each branch gets its own schema, settings and seed, from one run for equal inputs', async () => {
    const first = `create table items (name text); create schema "My App";
      create text search configuration public.plain (copy = simple);
      alter table items enable row level security; create policy mine on items to current_user using (true);
      alter default privileges revoke execute on functions from public;
      alter default privileges in schema public grant select on tables to public;
      do $$ begin
        execute format('alter database %I set search_path = public, "My App"', current_database());
        execute format('alter database %I set default_text_search_config = ''public.plain''', current_database());
        execute format('alter role current_user in database %I set work_mem = ''7MB''', current_database());
      end $$`;
    const { box, repo, up, runs, isolate, server, expectNothingLeft } = await shop(
      kind,
      { '001.sql': first },
      (migrate) => ({
        files: sqlScript,
        profile: {
          databases: {
            main: { migrate, seed: { run: sql("insert into items values ('seed')"), inputs: ['sql.cjs'] } },
            test: { migrate },
          },
        },
      }),
    );
    const [one, two] = await Promise.all([up('one'), up('two')]);
    expect(runs()).toHaveLength(1);
    await addItem(one.url, 'mine');
    expect(await items(one.url)).toEqual(['mine', 'seed']);
    expect(await items(two.url)).toEqual(['seed']);
    expect(await items(one.databases.test.url)).toEqual([]);
    expect(one.databases.test.name).toMatch(/_test$/);

    const settings = `select current_setting('search_path') a, current_setting('default_text_search_config') b,
      current_setting('work_mem') c, (select roles = array[current_user] from pg_policies) d`;
    for (const url of [two.url, two.databases.test.url]) {
      expect(await query(url, settings)).toEqual([{ a: 'public, "My App"', b: 'public.plain', c: '7MB', d: true }]);
    }
    const privileges = `alter table items add note text; create table later (); create function f() returns int return 1;
      select has_table_privilege('public', 'later', 'select') a, has_function_privilege('public', 'f()', 'execute') b`;
    expect(await query(two.url, privileges)).toEqual([{ a: true, b: false }]);

    await box.git(repo, 'switch', '--quiet', '--create', 'orders');
    await box.commit(repo, { 'migrations/002.sql': 'create table orders ()' });
    await box.git(repo, 'switch', '--quiet', 'main');
    expect(await tablesOf((await up('orders')).url)).toEqual(['items', 'orders']);
    expect(await tablesOf((await up('three')).url)).toEqual(['items']);

    const { stdout } = await box.isolate(repo, [
      'exec',
      'one',
      '--database',
      'test',
      '--',
      'sh',
      '-c',
      'echo $DATABASE_URL $PGDATABASE',
    ]);
    expect(stdout).toBe(`${one.databases.test.url} ${one.databases.test.name}`);
    const { error } = await box.json(repo, ['exec', 'one', '--database', 'tset', '--', 'true'], { status: 2 });
    expect(error.hint).toBe('Did you mean test?');

    if (kind !== withoutRoles) {
      const trespass = new URL(`/${two.databases.main.name}`, one.url).href;
      await expect(items(trespass)).rejects.toThrow('permission denied for database');
      await query(one.url, 'create database "its shadow" is_template true');
      // What it leaves in a database that is open to all must not keep its role alive.
      await query(new URL('/template1', one.url).href, 'select lo_create(0)');
      expect((await isolate('down', 'one')).tasks[0].databases).toContain('its shadow');
      expect(await server().databases()).not.toContain('its shadow');
    }
    await expectNothingLeft();
  });

  test('a template is built in the right database, and never cached empty or from files that were changing', async () => {
    const { box, repo, up, failure, templates, expectNothingLeft } = await shop(kind, undefined, (migrate) => ({
      files: {
        'migrate.sh': `set -a; . ./.env; set +a
          [ -e skip ] && exit 0
          node migrations.cjs
          if [ -e edit ]; then rm edit; echo 'create table edited ()' > migrations/001.sql; fi`,
        skip: '',
      },
      profile: { databases: { main: { migrate: { ...migrate, run: 'sh migrate.sh' } } } },
    }));
    write(repo, { '.env': 'DATABASE_URL=postgres://main-checkout.invalid/shop\n' });
    expect((await failure('up', 'empty')).message).toContain('left the database empty');
    expect(await templates()).toEqual([]);

    await box.git(repo, 'mv', 'skip', 'edit');
    await box.commit(repo);
    const edited = await up('edited');
    expect(await tablesOf(edited.url)).toEqual(['edited']);
    expect(read(edited.path, '.env')).toContain(edited.url);

    await box.git(repo, 'rm', '--quiet', 'edit');
    await box.commit(repo);
    expect(await tablesOf((await up('plain')).url)).toEqual(['items']);
    await expectNothingLeft();
  });

  test("someone else's database is never adopted, dropped or disconnected, whatever its name", async () => {
    const { box, repo, up, isolate, server, templates } = await shop(kind);
    const { databases } = await up('one');
    const { name } = databases.main;
    const [template] = await templates();
    const names = [
      name,
      name.replace(/main$/, '_new_main'),
      name.replace(/main$/, '_old_main'),
      `${name}_test`,
      template,
    ];
    const stranger = `stranger_${name.split('_').at(-2)}`;
    await query(server().url, `create role ${stranger}`);
    const sessions = [];
    for (const each of names) {
      await query(server().url, `drop database if exists ${each}`);
      await query(server().url, `create database ${each} owner ${stranger}`);
      sessions.push(await session(server().urlOf(each)));
    }
    for (const args of [
      ['up', 'one'],
      ['up', 'two'],
      ['db', 'reset', 'one'],
      ['db', 'snapshot', 'one'],
    ]) {
      expect((await box.json(repo, args, { status: 3 })).error.code).toBe('in_the_way');
    }
    await isolate('down', '--all');
    for (const client of sessions) {
      expect((await client.query("select count(*)::int from pg_tables where tablename = 'items'")).rows).toEqual([
        { count: 0 },
      ]);
    }
  });

  test('a migration that needs a role or a missing extension is told which setting to change', async () => {
    const { box, repo, failure, isolate, expectNothingLeft } = await shop(kind, {
      '001.sql': 'create table items (); create role app',
    });
    const role = await failure('up', 'role');
    expect(role.message).toContain('permission denied to create role');
    expect(role.hint).toContain('`postgres.server: task`');
    await isolate('down', 'role');

    await box.commit(repo, { 'migrations/001.sql': 'create extension nowhere' });
    const { hint } = await failure('up', 'extension');
    expect(hint).toContain('the extension nowhere');
    expect(hint).toContain(kind === builtIn ? '`postgres.bin`' : '`postgres.server`');
    await expectNothingLeft();
  });

  test('a copy that the server finishes after its client was killed does not outlive the task', async () => {
    const { box, repo, up, server, templates, databases, expectNothingLeft } = await shop(kind);
    await up('first');
    const [template] = await templates();
    const before = await databases();
    const holder = await session(server().url);
    await holder.query(`begin; alter database ${template} rename to held`);

    const killed = box.isolate(repo, ['up', 'second']);
    await blocked(server().url, 'CREATE DATABASE');
    killed.kill('SIGKILL');
    await killed;
    const down = box.json(repo, ['down', 'second', '--force']);
    await blocked(server().url, 'SELECT pg_advisory_lock');
    await holder.query('rollback');
    await down;
    expect(await column(server().url, "select 1 from pg_stat_activity where query ^@ 'CREATE DATABASE'")).toEqual([]);
    expect(await databases()).toEqual(before);
    await expectNothingLeft();
  });
});

test.each([withRoles, withoutRoles])('on %s, tasks and caches outlive a change of its password', async (kind) => {
  const { box, up, isolate, user, server, runs, expectNothingLeft } = await shop(kind);
  await addItem((await up('kept')).url, 'mine');
  await up('gone');
  await query(server().url, `alter role ${user} password 'changed'`);
  box.env.SERVER_URL = box.env.SERVER_URL.replace(/:[^:]+@/, ':changed@');
  await isolate('down', 'gone');
  expect(await items((await up('kept')).url)).toEqual(['mine']);
  expect([await items((await up('new')).url), runs().length]).toEqual([[], 1]);
  await isolate('gc');
  await expectNothingLeft();
});

test('eight tasks run a destructive suite at once, and none notices another', async () => {
  const suite = `const client = new (${requirePg}.Client)(process.env.DATABASE_URL);
    const me = process.env.ISOLATE_TASK;
    (async () => {
      await client.connect();
      for (let round = 0; round < 30; round++) {
        await client.query('insert into items values ($1)', [me]);
        require('node:assert').deepEqual((await client.query('table items')).rows, [{ name: me }]);
        await client.query('drop schema public cascade; create schema public; create table items (name text)');
      }
    })().finally(() => client.end());`;
  const { box, repo, up, runs } = await shop(builtIn, undefined, () => ({ files: { 'suite.cjs': suite } }));
  const names = Array.from({ length: 8 }, (_, index) => `agent-${index}`);
  await Promise.all(names.map(up));
  const results = await Promise.all(names.map((name) => box.isolate(repo, ['exec', name, '--', 'node', 'suite.cjs'])));
  expect(results.map(({ exitCode, stderr }) => [exitCode, stderr])).toEqual(names.map(() => [0, '']));
  expect(runs()).toHaveLength(1);
});
