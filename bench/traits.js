// What real applications have, as parts that apps.js puts together. project.js says what each key means.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { databaseSizes, migrations, sqlRunner } from './schema.js';

const [react, typescript] = [{ react: '^19', 'react-dom': '^19' }, { typescript: '^5' }];
const twenty = (make) => Array.from({ length: 20 }, (_, number) => make(number));
const evaluate = async (run, code, cwd) => (await run('node', ['--input-type=module', '--eval', code], cwd)).stdout;

export const sqlMigrations = {
  manifests: { 'package.json': { scripts: { 'db:migrate': 'node db/migrate.js' }, dependencies: { pg: '^8' } } },
  files: { ...migrations('small'), ...sqlRunner },
  migrate: 'node db/migrate.js',
};

/** A Fastify server in TypeScript. tsx brings esbuild, which has an install script. */
export const fastify = (folder, greeting = "const greeting = 'Shop';") => ({
  manifests: {
    [join(folder, 'package.json')]: {
      type: 'module',
      scripts: { dev: 'tsx watch src/server.ts' },
      dependencies: { fastify: '^5', pg: '^8', zod: '^4' },
      devDependencies: { '@types/node': '^20', tsx: '^4', ...typescript },
    },
  },
  files: {
    [join(folder, 'src/server.ts')]: `import Fastify from 'fastify';
import pg from 'pg';
${greeting}
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const app = Fastify().get('/', async () => ({ greeting, items: (await pool.query('select from table_0')).rowCount }));
await app.listen({ port: Number(process.env.PORT ?? 4000) });
`,
  },
  checks: [
    async (run) => {
      const { stdout } = await run('node', ['--import=tsx', '--print', "require('fastify').name"], folder);
      assert.equal(stdout, 'fastify');
    },
  ],
});

const library = (name, dependencies, index) => ({
  manifests: {
    [`packages/${name}/package.json`]: {
      name,
      version: '1.0.0',
      type: 'module',
      exports: './dist/index.js',
      scripts: { build: 'tsc' },
      dependencies: { zod: '^4', ...dependencies },
      devDependencies: typescript,
    },
  },
  files: {
    [`packages/${name}/tsconfig.json`]: {
      compilerOptions: {
        rootDir: 'src',
        outDir: 'dist',
        module: 'nodenext',
        types: [],
        declaration: true,
        sourceMap: true,
        skipLibCheck: true,
      },
      include: ['src'],
    },
    ...Object.fromEntries(
      twenty((number) => [
        `packages/${name}/src/item-${number}.ts`,
        `import * as z from 'zod';\nexport const item${number} = z.object({ id: z.number(), name: z.string() });\n`,
      ]),
    ),
    [`packages/${name}/src/index.ts`]: [...twenty((number) => `export * from './item-${number}.js';`), index].join(
      '\n',
    ),
  },
});

/** A server that imports the build of a library, which imports the build of another. `build` builds both. */
export const monorepo = (build) => [
  fastify('apps/api', "import { greeting } from 'core';"),
  library('schemas', {}, "export const title = 'Shop';\n"),
  library('core', { schemas: 'workspace:*' }, "export { title as greeting } from 'schemas';\n"),
  {
    manifests: {
      'package.json': { workspaces: ['apps/*', 'packages/*'] },
      'apps/api/package.json': { name: 'api', dependencies: { core: 'workspace:*' } },
    },
    afterInstall: [build],
    checks: [
      async (run, { folder }) => {
        const code = "console.log((await import('core')).greeting, import.meta.resolve('core'))";
        assert.equal(await evaluate(run, code, 'apps/api'), `Shop file://${folder}/packages/core/dist/index.js`);
      },
    ],
  },
];

