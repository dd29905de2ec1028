import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { librarySandbox } from '../support/library.js';
import { exists, read, write } from '../support/sandbox.js';
import { pathWith } from '../support/tools.js';

const tarball = (name) => ({ [name]: `file:vendor/${name}.tgz` });
const manifest = (dependencies) => ({ name: 'shop', version: '1.0.0', private: true, dependencies });

/** A project that depends on tarballs of its own, so that real installs need no registry. */
async function project(tool, files = {}) {
  const box = librarySandbox({ PATH: await (tool === 'npm' ? pathWith() : pathWith(tool)) });
  const user = join(box.root, 'user');
  Object.assign(box.env, { HOME: user, XDG_DATA_HOME: join(user, 'data'), XDG_CACHE_HOME: join(user, 'cache') });
  delete box.env.PNPM_HOME;
  const shop = await box.repo({ 'package.json': manifest(tarball('greet')), 'vendor/README': '', ...files });
  for (const name of ['greet', 'extra']) {
    write(join(user, 'package'), {
      'package.json': { name, version: '1.0.0', bin: 'cli.js' },
      'index.js': `module.exports = '${name}';`,
      'cli.js': '#!/usr/bin/env node\nconsole.log(__dirname);',
    });
    await box.run(user, 'tar', ['czf', join(shop, 'vendor', `${name}.tgz`), 'package'], { reject: true });
  }
  const manager = (cwd, ...args) => box.run(cwd, tool.replace(/\d+$/, ''), args, { reject: true });
  await manager(shop, 'install');
  await box.commit(shop);
  await box.git(shop, 'push', '--quiet', 'origin', 'main');

  /** Where Node finds a package from a folder. */
  const resolve = async (cwd, name) => (await box.run(cwd, 'node', ['-p', `require.resolve('${name}')`])).stdout;
  return { box, shop, manager, resolve };
}

/** Every file's text and every link's target under a folder. */
function contents(folder) {
  const entries = fs.readdirSync(folder, { recursive: true, withFileTypes: true }).filter((e) => !e.isDirectory());
  const paths = entries.map((entry) => [join(entry.parentPath, entry.name), entry.isSymbolicLink()]);
  return Object.fromEntries(paths.map(([path, isLink]) => [path, isLink ? fs.realpathSync(path) : read(path)]));
}

describe.each(['pnpm10', 'pnpm12'])('%s', (tool) => {
  test('a task has an install of its own from the shared store, with its own workspace packages', async () => {
    const { box, shop, manager, resolve } = await project(tool, {
      'pnpm-workspace.yaml': { packages: ['packages/*'] },
      'package.json': manifest({ ...tarball('greet'), ui: 'workspace:*' }),
      'packages/ui/package.json': { name: 'ui', version: '1.0.0' },
      'packages/ui/index.js': '',
    });
    const before = contents(join(shop, 'node_modules'));
    const { path } = await box.json(shop, ['up', 'fix']);

    expect(await resolve(path, 'ui')).toBe(join(path, 'packages/ui/index.js'));
    expect((await box.isolate(path, ['exec', '--', 'pnpm', 'exec', 'greet'])).stdout).toContain(
      `${path}/node_modules/`,
    );
    expect(Object.values(contents(join(path, 'node_modules'))).filter((text) => text.includes(`${shop}/`))).toEqual([]);
    expect(storeOf(path)).toBe(storeOf(shop));
    expect(await box.git(path, 'status', '--porcelain')).toBe('');

    await manager(path, 'add', '--workspace-root', './vendor/extra.tgz');
    expect(await resolve(path, 'extra')).toContain(`${path}/`);
    expect(contents(join(shop, 'node_modules'))).toEqual(before);
  });

  test('a dependency that the branch removed does not resolve, and a changed lockfile is reported until `up`', async () => {
    const { box, shop, manager, resolve } = await project(tool);
    await box.git(shop, 'switch', '--quiet', '--create', 'lean');
    write(shop, { 'package.json': manifest(tarball('extra')) });
    await manager(shop, 'install', '--lockfile-only');
    await box.commit(shop);
    await box.git(shop, 'switch', '--quiet', 'main');

    const { path } = await box.json(shop, ['up', 'lean']);
    expect([await resolve(path, 'greet'), await resolve(path, 'extra')]).toEqual(['', expect.stringContaining(path)]);
    expect((await box.isolate(path, ['exec', '--', 'true'])).stderr).toBe('');

    await box.git(path, 'revert', '--no-edit', 'HEAD');
    const stale = await box.isolate(path, ['exec', '--', 'echo', 'ran']);
    expect(stale).toMatchObject({ exitCode: 0, stdout: 'ran', stderr: expect.stringMatching(/lock.*isolate up/s) });
    expect((await box.json(path, ['status'])).notices.join('\n')).toMatch(/lock/);

    await box.json(path, ['up']);
    expect([await resolve(path, 'greet'), await resolve(path, 'extra')]).toEqual([expect.stringContaining(path), '']);
    expect((await box.isolate(path, ['exec', '--', 'true'])).stderr).toBe('');
  });

  test('a task inside the main checkout installs for itself, though its branch has no workspace file', async () => {
    const { box, shop, resolve } = await project(tool, {
      'isolation.yaml': { worktree: { root: '.claude/worktrees' } },
    });
    await box.commit(shop, { 'pnpm-workspace.yaml': { packages: ['packages/*'] } });
    fs.rmSync(join(shop, 'node_modules'), { recursive: true });

    const { path } = await box.json(shop, ['up', 'fix']);
    expect(await resolve(path, 'greet')).toContain(`${path}/node_modules/`);
    expect(exists(shop, 'node_modules')).toBe(false);
  });

  test('`store` and `import` hold for the install and for later commands in the task', async () => {
    const dependencies = { store: '~/my store', import: 'copy' };
    const { box, shop, resolve } = await project(tool, { 'isolation.yaml': { dependencies } });
    const { path } = await box.json(shop, ['up', 'fix']);
    expect(storeOf(path)).toContain(join(box.env.HOME, 'my store'));

    const added = await box.isolate(path, ['exec', '--', 'pnpm', 'add', './vendor/extra.tgz']);
    expect(added.exitCode, added.stdout + added.stderr).toBe(0);
    for (const name of ['greet', 'extra']) expect(fs.statSync(await resolve(path, name)).nlink).toBe(1);

    write(path, { 'isolation.yaml': { dependencies: { store: '~/another' } } });
    await box.json(path, ['up']);
    expect(storeOf(path)).toContain(join(box.env.HOME, 'another'));
  });
});

