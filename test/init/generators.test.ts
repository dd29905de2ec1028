import { expect, test } from 'vitest';
import { app, detect, listener } from './support.js';

const schema = (generator) =>
  `generator client {\n  ${generator}\n}\ndatasource db {\n  provider = "postgresql"\n  url = env("DATABASE_URL")\n}\n`;
const usual = schema('provider = "prisma-client-js"');
const moved = schema('provider = "prisma-client"\n  output = "./client"');
const inputs = ['prisma/schema.prisma'];

test.each([
  ['npm', { 'package-lock.json': {} }, { inputs, outputs: ['node_modules/.prisma/client'] }],
  [
    'pnpm',
    { 'pnpm-lock.yaml': {} },
    { inputs, outputs: ['node_modules/.pnpm/@prisma+client*/node_modules/.prisma/client'] },
  ],
  [
    'a folder of schemas, with the client in it',
    { 'prisma/schema.prisma': moved, 'prisma/models/user.prisma': '', 'prisma.config.ts': '' },
    { inputs: ['prisma/**/*.prisma', '!prisma/client', 'prisma.config.ts'], outputs: ['prisma/client'] },
  ],
  ['a client that is committed', { 'prisma/schema.prisma': moved, 'prisma/client/index.ts': '' }, { inputs }],
  ['a generator that writes who knows where', { 'prisma/schema.prisma': schema('provider = "zod"') }, { inputs }],
])("Prisma's step, with %s", async (_, files, step) => {
  const { setup } = await detect({ 'package.json': {}, 'prisma/schema.prisma': usual, ...files });
  expect(setup).toEqual([{ run: 'prisma generate', ...step }]);
});

const server = { 'server.js': listener, 'api.yaml': '', 'schema.graphql': '' };
const graphql = { inputs: ['schema.graphql', 'src/**/*.{ts,tsx}', '!src/gql'], outputs: ['src/gql'] };

test.each([
  ['openapi-typescript api.yaml -o src/api.d.ts', {}, { inputs: ['api.yaml'], outputs: ['src/api.d.ts'] }],
  ['openapi-typescript api.yaml -o src/api.d.ts', { 'src/api.d.ts': '' }, undefined],
  ['openapi-typescript https://example.com/api.yaml -o src/api.d.ts', {}, undefined],
  ['openapi-ts -i api.yaml -o src/client', {}, { inputs: ['api.yaml'], outputs: ['src/client'] }],
  [
    'graphql-codegen',
    {
      'codegen.ts': `export default { schema: './schema.graphql', documents: ['src/**/*.{ts,tsx}'],
        generates: { './src/gql/': { preset: 'client' } } };`,
    },
    { ...graphql, inputs: ['codegen.ts', ...graphql.inputs] },
  ],
  [
    'graphql-codegen',
    {
      'codegen.yml':
        'schema: schema.graphql\ndocuments:\n  - src/**/*.{ts,tsx}\ngenerates:\n  src/gql/:\n    preset: client\n',
    },
    { ...graphql, inputs: ['codegen.yml', ...graphql.inputs] },
  ],
])('the step for `%s`, with %j', async (codegen, files, step) => {
  const { setup } = await detect({ ...app({ dev: 'node server.js', codegen }), ...server, ...files });
  expect(setup).toEqual(step && [{ run: 'npm run codegen', ...step }]);
});

test("a generator that turbo or a library's build runs gives that step its files, and has none of its own", async () => {
  const generate = 'openapi-typescript api.yaml -o src/api.ts';
  const { setup } = await detect({
    'package.json': { workspaces: ['*'] },
    'turbo.json': { tasks: { dev: { dependsOn: ['types', '^build'] } } },
    'web/package.json': {
      name: 'web',
      scripts: { dev: 'node server.js', types: generate },
      dependencies: { sdk: '*' },
    },
    'web/server.js': listener,
    'web/api.yaml': '',
    'sdk/package.json': { name: 'sdk', main: 'dist/index.js', scripts: { generate, build: 'npm run generate && tsc' } },
    'sdk/api.yaml': '',
    'sdk/src/index.ts': '',
  });
  expect(setup).toMatchObject([
    { inputs: ['web/api.yaml'], outputs: ['web/src/api.ts'] },
    {
      inputs: ['sdk/api.yaml', 'sdk/package.json', 'sdk/src/**', '!sdk/src/api.ts'],
      outputs: ['sdk/dist', 'sdk/src/api.ts'],
    },
  ]);
});
