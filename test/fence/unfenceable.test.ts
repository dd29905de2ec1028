import { expect, test } from 'vitest';
import { librarySandbox } from '../support/library.js';
import { tablesOf } from '../support/postgres.js';
import { exists, write } from '../support/sandbox.js';
import { developersServer, pasted } from './support.js';

const dev = await developersServer();
const { port, password } = dev;
const devUrl = dev.devUrl.replace('postgres:', 'postgresql:');

/** `up` and `doctor` must name the place, and once `mended` is written the real tool must migrate the task's database. */
async function refusedUntilMended({ files, migrate, place, mended, table }) {
  const box = librarySandbox();
  const profile = { databases: { main: { migrate: { run: migrate, inputs: ['README.md'] } } }, setup: ['touch ran'] };
  const repo = await box.repo({ ...files, 'isolation.yaml': profile });
  const path = `${repo}.worktrees/fix`;
  const cause = `would connect to localhost:${port}, the main checkout's Postgres (${place})`;

  expect((await box.json(repo, ['doctor'], { status: 1 })).findings).toContainEqual(
    expect.objectContaining({ check: 'fence', message: expect.stringContaining(cause) }),
  );
  const { error } = await box.json(repo, ['up', 'fix'], { status: 3 });
  expect(error).toMatchObject({ code: 'fenced', message: expect.stringContaining(cause) });
  expect(error.hint).toMatch(new RegExp(`DATABASE_URL.*shared: \\[${port}\\]`));
  expect(exists(path, 'ran')).toBe(false);

  write(path, mended);
  const task = await box.json(repo, ['up', 'fix']);
  expect(await tablesOf(task.databases.main.url)).toContain(table);
  await dev.expectUntouched();
}

const djangoSettings = (database) => `import os
SECRET_KEY = 'test'
INSTALLED_APPS = ['django.contrib.contenttypes']
DATABASES = {'default': {
    'ENGINE': 'django.db.backends.postgresql',
${Object.entries(database)
  .map(([key, value]) => `    '${key}': ${value},`)
  .join('\n')}
}}
`;
const fixed = {
  NAME: "'shop_dev'",
  USER: "'admin'",
  PASSWORD: `'${password}'`,
  HOST: "'localhost'",
  PORT: `'${port}'`,
};
const django = '/usr/bin/python3 -m django migrate --settings shop.settings';

test("Django's settings are refused while they name the developer's database", () =>
  refusedUntilMended({
    files: { 'shop/settings.py': djangoSettings(fixed).replaceAll('\n', '\r\n') },
    migrate: django,
    place: 'shop/settings.py:10',
    mended: {
      'shop/settings.py': djangoSettings({
        NAME: "os.environ.get('PGDATABASE', 'shop_dev')",
        PORT: `os.environ.get('PGPORT', '${port}')`,
      }),
    },
    table: 'django_content_type',
  }));

const alembicEnv = (before = '') => `import os
from alembic import context
from sqlalchemy import engine_from_config
config = context.config
${before}
with engine_from_config(config.get_section('alembic'), prefix='sqlalchemy.').connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
`;

test('the URL in alembic.ini is refused until env.py gives another', () =>
  refusedUntilMended({
    files: {
      'alembic.ini': `[alembic]\nscript_location = migrations\nsqlalchemy.url = ${devUrl}\n`,
      'migrations/env.py': alembicEnv(),
      'migrations/versions/first.py': "revision = 'a'\ndown_revision = None\ndef upgrade(): pass\n",
    },
    migrate: 'alembic upgrade head',
    place: 'alembic.ini:3',
    mended: {
      'migrations/env.py': alembicEnv(
        "config.set_main_option('sqlalchemy.url', os.environ['DATABASE_URL'].replace('postgres:', 'postgresql:'))",
      ),
    },
    table: 'alembic_version',
  }));

const railsApp = {
  Rakefile: `require 'rails'
require 'active_record/railtie'
class Shop < Rails::Application
  config.root = __dir__
  config.eager_load = false
end
Rails.application.load_tasks`,
  'config/environment.rb': 'Rails.application.initialize!',
};

test("Rails's database.yml is refused until the task has a DATABASE_URL, which outranks it", async () => {
  const box = librarySandbox();
  const repo = await box.repo({
    'config/database.yml': `development:\n  adapter: postgresql\n  host: localhost\n  port: ${port}\n  database: shop_dev\n  username: admin\n  password: ${password}\n`,
    ...railsApp,
    'db/migrate/1_create_items.rb':
      'class CreateItems < ActiveRecord::Migration[6.1]\n  def change = create_table(:items)\nend\n',
    'isolation.yaml': { setup: ['rake db:migrate'] },
  });
  expect((await box.isolate(repo, ['doctor'])).stdout).toContain('config/database.yml:4');
  const { error } = await box.json(repo, ['up', 'fix'], { status: 3 });
  expect(error.message).toContain(`localhost:${port}, the main checkout's Postgres (config/database.yml:4)`);
  expect(error.hint).toContain('`databases: { main: {} }`');

  write(`${repo}.worktrees/fix`, { 'isolation.yaml': { databases: { main: { migrate: 'rake db:migrate' } } } });
  expect(await tablesOf((await box.json(repo, ['up', 'fix'])).databases.main.url)).toContain('items');
  await dev.expectUntouched();
});

