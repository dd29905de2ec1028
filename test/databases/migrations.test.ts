import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { whyNotAppended } from '../../src/resources/databases/migrations/appended.js';
import { column, query, tablesOf } from '../support/postgres.js';
import { write } from '../support/sandbox.js';
import { addItem, builtIn, items, shop, sqlScript, withoutRoles } from './support.js';

test('up migrates in place only where that is like starting over, and else keeps the data in a snapshot', async () => {
  const { box, repo, up, isolate, failure, expectNothingLeft } = await shop(builtIn);
  const { url, path } = await up('one');
  const migrateByHand = () => box.json(repo, ['exec', 'one', '--', 'node', 'migrations.cjs']);
  const add = (name, sql) => write(path, { [`migrations/${name}.sql`]: sql });
  const remove = (name) => fs.rmSync(join(path, `migrations/${name}.sql`));
  async function expectUp(reason, tables) {
    await addItem(url, 'mine');
    const { notices, stale } = await up('one');
    expect(notices).toEqual(reason ? [expect.stringContaining(`main was rebuilt, because ${reason}.`)] : []);
    expect([stale, await tablesOf(url), (await items(url)).length > 0]).toEqual([[], tables, !reason]);
  }

  // A migration that fails as a whole costs no data.
  add('003', 'create tabel c ()');
  await failure('up', 'one');
  add('003', 'create table c ()');
  await expectUp(undefined, ['c', 'items']);
  add('002', 'create table b ()');
  await expectUp('migrations/002.sql does not come after the migrations that were applied', ['b', 'c', 'items']);
  add('003', 'create table d ()');
  await expectUp('migrations/003.sql was edited', ['b', 'd', 'items']);
  remove('003');
  await expectUp('migrations/003.sql was removed', ['b', 'items']);

  add('004', 'create table e ()');
  await migrateByHand();
  await expectUp(undefined, ['b', 'e', 'items']);
  add('006', 'create table g ()');
  await migrateByHand();
  add('005', 'create table f ()');
  await expectUp('migrations/005.sql does not come after the migrations that were applied', [
    'b',
    'e',
    'f',
    'g',
    'items',
  ]);
  add('007', 'create table h ()');
  await migrateByHand();
  remove('007');
  await expectUp('it has a migration that is not in the files', ['b', 'e', 'f', 'g', 'items']);
  await query(url, "drop table g; delete from migrator.done where name = '006.sql'");
  await expectUp('migrations that it had were rolled back', ['b', 'e', 'f', 'g', 'items']);
  add('007', 'create table half (); commit; select 1 / 0');
  await failure('up', 'one');
  add('007', 'create table h ()');
  await expectUp('an earlier migration stopped halfway', ['b', 'e', 'f', 'g', 'h', 'items']);

  const { snapshots } = (await isolate('db', 'list', 'one')).databases.main;
  expect(snapshots.map(({ name }) => name)).toEqual([3, 4, 5, 6, 7].map((number) => `before-rebuild-${number}`));
  await isolate('db', 'restore', 'one', '--name', 'before-rebuild-3');
  expect([await tablesOf(url), await items(url)]).toEqual([['b', 'd', 'items'], ['mine']]);
  await expectNothingLeft();
});

test("rebuilds evict the snapshots that hold no person's rows first", async () => {
  const { up, isolate } = await shop(builtIn);
  const { url, path } = await up('one');
  const edit = (name, text) => write(path, { [`migrations/${name}.sql`]: text });
  await addItem(url, 'by hand');
  // A migration in place neither hides those rows nor makes its own pass for a person's.
  for (let round = 1; round <= 7; round++) {
    if (round <= 2) {
      edit(`00${round + 1}`, "insert into items values ('migrated')");
      await up('one');
    }
    if (round === 3) await query(url, 'create table pushed ()');
    edit('001', `create table items (name text); -- ${round}`);
    await up('one');
  }
  const { snapshots } = (await isolate('db', 'list', 'one')).databases.main;
  expect(snapshots.map(({ name }) => name)).toEqual([1, 3, 5, 6, 7].map((number) => `before-rebuild-${number}`));
  await isolate('db', 'restore', 'one', '--name', 'before-rebuild-1');
  expect(await items(url)).toContain('by hand');
});

test('a database that has left the profile is not stale, and has its rows when it comes back', async () => {
  const { box, profile, up, isolate } = await shop(builtIn);
  const { url, path } = await up('one');
  await addItem(url, 'kept');
  await box.commit(path, { 'isolation.yaml': { databases: {} }, 'migrations/002.sql': 'create table b ()' });
  expect([(await isolate('up', 'one')).stale, (await isolate('status', 'one')).stale]).toEqual([[], []]);
  await box.commit(path, { 'isolation.yaml': profile });
  await up('one');
  expect([await tablesOf(url), await items(url)]).toEqual([['b', 'items'], ['kept']]);
});

