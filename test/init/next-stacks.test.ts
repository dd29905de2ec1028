import { join } from 'node:path';
import { expect, test } from 'vitest';
import { upWithSteps } from '../spares/support.js';
import { column, query, tablesOf } from '../support/postgres.js';
import { write } from '../support/sandbox.js';
import { findingsFor, installedRepo, next, nextRoute, pg, stackSandbox, startWith, visit } from '../support/stacks.js';
import { toolBin } from '../support/tools.js';

async function expectAnswer(task, body) {
  expect(await visit(task.processes.web.url)).toEqual({ status: 200, body });
}

/** Makes a task of the detected profile, whose packages were installed in a spare, at another path. */
async function upFromSpare(box, repo, name) {
  box.env.ISOLATE_SPARES = '1';
  await box.json(repo, ['init', '--force']);
  await box.commit(repo);
  await box.json(repo, ['warm']);
  expect((await upWithSteps(box, repo, name)).steps).not.toContain('install');
}

/** Starts a task from the template and one from a detected profile. Each must show its own row alone. */
async function expectTwoTasks(box, repo, template, { fromSpare = false } = {}) {
  const tasks = [await startWith(box, repo, 'starter', '--template', template)];
  if (fromSpare) await upFromSpare(box, repo, 'detected');
  tasks.push(await startWith(box, repo, 'detected'));
  for (const { name, databases } of tasks) await query(databases.main.url, 'insert into items values ($1)', [name]);
  for (const task of tasks) await expectAnswer(task, task.name);
  return tasks;
}

test('Next with Turbopack and Drizzle serves each task, and the main checkout looks the same to its tools', async () => {
  const box = await stackSandbox();
  const schema =
    "import { pgTable, text } from 'drizzle-orm/pg-core';\nexport const items = pgTable('items', { name: text() });\n";
  const repo = await installedRepo(box, {
    'package.json': {
      scripts: { dev: 'next dev --turbopack -p 3000' },
      dependencies: { ...next, ...pg, 'drizzle-orm': '0.45.4', 'drizzle-kit': '0.31.11' },
    },
    'drizzle.config.ts':
      "export default { dialect: 'postgresql', schema: './schema.js', out: './drizzle', dbCredentials: { url: process.env.DATABASE_URL } };\n",
    'schema.js': schema,
    'eslint.config.mjs': 'export default [{}];\n',
    'shop.test.js': "test('sells', () => {});\n",
    'app/shop/layout.js': 'export default ({ children }) => <html><body>{children}</body></html>;\n',
    'app/shop/page.js':
      "import { GET } from '../route.js';\nexport default async () => <main>{await (await GET()).text()}</main>;\n",
    ...nextRoute(
      '(await db.select().from(items)).map(({ name }) => name).join()',
      "import { drizzle } from 'drizzle-orm/node-postgres';\nimport { items } from '../schema.js';\nconst db = drizzle(process.env.DATABASE_URL);",
    ),
  });
  await box.run(repo, 'pnpm', ['drizzle-kit', 'generate'], { reject: true });
  await box.commit(repo);
  write(repo, { '.env': 'PORT=3000\n' });

  const bin = await toolBin({ jest: '30.5.2', eslint: '9.39.1' });
  const view = async () => ({
    jest: (await box.run(repo, join(bin, 'jest'), ['--listTests', '--no-cache'], { reject: true })).stdout,
    eslint: JSON.parse((await box.run(repo, join(bin, 'eslint'), ['--format=json', '.'])).stdout).map(
      (file) => file.filePath,
    ),
    git: await box.git(repo, 'status', '--porcelain', '--ignored', '--untracked-files=normal'),
  });
  const before = await view();
  expect(before.jest).toBe(join(repo, 'shop.test.js'));
  expect(before.eslint).toContain(join(repo, 'schema.js'));

  const [, task] = await expectTwoTasks(box, repo, 'next-drizzle', { fromSpare: true });
  const page = await visit(new URL('/shop', task.processes.web.url));
  expect(page).toEqual({ status: 200, body: expect.stringContaining('<main>detected</main>') });
  expect(await view()).toEqual(before);
  expect((await box.isolate(repo, ['logs', 'detected'])).stdout).toContain('Turbopack');

  // Drizzle rewrites its journal for each new migration, which is still only an addition.
  write(task.path, { 'schema.js': `${schema}export const orders = pgTable('orders', { name: text() });\n` });
  await box.run(task.path, 'pnpm', ['drizzle-kit', 'generate'], { reject: true });
  await box.json(repo, ['up', 'detected']);
  expect(await tablesOf(task.databases.main.url)).toEqual(['items', 'orders']);
  expect(await column(task.databases.main.url, 'select name from items')).toEqual(['detected']);

  expect(await findingsFor(box, repo, { run: 'pnpm dev', port: 'web' })).toContain('on port 3000 in every task');
  expect(await findingsFor(box, repo, { run: 'next dev' })).toContain('ignores PORT in env files');
});

