import { expect, test } from 'vitest';
import { builtInServers, column, query, tablesOf } from '../support/postgres.js';
import { exists, write } from '../support/sandbox.js';
import { addItem, asSuperuser, builtIn, items, shop, sql, sqlScript, withRoles } from './support.js';

const setting = (name, value) =>
  `do $$ begin execute format('alter database %I set ${name} = ${value}', current_database()); end $$;`;
const privileged = `create table items (name text); create extension postgres_fdw; ${setting('app.tier', 'gold')}
  create server far foreign data wrapper postgres_fdw;
  create user mapping for current_user server far options (user 'o''neil');
  create function noop() returns event_trigger language plpgsql as 'begin end';
  create event trigger watch on ddl_command_end execute function noop();`;
const isSuperuser = async (url) => (await column(url, 'show is_superuser'))[0] === 'on';

test.each([builtIn, asSuperuser])("on %s, a step has a superuser's rights for its own database alone", async (kind) => {
  const { up, isolate, failure, server, expectNothingLeft } = await shop(
    kind,
    { '001.sql': privileged },
    (migrate) => ({
      files: sqlScript,
      profile: {
        databases: {
          main: { migrate, seed: sql("set session_replication_role = replica; insert into items values ('seed')") },
        },
      },
    }),
  );
  const { url, path } = await up('one');
  expect([await column(url, 'show app.tier'), await items(url), await isSuperuser(url)]).toEqual([
    ['gold'],
    ['seed'],
    false,
  ]);

  expect(await column(url, 'select umoptions from pg_user_mappings where usename = current_user')).toEqual([
    ["user=o'neil"],
  ]);

  await addItem(url, 'kept');
  write(path, { 'migrations/002.sql': 'create extension pageinspect' });
  await up('one');
  expect([await items(url), await isSuperuser(url)]).toEqual([['kept', 'seed'], false]);
  await isolate('db', 'snapshot', 'one');
  await isolate('db', 'restore', 'one');
  expect(await column(url, 'show app.tier')).toEqual(['gold']);

  write(path, { 'migrations/003.sql': 'create role stray' });
  for (let attempt = 0; attempt < 2; attempt++)
    expect((await failure('up', 'one')).hint).toContain('`postgres.server: task`');
  expect(await isSuperuser(url)).toBe(false);
  if (kind === asSuperuser) await query(server().url, 'drop role stray');
  await expectNothingLeft();
});

test('a first need for a superuser is met in place, and where we are none it names the setting', async () => {
  const shared = await shop(builtIn);
  const { url, path } = await shared.up('one');
  await addItem(url, 'kept');
  write(path, { 'migrations/002.sql': `create extension pageinspect; ${setting('app.tier', 'gold')}` });
  expect((await shared.up('one')).notices).toEqual([]);
  expect([await items(url), await column(url, 'show app.tier')]).toEqual([['kept'], ['gold']]);

  const limited = await shop(withRoles, { '001.sql': privileged });
  expect((await limited.failure('up', 'one')).hint).toMatch(/needs a superuser.*`postgres.server: task`/);
  await limited.expectNothingLeft();
});

test('on a server of its own, a task creates roles and fixed databases, and the server goes with it', async () => {
  const first = `create role app login password 'secret'; create role reader; create table items (name text);
    grant select on items to app;
    do $$ begin execute format('revoke connect on database %1$I from public; grant connect on database %1$I to app', current_database()); end $$;`;
  const { box, up, isolate, runs } = await shop(builtIn, { '001.sql': first }, (migrate) => ({
    profile: { postgres: { server: 'task' }, databases: { main: { migrate }, test: { migrate } } },
  }));
  const asApp = (url) => url.replace(/\/\/.*@/, '//app:secret@');
  const [one, two] = [await up('one'), await up('two')];
  expect([await isSuperuser(one.url), runs().length]).toEqual([true, 2]);
  for (const { url } of [one, two]) await query(url, 'create database shop_development');
  await addItem(one.url, 'mine');
  expect([await items(asApp(one.url)), await items(asApp(two.url))]).toEqual([['mine'], []]);
  expect(await column(one.url, "select has_database_privilege('reader', current_database(), 'connect')")).toEqual([
    false,
  ]);

  write(one.path, { 'migrations/001.sql': `${first} create table orders ();` });
  await isolate('shutdown');
  await up('one');
  for (const { url } of Object.values(one.databases)) {
    expect([await tablesOf(url), await items(asApp(url))]).toEqual([['items', 'orders'], []]);
  }

  const folders = builtInServers(box.home).map(({ folder }) => folder);
  expect(folders).toHaveLength(2);
  expect((await isolate('down', '--all', '--force')).tasks[0].databases).toEqual(
    Object.values(one.databases).map(({ name }) => name),
  );
  expect([builtInServers(box.home), folders.filter((folder) => exists(folder)), box.processes()]).toEqual([[], [], []]);
});
