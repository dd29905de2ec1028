import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { findProgram } from '../../scripts/programs.js';
import { quiet } from '../support/background.js';
import { postgresBin } from '../support/postgres.js';
import { addSubmodule, contentsOf, writeScript } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';
import { needsConda, packedProject, tarball } from '../up/packages.js';
import { project, upWithSteps } from './support.js';

/** All that can be seen of a task, with what must differ between two tasks spelt the same. */
async function portrait(box, task) {
  const url = task.databases.main?.url;
  const login = url ? [new URL(url).username, new URL(url).password] : [];
  const own = [task.path, ...login, String(task.ports.web), task.name];
  const git = (...args) => box.git(task.path, ...args);
  const hooks = await git('rev-parse', '--git-path', 'hooks');
  const dump = url && (await box.run(task.path, join(postgresBin(), 'pg_dump'), ['--create', url], { reject: true }));
  // Yarn keeps hashes of the path there, by which its next install knows what to build again.
  const files = contentsOf(task.path, '', /install-state\.gz$/);
  // pnpm's own record has the same facts in another order, and lists no ignored builds either as nothing or as none.
  const record =
    exists(task.path, 'node_modules/.modules.yaml') && parse(read(task.path, 'node_modules/.modules.yaml'));
  const seen = {
    files: { ...files, 'node_modules/.modules.yaml': { ignoredBuilds: [], ...record, prunedAt: '' } },
    status: await git('status', '--porcelain=v2', '--branch', '--ignored'),
    index: await git('ls-files', '--stage', '-v'),
    reflog: await git('reflog', '--format=%H %gs'),
    hooks: fs.readdirSync(fs.realpathSync(hooks.startsWith('/') ? hooks : join(task.path, hooks))),
    database: dump?.stdout.replace(/^(\\(un)?restrict|COMMENT ON DATABASE) .*$/gm, ''),
  };
  const text = own.reduce((rest, word) => rest.replaceAll(word, '<own>'), JSON.stringify(seen));
  // Package managers note when they ran.
  return JSON.parse(text.replace(/(lastValidatedTimestamp|\w+Ns|[mM]time\w*)\\?"?: ?(\\"[^\\]*\\"|[^\\,}]*)/g, '$1'));
}

async function expectEqual({ box, up }, steps) {
  const scratch = await up('task-a', { ISOLATE_SPARES: '0' });
  expect(scratch.steps).toEqual(expect.arrayContaining(['install', 'database main']));
  const spared = await up('task-b');
  expect(spared.steps).toEqual(steps);
  expect(fs.statSync(join(spared.path, 'node_modules/greet/cli.js')).nlink).toBe(1);
  expect(await portrait(box, spared)).toEqual(await portrait(box, scratch));
  expect(JSON.stringify(contentsOf(spared.path))).not.toMatch(/spare-|\/shop\//);
  expect((await box.isolate(spared.path, ['exec', '--', 'greet'])).stdout).toContain(`${spared.path}/node_modules/`);
  return spared;
}

describe.each(['pnpm10', 'pnpm12'])('%s', (tool) => {
  test('a workspace from a spare that is behind the base equals one built from nothing', async () => {
    const shop = await project(tool, {
      manifest: { dependencies: { greet: 'file:vendor/greet.tgz', ui: 'workspace:*' } },
      files: {
        'pnpm-workspace.yaml': { packages: ['packages/*'], dangerouslyAllowAllBuilds: true, sideEffectsCache: false },
        'packages/ui/package.json': {
          name: 'ui',
          version: '1.0.0',
          dependencies: { extra: 'file:../../vendor/extra.tgz' },
        },
      },
    });
    await shop.warm();
    fs.rmSync(join(shop.main, 'old.txt'));
    await shop.publish({ 'README.md': 'Newer\n', 'packages/ui/new.js': '' });

    const { path } = await expectEqual(shop, ['checkout']);
    expect(fs.realpathSync(join(path, 'node_modules/ui'))).toBe(join(path, 'packages/ui'));
    // pnpm itself takes the install for its own.
    const before = contentsOf(join(shop.main, 'node_modules'));
    await shop.box.run(path, 'pnpm', ['add', '--workspace-root', './vendor/extra.tgz'], { reject: true });
    expect(contentsOf(join(shop.main, 'node_modules'))).toEqual(before);
    expect(shop.runs()).toHaveLength(1);
  });
});

const generate = `mkdir -p dist .hooks
{ cat schema.txt; pwd; grep API_KEY .env; } > dist/client.txt
echo 'exit 0' > .hooks/pre-commit
git config core.hooksPath .hooks
`;
const yarn4 = (nodeLinker) => ({ '.yarnrc.yml': `nodeLinker: ${nodeLinker}\nenableScripts: true\n` });
const workspace = (settings) => ({ 'pnpm-workspace.yaml': { packages: ['ui'], ...settings } });
const verifying = workspace({ dangerouslyAllowAllBuilds: true, verifyDepsBeforeRun: 'error' });
const managers = [
  ['npm', 'npm', {}],
  ['pnpm 9', 'pnpm9', workspace()],
  ['pnpm 10', 'pnpm10', workspace({ ...verifying['pnpm-workspace.yaml'], packageImportMethod: 'hardlink' })],
  ['pnpm 11', 'pnpm11', verifying],
  ['pnpm 12', 'pnpm12', verifying],
  ['Yarn 1', 'yarn1', {}],
  ["Yarn 4 with Plug'n'Play", 'yarn4', yarn4('pnp')],
  ['Yarn 4 with node_modules', 'yarn4', yarn4('node-modules')],
  ['bun', 'bun', {}],
].filter(([, tool]) => !needsConda(tool) || process.env.CI || findProgram('micromamba'));

test.each(managers)(
  '%s: a spare holds a workspace with its own scripts, as a task makes it',
  async (_, tool, files) => {
    const { box, main, manager } = await packedProject(
      tool,
      {
        '.gitignore': 'node_modules\n.env*\n.yarn\n.pnp.*\ndist\n.hooks\n.npmrc\n',
        'package.json': {
          ...{ private: true, workspaces: ['ui'], dependencies: tarball('greet') },
          scripts: { postinstall: 'sh generate.sh', hello: 'greet you' },
        },
        'ui/package.json': { name: 'ui', version: '1.0.0' },
        'isolation.yaml': { worktree: { base: 'head' } },
        'generate.sh': generate,
        'schema.txt': 'first\n',
        'src/app.js': '',
        ...files,
      },
      [],
      { postinstall: 'pwd > built-in' },
    );
    box.env.YARN_ENABLE_IMMUTABLE_INSTALLS = 'false';
    write(main, { '.env': 'API_KEY=key\n', '.npmrc': 'fund=false\n', 'ui/.npmrc': 'fund=false\n' });
    await manager(main, 'install');
    await box.commit(main);
    await box.git(main, 'config', '--unset', 'core.hooksPath');
    const spares = { ISOLATE_SPARES: '1' };
    expect((await box.json(main, ['warm'], { env: spares })).notices).toEqual([]);
    expect(read(main, '.git/config')).not.toContain('hooksPath');
    await box.commit(main, { 'src/app.js': 'newer', 'src/new.js': '' });

    const spared = await upWithSteps(box, main, 'task-b', spares);
    await box.json(main, ['shutdown']);
    expect([spared.steps, spared.notices]).toEqual([['checkout'], []]);
    expect(await box.git(main, 'config', 'core.hooksPath')).toBe('.hooks');
    const seen = await portrait(box, spared);
    expect(seen).toEqual(await portrait(box, await upWithSteps(box, main, 'task-a')));
    expect(read(spared.path, 'dist/client.txt')).toBe(`first\n${spared.path}\nAPI_KEY=key\n`);

    const madeAt = () => fs.statSync(join(spared.path, 'dist/client.txt')).mtimeMs;
    const before = madeAt();
    const { stdout } = await box.isolate(spared.path, ['exec', '--', tool.replace(/\d+$/, ''), 'run', 'hello']);
    expect([stdout, madeAt()]).toEqual([expect.stringMatching(/^greet you$/m), before]);
    await box.json(main, ['down', 'task-b']);
    expect((await box.json(main, ['recover'])).saved).toEqual([]);
  },
);

test('submodules come with the spare, and one that has moved costs only the installs that read it', async () => {
  const { box, main, up, warm, publish } = await project('pnpm12', {
    manifest: { scripts: { postinstall: 'cat read/lib.txt > node_modules/copy.txt || true' } },
    profile: { databases: {} },
  });
  await addSubmodule(box, main, 'read');
  await box.git(main, 'submodule', 'add', '--quiet', join(box.root, 'library'), 'vendor/unread');
  await box.git(join(main, 'read'), 'submodule', 'add', '--quiet', join(box.root, 'library'), 'inner');
  await box.commit(join(main, 'read'));
  await box.git(join(main, 'read'), 'push', '--quiet', 'origin', 'HEAD:refs/heads/nested');
  await publish();
  async function upAfter(name, submodule) {
    await quiet(box).then(warm);
    await box.commit(join(main, submodule), { 'lib.txt': name });
    await publish();
    const { path, steps } = await up(name);
    return [steps.join(), read(path, 'node_modules/copy.txt'), read(path, submodule, 'lib.txt')];
  }

  await warm();
  const [spared, scratch] = [await up('task-b'), await up('task-a', { ISOLATE_SPARES: '0' })];
  expect(spared.steps).toEqual(['checkout']);
  expect(await portrait(box, spared)).toEqual(await portrait(box, scratch));
  const places = ({ path }) =>
    box.git(path, 'submodule', '--quiet', 'foreach', '--recursive', 'git rev-parse HEAD --show-toplevel --git-dir');
  const own = async (task) => (await places(task)).replace(/task-\w(-\w{12})?/g, '<own>');
  expect(await own(spared)).toBe(await own(scratch));
  await box.json(main, ['down', 'task-b']);
  expect((await box.json(main, ['recover'])).saved).toEqual([]);

  expect(await upAfter('one', 'vendor/unread')).toEqual(['checkout,submodule vendor/unread', 'library\n', 'one']);
  expect(await upAfter('two', 'read')).toEqual([expect.stringMatching(/,install$/), 'two', 'two']);
});

test('of several installs a spare holds those that it can, and a task redoes only the one that differs', async () => {
  const manifest = (name) => ({ name, dependencies: tarball('greet', '..') });
  const dependencies = [{ cwd: 'web' }, { cwd: 'tools', install: 'touch log' }, { cwd: 'api' }];
  const { box, main, manager } = await packedProject('pnpm12', {
    'isolation.yaml': { worktree: { base: 'head' }, dependencies },
    'web/package.json': manifest('web'),
    'api/package.json': manifest('api'),
    'tools/README': '',
  });
  for (const folder of ['web', 'api']) await manager(join(main, folder), 'install');
  await box.commit(main);
  box.env.ISOLATE_SPARES = '1';
  const reason = expect.stringMatching(/^Not prepared ahead of time: install 2, because `touch log` may do more/);
  expect((await box.json(main, ['warm'])).notices).toEqual([reason]);
  expect((await box.json(main, ['list'])).notices).toEqual([reason]);
  write(main, { 'api/package.json': { name: 'api', dependencies: tarball('extra', '..') } });
  await manager(join(main, 'api'), 'install');
  await box.commit(main);

  const spared = await upWithSteps(box, main, 'task-b');
  expect(spared.steps).toEqual(['checkout', 'install 2', 'install 3']);
  expect(spared.notices).toEqual([reason, expect.stringContaining('because api/package.json differs')]);
  const scratch = await upWithSteps(box, main, 'task-a', { ISOLATE_SPARES: '0' });
  const packages = ({ path }) => Object.keys(contentsOf(path)).sort();
  expect(packages(spared)).toEqual(packages(scratch));
});

test('a changed lockfile, profile, migration or Node never gives a stale task', async () => {
  const { box, main, up, warm, manager, publish } = await project('pnpm12');
  const rewarm = () => quiet(box).then(warm);
  const tables = async ({ path }) =>
    (
      await box.isolate(path, [
        'exec',
        '--',
        'psql',
        '-Atc',
        "select tablename from pg_tables where schemaname = 'public'",
      ])
    ).stdout;

  await warm();
  await manager('add', './vendor/extra.tgz');
  await publish();
  expect(exists((await up('lockfile')).path, 'node_modules/extra')).toBe(true);

  await rewarm();
  await publish({ 'migrations/001.sql': 'create table renamed (name text);' });
  const migrated = await up('migration');
  expect(migrated.steps).not.toContain('install');
  expect(await tables(migrated)).toBe('renamed');

  await rewarm();
  const plain = read(main, 'isolation.yaml');
  write(main, { 'isolation.yaml': `${plain}dependencies: { import: auto }\n` });
  expect((await up('profile')).steps).toContain('install');

  await rewarm();
  expect((await up('same')).steps).toEqual(['checkout']);
  await rewarm();
  writeScript(join(box.root, 'other-node/node'), `exec '${process.execPath}' "$@"`);
  expect((await up('node', { PATH: `${box.root}/other-node:${box.env.PATH}` })).steps).toContain('install');
});

test('a folder of the project that the install copies is never behind the task’s own', async () => {
  const { up, warm, publish } = await project('pnpm10', {
    manifest: { dependencies: { util: 'file:./libs/util' } },
    files: { 'libs/util/package.json': { name: 'util', version: '1.0.0' }, 'libs/util/index.js': 'old' },
    profile: { databases: {} },
  });
  await warm();
  await publish({ 'libs/util/index.js': 'new' });
  expect(read((await up('fix')).path, 'node_modules/util/index.js')).toBe('new');
});

test('a spare is not used for another value of a variable that a script names, or another included file', async () => {
  const { box, main, up, warm } = await project('pnpm12', {
    manifest: { scripts: { postinstall: 'test -z "$BROKEN" && touch generated' } },
    files: { '.gitignore': 'node_modules\n.env*\ngenerated\n.npmrc\n', '.worktreeinclude': '.npmrc\n' },
    profile: { databases: {} },
  });
  const built = ({ path }) => [exists(path, 'generated'), exists(path, 'node_modules/greet/built-in')];

  await warm();
  const { error } = await box.json(main, ['up', 'resumed'], { status: 1, env: { BROKEN: '1' } });
  expect(error.message).toMatch(/^install /);
  expect(built(await up('resumed'))).toEqual([true, true]);

  await warm();
  write(main, { '.npmrc': 'fund=false\n' });
  expect(built(await up('included'))).toEqual([true, true]);
  await quiet(box);
  expect(built(await up('included-again'))).toEqual([true, true]);
});

test('a dependency’s script sees the profile’s constants, and a change to a workspace’s command reaches its shim', async () => {
  const { box, up, warm, publish } = await project('pnpm12', {
    manifest: { dependencies: { greet: 'file:vendor/greet.tgz', tool: 'workspace:*' } },
    files: {
      'pnpm-workspace.yaml': { packages: ['tool'], dangerouslyAllowAllBuilds: true, sideEffectsCache: false },
      'tool/package.json': { name: 'tool', version: '1.0.0', bin: './run' },
      'tool/run': '#!/usr/bin/env node\nconsole.log("node")',
    },
    profile: { databases: {}, env: { MIRROR: 'https://mirror.invalid' } },
  });
  await warm();
  const first = await up('first');
  expect([first.steps, read(first.path, 'node_modules/greet/mirror')]).toEqual([
    ['checkout'],
    'https://mirror.invalid\n',
  ]);
  fs.rmSync(join(first.path, 'node_modules/.pnpm'), { recursive: true });
  expect((await up('first')).steps).toEqual(['install']);

  await warm();
  await publish({ 'tool/run': '#!/bin/sh\necho shell' });
  expect((await box.isolate((await up('second')).path, ['exec', '--', 'tool'])).stdout).toBe('shell');
});
