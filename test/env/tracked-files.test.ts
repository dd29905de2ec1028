import fs from 'node:fs';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { afterAll, expect, test } from 'vitest';
import { envOf } from '../support/env-readers.js';
import { librarySandbox } from '../support/library.js';
import { ownServer, query, requirePg, tablesOf } from '../support/postgres.js';
import { exists, read, write } from '../support/sandbox.js';
import { toolFolder } from '../support/tools.js';

const server = await ownServer(afterAll);
await query(server.url, 'create table precious (v text)');

const profile = { databases: { main: {} }, dependencies: false };
const text = `DATABASE_URL=${server.url}\nDIRECT_URL=${server.url}\nTHEME=dark\n`;

test("Vite gives the task's values over those of tracked files, with no help from the environment", async () => {
  const vite = join(await toolFolder('vite'), 'node_modules/vite/dist/node/index.js');
  const box = librarySandbox();
  const shop = await box.repo({
    '.gitignore': '',
    '.env.development': text,
    '.env.test': text,
    'site/.env': text,
    'plain/.env': 'THEME=dark\n',
    'test/fixtures/a/.env': text,
    'isolation.yaml': profile,
  });
  const { path, databases } = await box.json(shop, ['up', 'fix']);

  const load = `import('${vite}').then(({ loadEnv }) => console.log(JSON.stringify(
    [['development', '.'], ['test', '.'], ['development', 'site']].map(([mode, folder]) => loadEnv(mode, folder, '')))))`;
  const wanted = { DATABASE_URL: databases.main.url, DIRECT_URL: expect.stringContaining('.invalid'), THEME: 'dark' };
  expect(await envOf(box, path, 'node', ['-e', load])).toMatchObject([wanted, wanted, wanted]);
  expect([exists(path, 'plain/.env.local'), exists(path, 'test/fixtures/a/.env.local')]).toEqual([false, false]);
  expect(await box.git(path, 'status', '--porcelain')).toBe('');

  await box.commit(path, { 'site/.env': 'THEME=dark\n' });
  await box.json(path, ['up']);
  expect(exists(path, 'site/.env.local')).toBe(false);
});

test("Nx gives a project the task's database, though it drops the variable and loads the project's tracked file", async () => {
  const modules = join(await toolFolder({ nx: '24.2.1' }), 'node_modules');
  const box = librarySandbox({ NX_DAEMON: 'false', NX_NO_CLOUD: 'true', NX_ISOLATE_PLUGINS: 'false', NX_TUI: 'false' });
  const project = (name) => ({ name, targets: { migrate: { command: `node migrate.cjs ${name}` } } });
  const shop = await box.repo({
    '.gitignore': 'node_modules\n.nx\n',
    'package.json': { name: 'shop' },
    'nx.json': { analytics: false },
    'apps/api/project.json': project('api'),
    'apps/api/.env': text,
    'apps/jobs/project.json': project('jobs'),
    'apps/jobs/.env.migrate': text,
    'migrate.cjs': `const client = new (${requirePg}.Client)(process.env.DATABASE_URL);
      client.connect().then(() => client.query('create table ' + process.argv[2] + ' ()')).finally(() => client.end());`,
    'isolation.yaml': profile,
  });
  const { path, databases } = await box.json(shop, ['up', 'fix']);
  fs.symlinkSync(modules, join(path, 'node_modules'));

  const result = await box.isolate(path, ['exec', '--', 'nx', 'run-many', '--target=migrate']);
  expect(result.exitCode, result.stdout + result.stderr).toBe(0);
  expect(await tablesOf(databases.main.url)).toEqual(['api', 'jobs']);
  expect(await tablesOf(server.url)).toEqual(['precious']);
});

test("Wrangler's files are copied with the task's values, for each environment but production", async () => {
  const box = librarySandbox();
  const shop = await box.repo({ '.gitignore': '.dev.vars*\n', 'worker/index.js': '', 'isolation.yaml': profile });
  const names = ['.dev.vars', 'worker/.dev.vars.staging'];
  write(shop, Object.fromEntries([...names, '.dev.vars.production'].map((name) => [name, text])));

  const { path, databases } = await box.json(shop, ['up', 'fix']);
  for (const name of names) {
    expect(parse(read(path, name))).toMatchObject({ DATABASE_URL: databases.main.url, THEME: 'dark' });
    expect(read(path, name)).not.toContain(server.password);
  }
  expect(exists(path, '.dev.vars.production')).toBe(false);
});