test('Next with Prisma serves each task from its own database', async () => {
  const box = await stackSandbox();
  const adapter = 'new PrismaPg({ connectionString: process.env.DATABASE_URL, allowExitOnIdle: true })';
  const importAdapter = "import { PrismaPg } from '@prisma/adapter-pg';";
  const repo = await installedRepo(box, {
    'package.json': {
      scripts: { dev: 'next dev', 'db:migrate': 'prisma migrate dev' },
      dependencies: { ...next, prisma: '6.19.0', '@prisma/client': '6.19.0', '@prisma/adapter-pg': '7.10.1' },
    },
    // With these settings Prisma runs on WebAssembly, and downloads no engine. Migrating so takes an adapter of 7.
    'prisma.config.mjs': `${importAdapter}\nexport default { experimental: { adapter: true }, engine: 'js', adapter: async () => ${adapter} };\n`,
    'prisma/schema.prisma': `generator client {
  provider = "prisma-client-js"
  output = "../generated"
  engineType = "client"
}
datasource db {
  provider = "postgresql"
  url = env("DATABASE_URL")
}
model items {
  name String @id
}
`,
    'prisma/migrations/20250101000000_items/migration.sql': 'create table items (name text primary key);\n',
    ...nextRoute(
      '(await db.items.findMany()).map(({ name }) => name).join()',
      `${importAdapter}\nimport { PrismaClient } from '../generated';\nconst db = new PrismaClient({ adapter: ${adapter} });`,
    ),
  });
  await expectTwoTasks(box, repo, 'next-prisma');
});

test("a turbo monorepo's servers get the task's ports, which strict mode would drop", async () => {
  const box = await stackSandbox();
  const repo = await installedRepo(box, {
    'package.json': {
      name: 'shop',
      packageManager: 'pnpm@12.31.0',
      scripts: { dev: 'turbo run dev' },
      devDependencies: { turbo: '2.11.18' },
    },
    'pnpm-workspace.yaml': { packages: ['apps/*', 'packages/*'] },
    'turbo.json': `{
  // Libraries are built first.
  "tasks": { "build": { "cache": false }, "dev": { "dependsOn": ["^build"], "persistent": true, "cache": false }, "port": { "cache": false }, },
}`,
    'packages/greeting/package.json': {
      name: 'greeting',
      main: 'dist/index.js',
      scripts: { build: 'mkdir -p dist && cp index.js dist' },
    },
    'packages/greeting/index.js': "module.exports = 'api on';\n",
    'apps/api/package.json': {
      name: 'api',
      scripts: { dev: 'node server.js', port: 'echo "port=$PORT."' },
      dependencies: { greeting: 'workspace:*' },
    },
    'apps/api/server.js': `const port = process.env.PORT || 4000;
require('node:http').createServer((_, response) => response.end(require('greeting') + ' ' + port)).listen(port, '127.0.0.1');
`,
    'apps/web/package.json': { name: 'web', scripts: { dev: 'next dev' }, dependencies: next },
    'apps/web/.env.example': 'API_URL=http://localhost:4000\n',
    ...nextRoute('await (await fetch(process.env.API_URL)).text()', '', 'apps/web'),
  });
  const tasks = [await startWith(box, repo, 'starter', '--template', 'turbo'), await startWith(box, repo, 'detected')];
  for (const task of tasks) await expectAnswer(task, `api on ${task.ports.api}`);

  const portSeen = async (...flags) =>
    (await box.isolate(repo, ['exec', 'detected', '--', 'pnpm', 'turbo', 'run', 'port', ...flags])).stdout;
  expect(await portSeen()).toContain(`port=${tasks[1].ports.web}.`);
  expect(await portSeen('--env-mode=strict')).toContain('port=.');
  expect(await findingsFor(box, repo, { run: 'pnpm dev', port: 'web' })).toContain('strict mode, which hides PORT');
});