test('Rails with several databases is refused until each has a variable', async () => {
  const box = librarySandbox();
  const login = `adapter: postgresql, host: localhost, port: ${port}, username: admin, password: ${password}`;
  const profile = { databases: { main: {} } };
  const repo = await box.repo({
    ...railsApp,
    'config/database.yml': `default: &default { ${login} }
development:
  primary:
    <<: *default
    database: shop_dev
  queue:
    <<: *default
    database: shop_dev
    migrations_paths: db/queue
`,
    'db/queue/1_create_jobs.rb':
      'class CreateJobs < ActiveRecord::Migration[6.1]\n  def change = create_table(:jobs)\nend\n',
    'isolation.yaml': profile,
  });
  const { error } = await box.json(repo, ['up', 'fix'], { status: 3 });
  write(`${repo}.worktrees/fix`, { 'isolation.yaml': pasted(profile, error.hint) });
  const { databases } = await box.json(repo, ['up', 'fix']);
  expect((await box.isolate(repo, ['exec', 'fix', '--', 'rake', 'db:migrate:queue'])).exitCode).toBe(0);
  expect(await tablesOf(databases.queue.url)).toContain('jobs');
  await dev.expectUntouched();
});

test('what the settings do not show is stopped at the login, in a step of Django', async () => {
  const box = librarySandbox();
  const repo = await box.repo({
    'shop/settings.py': 'from .machine import *\n',
    'shop/machine.py': djangoSettings(fixed),
    'isolation.yaml': { databases: { main: { migrate: django } } },
  });
  const { error } = await box.json(repo, ['up', 'fix'], { status: 3 });
  expect(error.message).toContain(
    `isolate stopped a connection to localhost:${port}, the main checkout's Postgres (shop/machine.py:10)`,
  );
  await dev.expectUntouched();
});

test('other settings are refused only where nothing outranks them', async () => {
  const box = librarySandbox();
  const repo = await box.repo();
  const hyperdrive = {
    'wrangler.jsonc': `{\n  // Local\n  "hyperdrive": [{ "binding": "DB", "localConnectionString": "${devUrl}" }]\n}`,
  };
  const vars = { 'wrangler.jsonc': `{ "vars": {\n"DATABASE_URL": "${devUrl}"\n} }` };
  const database = { databases: { main: {} } };
  const hyperdriveVariable = { CLOUDFLARE_HYPERDRIVE_LOCAL_CONNECTION_STRING_DB: '${databases.main.url}' };
  const rails = (lines) => ({ 'config/database.yml': `development:\n  ${lines.join('\n  ')}\n` });
  const cases = [
    [true, hyperdrive, database],
    [false, hyperdrive, { ...database, env: hyperdriveVariable }],
    [false, hyperdrive, { shared: [port] }],
    [true, vars, database],
    [false, vars, { ...database, envFiles: ['.dev.vars'] }],
    [true, { 'prisma/schema.prisma': `datasource db {\n  url = "${devUrl}"\n}` }, database],
    [true, rails([`url: ${devUrl}`]), database],
    [true, rails(['adapter: mysql2', 'database: shop_development']), {}],
    [true, rails(['adapter: postgresql', 'database: shop_development']), {}],
    [false, rails(['adapter: sqlite3', 'database: db/development.sqlite3']), {}],
    [true, { 'app/config.py': `DATABASE_URL = "${devUrl}"` }, database],
    [false, { 'app/config.py': `URL = os.environ.get("DATABASE_URL", "${devUrl}")` }, database],
    [true, { 'app/config.py': `URL = os.environ.get("DATABASE_URL", "${devUrl}")` }, {}],
    [false, { 'app/config.py': `class Settings(BaseSettings):\n    database_url: str = "${devUrl}"` }, database],
    [false, { 'app/config.py': `# DATABASE_URL = "${devUrl}"` }, {}],
    [false, { 'examples/flask/config.py': `DATABASE_URL = "${devUrl}"` }, {}],
    [false, { 'settings/production.py': `DATABASE_URL = "${devUrl}"` }, {}],
  ];
  for (const [isRefused, files, profile] of cases) {
    await box.git(repo, 'rm', '-rfq', '.');
    await box.commit(repo, { ...files, 'isolation.yaml': profile });
    const { findings } = JSON.parse((await box.isolate(repo, ['doctor', '--json'])).stdout);
    expect(
      findings.some(({ check }) => check === 'fence'),
      JSON.stringify([files, profile]),
    ).toBe(isRefused);
  }
});

test("libpq builds a template, which has a role of its own, and is still kept from the developer's server", async () => {
  const box = librarySandbox();
  const cached = (run) => ({ 'isolation.yaml': { databases: { main: { migrate: { run, inputs: ['m.sh'] } } } } });
  const repo = await box.repo({ ...cached('sh m.sh'), 'm.sh': "psql -c 'create table notes ()'" });
  expect(await tablesOf((await box.json(repo, ['up', 'fix'])).databases.main.url)).toEqual(['notes']);

  write(`${repo}.worktrees/fix`, { 'm.sh': `psql ${devUrl} -c 'create table notes ()'` });
  expect((await box.json(repo, ['up', 'fix'], { status: 3 })).error.code).toBe('fenced');
  await dev.expectUntouched();
});
