import { join } from 'node:path';
import { expect, test } from 'vitest';
import { libraryShop } from '../support/library.js';
import { about, addSubmodule } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

test.each([['--depth=2'], ['--single-branch']])("a clone made with %s gets origin's branch or base", async (flag) => {
  const box = await libraryShop();
  const origin = `${box.main}-origin.git`;
  await box.commit(box.main);
  await box.commit(box.main);
  await box.git(box.main, 'push', '--quiet', 'origin', 'main', 'main:empty');
  const theirs = await box.commit(box.main, { 'theirs.txt': '' });
  await box.git(box.main, 'push', '--quiet', 'origin', 'main:feat/theirs', 'main:release');
  await box.git(box.root, 'clone', '--quiet', flag, `file://${origin}`, 'narrow');
  const clone = about(box, join(box.root, 'narrow'));
  const state = () => Promise.all([read(clone.main, '.git/config'), box.git(clone.main, 'rev-list', 'main')]);
  const before = await state();

  const { path } = await clone.up('feat/theirs');
  expect(await box.head(path)).toBe(theirs);
  const mine = await box.commit(path, { 'mine.txt': '' });
  await box.git(path, 'push', '--quiet');
  await box.git(path, 'pull', '--quiet', '--ff-only');
  expect(await box.git(origin, 'rev-parse', 'feat/theirs')).toBe(mine);
  expect(await box.head((await clone.up('hotfix', '--base', 'origin/release')).path)).toBe(theirs);
  expect((await clone.up('empty')).base).toBe('origin/empty');
  expect((await clone.up('new')).base).toBe('origin/main');

  await clone.down('--all');
  await box.git(clone.main, 'branch', '-D', 'feat/theirs');
  expect(await state()).toEqual(before);
  await box.git(origin, 'branch', '-D', 'empty');
  expect((await clone.up('empty')).base).toBe('origin/main');
  await box.git(clone.main, 'remote', 'set-url', 'origin', join(box.root, 'gone'));
  expect((await clone.up('offline')).notices).toEqual([expect.stringContaining('origin could not be asked')]);
});

test('an unlocked git-crypt key decrypts a task, from a spare and after recover too, and is never copied', async () => {
  const box = await libraryShop({}, { origin: false });
  const withSpares = { env: { ISOLATE_SPARES: '' } };
  const crypt = (cwd, ...args) => box.run(cwd, 'git-crypt', args, { reject: true });
  await crypt(box.main, 'init');
  await crypt(box.main, 'init', '--key-name', 'ops');
  await box.commit(box.main, {
    '.gitattributes': 'secret.txt filter=git-crypt diff=git-crypt\nops.txt filter=git-crypt-ops\n',
    'secret.txt': 'plain\n',
    'ops.txt': 'named\n',
  });
  const cold = await box.up('cold');
  expect((await box.json(box.main, ['warm'], withSpares)).spares.checkouts).toBe(1);
  await box.commit(box.main, { 'ops.txt': 'newer\n' });
  const warm = await box.json(box.main, ['up', 'warm'], withSpares);
  const secrets = ({ path }) => read(path, 'secret.txt') + read(path, 'ops.txt');
  expect([secrets(cold), secrets(warm)]).toEqual(['plain\nnamed\n', 'plain\nnewer\n']);
  await box.commit(warm.path, { 'secret.txt': 'changed\n' });
  expect(await box.git(warm.path, 'cat-file', 'blob', 'HEAD:secret.txt')).toContain('GITCRYPT');

  write(cold.path, { 'secret.txt': 'edited\n' });
  await box.down('cold', '--force');
  const keys = await box.run(box.root, 'find', ['.', '-type', 'f', '-path', '*/git-crypt/keys/*']);
  expect(keys.stdout.split('\n').sort()).toEqual(['default', 'ops'].map((key) => `./shop/.git/git-crypt/keys/${key}`));
  expect(await box.status((await box.recover('cold')).path)).toBe(' M secret.txt');
  await crypt(warm.path, 'lock', '--key-name', 'ops');
  expect(exists(box.main, '.git/git-crypt/keys/ops')).toBe(true);
});

test("a submodule's unpushed commit comes from the main checkout, another task or a saved task", async () => {
  const box = await libraryShop();
  await addSubmodule(box, box.main);
  const [lib, inner] = ['vendor/lib', 'vendor/lib/inner'];
  const nested = await box.repo({ 'lib.txt': 'inner\n' }, { name: 'nested', origin: false });
  await box.git(join(box.main, lib), 'submodule', 'add', '--quiet', nested, 'inner');
  const change = async (checkout, text) => {
    await box.commit(join(checkout, inner), { 'lib.txt': text });
    await box.commit(join(checkout, lib), { 'lib.txt': text });
    await box.commit(checkout);
  };
  const expectText = async ({ path }, text) => {
    expect([read(path, lib, 'lib.txt'), read(path, inner, 'lib.txt'), await box.status(path)]).toEqual([
      text,
      text,
      '',
    ]);
  };

  await change(box.main, 'main');
  const first = await box.up('first', '--base', 'head');
  await expectText(first, 'main');
  await change(first.path, 'live');
  await expectText(await box.up('second', '--base', 'first'), 'live');

  // The commit that the branch names is no longer the submodule's HEAD, so only the save has it.
  await change(first.path, 'saved');
  await box.git(join(first.path, lib), 'branch', 'aside');
  await box.git(join(first.path, lib), 'switch', '--quiet', '--detach', 'HEAD~');
  await box.down('first', '--force');
  await expectText(await box.up('first'), 'saved');
});

test("up fails while a submodule's commit is nowhere, and finishes once it has been pushed", async () => {
  const box = await libraryShop();
  await addSubmodule(box, box.main);
  const elsewhere = join(box.root, 'elsewhere');
  await box.git(box.root, 'clone', '--quiet', 'library', elsewhere);
  const commit = await box.commit(elsewhere, { 'lib.txt': 'late' });
  await box.git(box.main, 'update-index', '--cacheinfo', `160000,${commit},vendor/lib`);
  await box.git(box.main, 'commit', '--quiet', '--message', 'Move the library');

  expect((await box.fails(1, 'up', 'fix', '--base', 'head')).message).toContain(commit);
  await box.git(elsewhere, 'push', '--quiet', 'origin', 'main:late');
  expect(read((await box.up('fix')).path, 'vendor/lib/lib.txt')).toBe('late');
});