const storeOf = (folder) => read(folder, 'node_modules/.modules.yaml').match(/storeDir"?: "?([^"\n]+)/)[1];

test.each(['npm', 'yarn', 'bun', 'pnpm10', 'pnpm12'])(
  '%s installs what the lockfile says, and no more',
  async (tool) => {
    const { box, shop, resolve } = await project(tool);
    const { path } = await box.json(shop, ['up', 'fix']);
    expect(await resolve(path, 'greet')).toContain(`${path}/node_modules/`);
    expect(await box.git(path, 'status', '--porcelain')).toBe('');

    fs.rmSync(join(path, 'node_modules'), { recursive: true });
    await box.json(shop, ['up', 'fix']);
    expect(await resolve(path, 'greet')).toContain(`${path}/node_modules/`);

    await box.commit(shop, { 'package.json': manifest({ ...tarball('greet'), ...tarball('extra') }) });
    const { error } = await box.json(shop, ['up', 'unlocked', '--base', 'head'], { status: 1 });
    expect(error.code).toBe('step_failed');
    expect(await box.git(`${shop}.worktrees/unlocked`, 'status', '--porcelain')).toBe('');
  },
);

test('`install` replaces the command and runs again only for a new lockfile, and `false` turns it off', async () => {
  const box = librarySandbox();
  const install = 'mkdir -p node_modules && echo ran >> log';
  const shop = await box.repo({ 'pnpm-lock.yaml': 'one', 'isolation.yaml': { dependencies: { install } } });
  const { path } = await box.json(shop, ['up', 'fix']);
  await box.json(path, ['up']);
  expect(read(path, 'log')).toBe('ran\n');
  write(path, { 'pnpm-lock.yaml': 'two' });
  await box.json(path, ['up']);
  expect(read(path, 'log')).toBe('ran\nran\n');

  write(shop, { 'isolation.yaml': { dependencies: false } });
  expect(exists((await box.json(shop, ['up', 'bare'])).path, 'node_modules')).toBe(false);
});

test('an install gets the setting that stops the questions of pnpm only where pnpm runs', async () => {
  const box = librarySandbox();
  const record = 'env > seen';
  const isSet = async (name, files) => {
    const repo = await box.repo(files, { name, origin: false });
    return read((await box.json(repo, ['up', 'fix'])).path, 'seen').includes('npm_config_confirm_modules_purge=false');
  };
  const npm = { ...manifest({}), workspaces: [], scripts: { postinstall: record } };
  const own = (install) => ({ 'isolation.yaml': { dependencies: { install } } });
  expect(await isSet('npm', { 'package.json': npm })).toBe(false);
  expect(await isSet('named', own(`${record} # pnpm`))).toBe(true);
  expect(await isSet('script', { ...own(record), 'package.json': manifest({}), 'pnpm-lock.yaml': '' })).toBe(true);
});

test('a package manager that is missing is named', async () => {
  const box = librarySandbox();
  const shop = await box.repo({ 'package.json': manifest({}), 'bun.lock': '{}' });
  const PATH = box.env.PATH.split(':').filter((folder) => !exists(folder, 'bun'));
  const { error } = await box.json(shop, ['up', 'fix'], { status: 1, env: { PATH: PATH.join(':') } });
  expect(error.message).toContain('bun');
  expect(error.hint).toMatch(/install/i);
});

test("the main checkout's commands and modules do not follow into a task when a package script calls `isolate`", async () => {
  const box = librarySandbox();
  const shop = await box.repo();
  write(shop, { 'node_modules/.bin/only-in-main': '#!/bin/sh\n', 'node_modules/only-in-main/index.js': '' });
  fs.chmodSync(join(shop, 'node_modules/.bin/only-in-main'), 0o755);
  const env = { PATH: `${shop}/node_modules/.bin:${box.env.PATH}`, NODE_PATH: `${shop}/node_modules` };
  await box.json(shop, ['up', 'fix'], { env });

  const exec = (...args) => box.isolate(shop, ['exec', 'fix', '--', ...args], { env });
  expect((await exec('sh', '-c', 'only-in-main')).exitCode).toBe(127);
  expect((await exec('node', '-e', 'require("only-in-main")')).stderr).toContain('Cannot find module');
});