test('a migration that fails on a schema changed by hand is rebuilt, and one that fails on rows names the way out', async () => {
  const { up, isolate, failure } = await shop(builtIn);
  const { url, path } = await up('one');
  await query(url, "insert into items values ('mine'); create table orders (pushed int)");
  write(path, { 'migrations/002.sql': 'create tabel orders ()' });
  await failure('up', 'one');
  expect(await items(url)).toEqual(['mine']);
  write(path, { 'migrations/002.sql': 'create table orders (id int)' });
  expect((await up('one')).notices).toEqual([expect.stringContaining('its schema was changed outside `isolate up`')]);
  expect(await query(url, 'select id from orders')).toEqual([]);

  await addItem(url, 'again');
  write(path, { 'migrations/003.sql': 'alter table items add price int not null' });
  expect((await failure('up', 'one')).hint).toContain('`isolate db reset one --database main`');
  expect(await items(url)).toEqual(['again']);
  await isolate('db', 'reset', 'one', '--database', 'main');
  expect(await up('one')).toMatchObject({ state: 'ready', notices: [] });
  await isolate('db', 'restore', 'one', '--name', 'before-rebuild-1');
  expect(await items(url)).toEqual(['mine']);
});

test('a command that keeps no migrations table is run from nothing, for a template and when it fails in place', async () => {
  const { box, repo, up, expectNothingLeft } = await shop(withoutRoles, undefined, (migrate) => ({
    files: sqlScript,
    profile: { databases: { main: { migrate: { ...migrate, run: 'node sql.cjs "$(cat migrations/*)"' } } } },
  }));
  const one = await up('one');
  await box.commit(repo, { 'migrations/002.sql': "insert into items values ('once');" });
  await box.git(one.path, 'merge', '--quiet', 'main');
  expect(await items((await up('two')).url)).toEqual(['once']);
  expect((await up('one')).notices).toContainEqual(expect.stringContaining('was rebuilt'));
  expect(await items(one.url)).toEqual(['once']);
  await expectNothingLeft();
});

test('a template starts from the nearest older one where that is safe, and unused ones are evicted', async () => {
  const { box, repo, up, isolate, templates, expectNothingLeft } = await shop(builtIn);
  // A copy keeps the number of each table, and a new build gives it another.
  const numberOf = async (name) => (await column((await up(name)).url, "select 'items'::regclass::oid"))[0];
  const original = await numberOf('one');
  await box.commit(repo, { 'migrations/003.sql': 'create table c ()' });
  expect(await numberOf('two')).toBe(original);
  await box.commit(repo, { 'migrations/002.sql': 'create table b ()' });
  const three = await up('three');
  expect(await column(three.url, 'table migrator.done')).toEqual(['001.sql', '002.sql', '003.sql']);
  await box.commit(repo, { 'migrations/001.sql': "create table items (name text); insert into items values ('row')" });
  const withRows = await numberOf('four');
  await box.commit(repo, { 'migrations/004.sql': 'create table d ()' });
  expect(new Set([original, withRows, await numberOf('five')]).size).toBe(3);

  const early = await templates();
  for (let count = early.length; count < 13; count++) {
    write(three.path, { 'migrations/009.sql': `create table t${count} ()` });
    await isolate('db', 'reset', 'three');
  }
  const kept = await templates();
  expect([kept.length, early.filter((name) => !kept.includes(name)).length]).toEqual([12, 1]);

  const monthAgo = new Date(Date.now() - 30 * 24 * 3600_000);
  for (const file of fs
    .readdirSync(box.home, { recursive: true })
    .filter((file) => file.includes('isolate_template_'))) {
    fs.utimesSync(join(box.home, file), monthAgo, monthAgo);
  }
  await isolate('db', 'reset', 'one');
  write(three.path, { 'migrations/009.sql': 'create table last ()' });
  await isolate('db', 'reset', 'three');
  expect(await templates()).toHaveLength(2);
  await expectNothingLeft();
});

test.each([
  [['m/1_a.sql'], ['m/2_b.sql', 'm/README.md'], true],
  [['m/9_a.sql'], ['m/10_b.sql'], false],
  [['m/10_a.sql'], ['m/9_b.sql'], false],
  [['db/m/001.sql', 'db/run.js'], ['db/m/002.sql'], true],
  [['m/001.sql'], ['m/helpers.js'], true],
  [['m/002/up.sql'], ['m/001/up.sql'], false],
  [
    ['m/app/2_a/ops.json', `m/snapshots/${'f'.repeat(64)}/contract.json`],
    ['m/app/3_b/ops.json', 'm/app/refs/db.json', `m/snapshots/${'0'.repeat(64)}/contract.json`],
    true,
  ],
  [['schema.prisma'], ['more.prisma'], false],
])('after %j, whether %j only adds to the end is %s', (before, added, isAppended) => {
  const migrations = (paths) => ({ files: paths.map((path) => [path, 'hash']), journal: [] });
  expect(whyNotAppended(migrations(before), migrations([...before, ...added])) === undefined).toBe(isAppended);
});
