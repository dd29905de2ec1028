import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { about } from '../support/repository.js';
import { forRegistry, read, sandbox, write } from '../support/sandbox.js';
import { pathWith } from '../support/tools.js';

async function app(manager, profile = {}, variables = {}) {
  const box = sandbox({ ...forRegistry, PATH: await pathWith('pnpm10'), npm_config_audit: 'false', ...variables });
  box.env.npm_config_store_dir = join(box.root, 'store');
  const main = await box.repo({
    'package.json': { name: 'shop', dependencies: { ms: '2.1.3', semver: '7.6.3' } },
    'isolation.yaml': profile,
    'fixtures/node_modules/old.js': '',
  });
  const inTask = (name, ...args) => box.run(join(`${main}.worktrees`, name), manager, args, { reject: true });
  await box.run(main, manager, ['install', '--prefer-offline'], { reject: true });
  await box.git(main, 'add', '--force', 'fixtures');
  await box.commit(main);
  await box.git(main, 'push', '--quiet', 'origin', 'main');
  return { ...box, ...about(box, main), inTask };
}

/** The last names of the files that the newest save holds. */
const savedNames = async (box) => (await box.saved())[0]?.ignoredFiles.map((path) => path.split('/').at(-1)).sort();

test.each(['npm', 'pnpm'])('work among the packages of %s comes back on top of the new install', async (manager) => {
  const box = await app(manager);
  const { path } = await box.up('fix');
  const edited = fs.realpathSync(join(path, 'node_modules/ms/index.js'));
  const [text, { mtime }] = [read(edited).replace('Helpers', 'HELPERS'), fs.statSync(edited)];
  fs.rmSync(edited);
  fs.writeFileSync(edited, text);
  fs.utimesSync(edited, mtime, mtime);
  await box.inTask('fix', 'add', '--prefer-offline', 'picocolors@1.1.1');
  await box.commit(path);
  const mine = {
    'node_modules/picocolors/types.d.ts': 'mine',
    'node_modules/own/index.js': 'mine',
    'fixtures/node_modules/new.js': 'mine',
  };
  for (const file of Object.keys(mine)) fs.rmSync(join(path, file), { force: true });
  write(path, { ...mine, 'node_modules/.vite/deps/ms.js': '', 'node_modules/.cache/babel/a': '' });
  await box.git(path, 'clone', '--quiet', box.main, 'node_modules/fork');
  const commit = await box.commit(join(path, 'node_modules/fork'), { 'fix.js': '' });

  await box.down('fix');
  const [{ ignoredFiles }] = await box.saved();
  expect(ignoredFiles.filter((file) => /semver|\.vite|\.cache|\.bin/.test(file))).toEqual([]);
  await box.recover('fix');
  expect(read(edited)).toBe(text);
  for (const file of Object.keys(mine)) expect(read(path, file)).toBe('mine');
  expect(await box.head(join(path, 'node_modules/fork'))).toBe(commit);
  expect(read(path, 'node_modules/picocolors/package.json')).toContain('1.1.1');
  expect(read(box.main, 'node_modules/ms/index.js')).not.toBe(text);

  await box.down('fix');
  await box.recover('fix');
  expect(read(edited)).toBe(text);
});

test('an edit that a new install by up wipes is saved, and so is a stub that bears the name of a package', async () => {
  const box = await app('npm');
  const { path } = await box.up('fix');
  fs.appendFileSync(join(path, 'node_modules/ms/index.js'), '// mine');
  await box.inTask('fix', 'add', '--package-lock-only', '--prefer-offline', 'picocolors@1.1.1');
  await box.commit(path);
  expect((await box.up('fix')).notices.join()).toContain('node_modules/ms/index.js changed');
  const [earlier] = await box.saved();
  expect(earlier.ignoredFiles).toEqual(['node_modules/ms/index.js']);

  write(path, { 'node_modules/@types/ms/index.d.ts': 'mine' });
  // An install that leaves strangers alone, as pnpm's does, still writes its record.
  fs.appendFileSync(join(path, 'node_modules/.package-lock.json'), '\n');
  await box.down('fix');
  expect(await savedNames(box)).toEqual(['index.d.ts']);
  await box.recover(earlier.id);
  expect(read(path, 'node_modules/ms/index.js')).toContain('// mine');
});

test('an install from a spare, linked to a store that others use, leaves no save, and a pnpm patch does', async () => {
  const box = await app('pnpm', { spares: 1, dependencies: { import: 'auto' } }, { ISOLATE_SPARES: '1' });
  await box.json(box.main, ['warm']);
  await box.up('untouched');
  const { path } = await box.up('patching');
  await box.down('untouched');
  expect(await box.saved()).toEqual([]);

  await box.inTask('patching', 'patch', 'ms@2.1.3');
  const draft = join(path, 'node_modules/.pnpm_patches/ms@2.1.3');
  fs.appendFileSync(join(draft, 'index.js'), '// my fix\n');
  await box.down('patching');
  await box.recover('patching');
  await box.inTask('patching', 'patch-commit', draft);
  expect(read(path, 'patches/ms@2.1.3.patch')).toMatch(/^\+\/\/ my fix$/m);
});

test.each(['npm', 'pnpm'])(
  'a task with no record of its install by %s keeps an edit, and not its packages',
  async (manager) => {
    const box = await app(manager, { dependencies: { import: 'auto' } });
    const { path } = await box.up('fix');
    const [repo] = fs.readdirSync(join(box.home, 'repos'));
    const record = `repos/${repo}/tasks/fix.json`;
    write(box.home, { [record]: { ...JSON.parse(read(box.home, record)), runs: undefined } });
    fs.appendFileSync(join(path, 'node_modules/ms/readme.md'), 'mine');

    await box.down('fix');
    const names = await savedNames(box);
    expect(names).toContain('readme.md');
    // A busy machine can hold an installer up for so long that a few files look like edits.
    expect(names.length).toBeLessThan(25);
  },
);

test.each([true, false])('an edit is saved from packages that were copied and put back (main: %s)', async (inMain) => {
  const box = await app('npm');
  if (!inMain) fs.rmSync(join(box.main, 'node_modules'), { recursive: true });
  const { path } = await box.up('fix');
  fs.appendFileSync(join(path, 'node_modules/ms/index.js'), '// mine');
  await box.run(path, 'sh', ['-ec', 'cp -r node_modules copy; rm -r node_modules; mv copy node_modules']);
  await box.inTask('fix', 'install', '--prefer-offline');

  await box.down('fix');
  expect(await savedNames(box)).toContain('index.js');
  if (inMain) expect(await savedNames(box)).toEqual(['index.js']);
});