/** turbo over a `monorepo`, and a front end on Vite beside its server. */
export const turboAndVite = {
  manifests: {
    // turbo finds the packages by `packageManager`. pnpm is told not to change to that version.
    'package.json': {
      packageManager: 'pnpm@10.0.0',
      scripts: { dev: 'turbo run dev' },
      devDependencies: { turbo: '^2' },
    },
    'pnpm-workspace.yaml': { packages: ['apps/*', 'packages/*'], managePackageManagerVersions: false },
    'apps/web/package.json': {
      name: 'web',
      type: 'module',
      scripts: { dev: 'vite' },
      dependencies: { core: 'workspace:*', ...react },
      devDependencies: { vite: '^7' },
    },
  },
  files: {
    'turbo.json': {
      tasks: {
        build: { dependsOn: ['^build'], outputs: ['dist/**'] },
        dev: { dependsOn: ['^build'], persistent: true, cache: false },
      },
    },
    'apps/web/index.html': '<title>Shop</title><main></main><script type="module" src="/main.js"></script>\n',
    'apps/web/main.js': `import { greeting } from 'core';
import { createRoot } from 'react-dom/client';
createRoot(document.querySelector('main')).render(greeting);
`,
  },
  servers: {
    web: { folder: 'apps/web', run: 'pnpm run dev --port "$PORT"' },
    api: { folder: 'apps/api', run: 'pnpm run dev' },
  },
};

const importAdapter = "import { PrismaPg } from '@prisma/adapter-pg';";
const adapter = 'new PrismaPg({ connectionString: process.env.DATABASE_URL, allowExitOnIdle: true })';
const model = (_, index) => `model table_${index} {\n  id Int @id\n  name String\n  body String?\n}\n`;

/** With these settings Prisma runs on WebAssembly, and downloads no engine. */
export const nextAndPrisma = {
  manifests: {
    'package.json': {
      scripts: { dev: 'next dev' },
      dependencies: { next: '^16', ...react, '@prisma/adapter-pg': '^7', '@prisma/client': '6.19.0' },
      devDependencies: { prisma: '6.19.0' },
    },
  },
  files: {
    'prisma.config.mjs': `${importAdapter}
export default { experimental: { adapter: true }, engine: 'js', adapter: async () => ${adapter} };
`,
    'prisma/schema.prisma': `generator client {
  provider = "prisma-client-js"
  output = "../generated"
  engineType = "client"
}
datasource db {
  provider = "postgresql"
  url = env("DATABASE_URL")
}
${Array.from({ length: databaseSizes.small.tables }, model).join('')}`,
    ...migrations('small', (number) => `prisma/migrations/${number}_table/migration.sql`),
    'db.js': `${importAdapter}
import { PrismaClient } from './generated/index.js';
export const db = new PrismaClient({ adapter: ${adapter} });
`,
    'app/layout.js': 'export default ({ children }) => <html lang="en"><body>{children}</body></html>;\n',
    'app/page.js': `import { db } from '../db.js';
export const dynamic = 'force-dynamic';
export default async () => <h1>Shop of {await db.table_0.count()} items</h1>;
`,
  },
  afterInstall: ['pnpm exec prisma generate'],
  migrate: 'pnpm exec prisma migrate deploy',
  servers: { web: { folder: '.', run: 'pnpm run dev' } },
  checks: [
    async (run) => {
      const count = await evaluate(run, "console.log(await (await import('./db.js')).db.table_0.count())");
      assert.equal(Number(count), databaseSizes.small.rows);
    },
  ],
};

/** Yarn 2 and later run no `prepare`. */
export const husky = (script = 'prepare') => ({
  manifests: { 'package.json': { scripts: { [script]: 'husky' }, devDependencies: { husky: '^9' } } },
  files: { '.husky/pre-commit': 'echo "Checked in $PWD"\n' },
  checks: [
    async (run, { folder }) => {
      assert.equal((await run('git', ['hook', 'run', 'pre-commit'])).stderr, `Checked in ${folder}`);
    },
  ],
});

export const ownPostinstall = {
  manifests: { 'package.json': { scripts: { postinstall: 'node scripts/versions.cjs' } } },
  files: {
    'scripts/versions.cjs': `const fs = require('node:fs');
fs.mkdirSync('generated', { recursive: true });
fs.writeFileSync('generated/versions.json', JSON.stringify({ pg: require('pg/package.json').version }));
`,
  },
  checks: [(_, { folder }) => assert.match(readFileSync(join(folder, 'generated/versions.json'), 'utf8'), /"pg":"8\./)],
};

export const submodule = {
  submodule: Object.fromEntries(twenty((number) => [`${number}.css`, `.item-${number} { order: ${number}; }\n`])),
  checks: [
    async (run) => {
      assert.match((await run('git', ['submodule', 'status'])).stdout, /^ \w+ theme\b/);
      assert.match((await run('cat', ['theme/19.css'])).stdout, /order: 19/);
    },
  ],
};
