import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { column, postgresBin, query } from '../support/postgres.js';
import { write } from '../support/sandbox.js';
import { toolFolder } from '../support/tools.js';
import { addItem, builtIn, items, shop, withRoles } from './support.js';

/** Each tool's `files(migrations)` takes `[time, name, sql]`, in the order in which they reached the branch. */
const tools = {
  Drizzle: {
    packages: { 'drizzle-kit': '0.31.11', 'drizzle-orm': '0.45.4', pg: '8.23.1' },
    migrate: { run: 'drizzle-kit migrate', inputs: ['drizzle/**'] },
    server: builtIn,
    settings: {
      'drizzle.config.js': `export default { dialect: 'postgresql', out: 'drizzle', dbCredentials: { url: process.env.DATABASE_URL } };`,
    },
    // The files are numbered in order, so only the journal shows that one is older.
    files: (migrations) => ({
      ...Object.fromEntries(migrations.map(([, name, sql], index) => [`drizzle/000${index}_${name}.sql`, sql])),
      'drizzle/meta/_journal.json': {
        version: '7',
        dialect: 'postgresql',
        entries: migrations.map(([when, name], idx) => ({
          idx,
          version: '7',
          when,
          tag: `000${idx}_${name}`,
          breakpoints: true,
        })),
      },
    }),
  },
  Prisma: {
    packages: { prisma: '6.19.3', '@prisma/adapter-pg': '7.10.1' },
    migrate: { run: 'prisma migrate deploy', inputs: ['prisma/**'] },
    server: builtIn,
    // With an adapter, Prisma migrates with the WebAssembly engine in its package and downloads no other.
    env: {
      CHECKPOINT_DISABLE: '1',
      PRISMA_SCHEMA_ENGINE_BINARY: '/bin/false',
      PRISMA_QUERY_ENGINE_LIBRARY: '/bin/false',
    },
    settings: {
      // Prisma ends neither its pool nor the timer on its lock, so each run would sit out ten idle seconds.
      'prisma.config.ts': `import { PrismaPg } from '@prisma/adapter-pg';
        const later = setTimeout;
        globalThis.setTimeout = (run, ms, ...rest) => ms === 10000 ? later(run, ms, ...rest).unref() : later(run, ms, ...rest);
        export default { experimental: { adapter: true }, engine: 'js', schema: 'prisma/schema.prisma',
          adapter: async () => new PrismaPg({ connectionString: process.env.DATABASE_URL, allowExitOnIdle: true }) };`,
      'prisma/migrations/migration_lock.toml': 'provider = "postgresql"\n',
    },
    files: (migrations) => ({
      ...Object.fromEntries(
        migrations.map(([time, name, sql]) => [`prisma/migrations/${time}_${name}/migration.sql`, sql]),
      ),
      'prisma/schema.prisma': `// ${migrations.length}\ndatasource db {\n  provider = "postgresql"\n  url = env("DATABASE_URL")\n}\n`,
    }),
  },
  Knex: {
    packages: { knex: '3.3.0', pg: '8.23.1' },
    migrate: { run: 'knex migrate:latest', inputs: ['knex/**'] },
    server: withRoles,
    settings: {
      'knexfile.js': `module.exports = { client: 'pg', connection: process.env.DATABASE_URL, migrations: { directory: 'knex' } };`,
    },
    files: (migrations) =>
      Object.fromEntries(
        migrations.map(([time, name, sql]) => [
          `knex/${time}_${name}.js`,
          `exports.up = (knex) => knex.raw(${JSON.stringify(sql)}); exports.down = async () => {};`,
        ]),
      ),
  },
};

const addColumn = (day, name) => [20260100000000 + day * 1e6, name, `alter table items add ${name} text;`];
const first = [20260101000000, 'items', 'create table items (name text);'];
const columns = (url) =>
  column(url, "select attname from pg_attribute where attrelid = 'items'::regclass and attnum > 1 order by attnum");

async function schemaOf(url) {
  const { stdout } = await execa(join(postgresBin(), 'pg_dump'), ['--schema-only', '--no-owner', url]);
  return stdout.replace(/^\\(un)?restrict .*$/gm, '');
}

test.each(Object.entries(tools))('%s: a database is always what a build from nothing gives', async (_, tool) => {
  const modules = join(await toolFolder(tool.packages), 'node_modules');
  const { box, repo, up, isolate } = await shop(tool.server, {}, () => ({
    files: { ...tool.settings, ...tool.files([first]) },
    profile: {
      env: { ...tool.env },
      setup: [`ln -s ${modules} node_modules`],
      databases: { main: { migrate: tool.migrate } },
    },
  }));
  const run = async (task, command) => {
    const { exitCode, stderr } = await box.isolate(repo, ['exec', task, '--', 'sh', '-c', command]);
    expect(exitCode, stderr).toBe(0);
  };
  const rebuilds = async (name) => (await up(name)).notices.filter((notice) => notice.includes('was rebuilt'));
  const [older, newer, mine] = [addColumn(2, 'older'), addColumn(3, 'newer'), addColumn(4, 'mine')];

  // A migration at the end is applied in place, and another branch has its own.
  const one = await up('one');
  await addItem(one.url, 'kept');
  await box.commit(one.path, tool.files([first, newer]));
  expect(await rebuilds('one')).toEqual([]);
  await box.commit(repo, tool.files([first, older]));
  const two = await up('two');
  expect([await columns(one.url), await items(one.url), await columns(two.url)]).toEqual([
    ['newer'],
    ['kept'],
    ['older'],
  ]);

  // The older one arrives, by a rebase whose conflicts are settled as the tool would write the files.
  await box.git(one.path, 'rebase', '--quiet', '--strategy-option=theirs', 'main');
  await box.git(one.path, 'rm', '-r', '--quiet', tool.migrate.inputs[0]);
  await box.commit(one.path, { ...tool.settings, ...tool.files([first, newer, older]) });
  expect((await isolate('status', 'one')).stale).toEqual(['databases.main']);
  expect(await rebuilds('one')).toEqual([
    expect.stringMatching(/older.* does not come after.* --name before-rebuild-1/),
  ]);
  await query(one.url, 'create database nothing');
  const nothing = new URL('/nothing', one.url).href;
  await run('one', `DATABASE_URL=${nothing} ${tool.migrate.run}`);
  expect(await columns(nothing)).toHaveLength(2);
  expect(await schemaOf(one.url)).toBe(await schemaOf(nothing));

  // What the user has applied is accepted as long as its file stays the same.
  const add = (...migrations) => write(two.path, tool.files([first, older, ...migrations]));
  await addItem(two.url, 'kept');
  add(newer);
  await run('two', tool.migrate.run);
  expect([await rebuilds('two'), await items(two.url)]).toEqual([[], ['kept']]);
  add(newer, mine);
  await run('two', tool.migrate.run);
  add(newer, [mine[0], mine[1], 'alter table items add edited text;']);
  expect(await rebuilds('two')).toEqual([expect.stringContaining('edited after it was applied')]);
  expect(await columns(two.url)).toEqual(['older', 'newer', 'edited']);
});
