import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { postgresBin, tablesOf } from '../support/postgres.js';
import { read, write } from '../support/sandbox.js';
import { toolFolder } from '../support/tools.js';
import { addItem, builtIn, items, shop } from './support.js';

/** A project on a real tool. `calm` runs `up`, which must find no reason to rebuild and leave nothing stale. */
async function project(packages, files, main) {
  const modules = join(await toolFolder(packages), 'node_modules');
  const made = await shop(builtIn, {}, () => ({
    files,
    profile: { setup: [`ln -sfn ${modules} node_modules`], databases: { main } },
  }));
  made.box.env.PATH = `${postgresBin()}:${made.box.env.PATH}`;
  const calm = async (name) => {
    const task = await made.up(name);
    expect([task.notices.filter((notice) => /rebuilt|stale/.test(notice)), task.stale]).toEqual([[], []]);
    return task;
  };
  const steps = async (name) => (await made.box.isolate(made.repo, ['up', name])).stderr.match(/(migrate|seed) main/g);
  return { ...made, calm, steps, changes: ({ path }) => made.box.git(path, 'status', '--porcelain') };
}

const dbmate = (sql) => `-- migrate:up\n${sql};\n-- migrate:down\n`;

test.each(['db/migrations/**', 'db/**'])('dbmate, with seeds as migrations and the inputs %s', async (input) => {
  const { box, repo, up, calm, steps, changes, isolate } = await project(
    { dbmate: '2.36.0' },
    {
      'db/migrations/001_items.sql': dbmate('create table items (name text)'),
      'db/schema.sql': '-- From another pg_dump\n',
      'seeds/900_first.sql': dbmate("insert into items values ('first')"),
    },
    {
      migrate: { run: 'dbmate up', inputs: [input] },
      seed: { run: 'dbmate --migrations-dir seeds up', inputs: ['seeds/**'] },
    },
  );
  write(repo, { '.env': 'DATABASE_URL="postgres://dev@127.0.0.1:1/shop?sslmode=disable"\n' });
  const one = await calm('one');
  expect([await changes(one), await steps('one'), await steps('two')]).toEqual(['', null, null]);

  await addItem(one.url, 'kept');
  write(one.path, { 'db/migrations/002_orders.sql': dbmate('create table orders ()') });
  await calm('one');
  expect([read(one.path, 'db/schema.sql'), await steps('one')]).toEqual([expect.stringContaining('orders'), null]);
  write(one.path, {
    'db/migrations/003_notes.sql': dbmate('create table notes ()'),
    'seeds/901_second.sql': dbmate("insert into items values ('second')"),
  });
  await box.json(repo, ['exec', 'one', '--', 'sh', '-c', 'dbmate up && dbmate -d seeds up']);
  await calm('one');
  expect(await items(one.url)).toEqual(['first', 'kept', 'second']);

  // dbmate would pass over a seed that it has noted.
  write(one.path, { 'seeds/900_first.sql': dbmate("insert into items values ('edited')") });
  expect((await up('one')).notices).toEqual([
    expect.stringContaining('rebuilt, because seeds/900_first.sql was edited'),
  ]);
  expect([await items(one.url), await steps('one')]).toEqual([['edited', 'second'], null]);
  await isolate('down', 'two');
});

const mikro = (number, sql) => ({
  [`orm/Migration${number}.js`]: `const { Migration } = require('@mikro-orm/migrations');
    exports.Migration${number} = class extends Migration { async up() { this.addSql('${sql}'); } };`,
});

test("MikroORM's snapshots of the schema are no inputs, and none is left behind", async () => {
  const packages = ['cli', 'core', 'migrations', 'postgresql'].map((name) => [`@mikro-orm/${name}`, '6.6.17']);
  const { box, repo, calm, steps, changes } = await project(
    Object.fromEntries(packages),
    {
      ...mikro(1, 'create table items (name text)'),
      'orm/.snapshot-shop.json': {},
      'package.json': {},
      'mikro-orm.config.js': `module.exports = require('@mikro-orm/postgresql').defineConfig({
        clientUrl: process.env.DATABASE_URL, discovery: { warnWhenNoEntities: false }, migrations: { path: 'orm' },
        extensions: [require('@mikro-orm/migrations').Migrator] });`,
    },
    { migrate: { run: 'mikro-orm migration:up', inputs: ['orm/**'] } },
  );
  // Its packages are linked in, and not listed in package.json.
  box.env.MIKRO_ORM_ALLOW_GLOBAL_CLI = '1';
  const one = await calm('one');
  expect([await changes(one), await steps('two')]).toEqual(['', null]);

  await addItem(one.url, 'kept');
  await box.commit(one.path, { ...mikro(2, 'create table orders ()'), 'orm/.snapshot-shop.json': { tables: [] } });
  await calm('one');
  expect(await changes(one)).toBe('');
  write(one.path, mikro(3, 'create table notes ()'));
  await box.json(repo, ['exec', 'one', '--', 'mikro-orm', 'migration:up']);
  expect(fs.readdirSync(join(one.path, 'orm'))).toContain(`.snapshot-${one.databases.main.name}.json`);
  await calm('one');
  expect([await tablesOf(one.url), await items(one.url)]).toEqual([
    ['items', 'mikro_orm_migrations', 'notes', 'orders'],
    ['kept'],
  ]);
});

test("an edit that is made while a step runs is kept, and is not taken for the step's own", async () => {
  const { up } = await shop(builtIn, undefined, (step, box) => {
    const edits = "echo mine >> README.md; echo 'create table late ()' > migrations/002.sql";
    const run = `${step.run} && if mkdir ${box.root}/once; then ${edits}; fi`;
    return { profile: { databases: { main: { migrate: { ...step, run } } } } };
  });
  const { url, path, stale } = await up('one');
  expect([await tablesOf(url), read(path, 'README.md'), stale]).toEqual([['items', 'late'], '# Shop\nmine\n', []]);
  expect(await tablesOf((await up('two')).url)).toEqual(['items']);
});

test('an edit that a migration tool dumps over is saved, by up and by db reset, and an untouched task leaves no save', async () => {
  const { box, up, isolate } = await shop(builtIn, undefined, (step) => ({
    files: { 'schema.sql': 'committed' },
    profile: { databases: { main: { migrate: { ...step, run: `${step.run} && ls migrations > schema.sql` } } } },
  }));
  const { path } = await up('one');
  expect((await isolate('recover')).saved).toEqual([]);

  for (const [index, command] of [['up'], ['db', 'reset']].entries()) {
    write(path, { 'schema.sql': `mine ${index}`, [`migrations/00${index + 2}.sql`]: `create table t${index} ();` });
    const { notices } = await box.json(path, command);
    const [, folder] = /^schema\.sql changed .*, in (.+)\.$/m.exec(notices.join('\n'));
    expect(read(folder, 'files/schema.sql')).toBe(`mine ${index}`);
  }
});
