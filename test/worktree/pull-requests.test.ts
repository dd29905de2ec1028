import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { libraryShop } from '../support/library.js';
import { addSubmodule, contentsOf, writeScript } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';
import { atTerminal, shown } from '../support/terminal.js';

/** A repository with a secret, and a fork in which every script that could run only writes its name to a log. */
async function withFork() {
  const box = await libraryShop({ 'package.json': { name: 'shop' } });
  const fork = join(box.root, 'fork');
  await box.git(box.root, 'clone', '--quiet', `${box.main}-origin.git`, fork);
  write(box.main, { '.env': 'SECRET=hush\n', '.env.local': 'PORT=3000\n' });
  const log = (name) => `echo ${name} >> '${box.root}/ran'`;
  const push = async (files, ref = 'refs/pull/7/head') => {
    const commit = await box.commit(fork, files);
    await box.git(fork, 'push', '--quiet', '--force', 'origin', `HEAD:${ref}`);
    return commit;
  };
  const ran = () => (exists(box.root, 'ran') ? [...new Set(read(box.root, 'ran').trim().split('\n'))] : []);
  return { ...box, fork, log, push, ran };
}

test("a fork's pull request runs nothing and gets no secret until it is trusted", async () => {
  const box = await withFork();
  const { fork, log } = box;
  for (const hook of ['post-checkout', 'post-index-change', 'reference-transaction', 'pre-commit']) {
    writeScript(join(fork, '.githooks', hook), log(hook));
  }
  writeScript(join(fork, 'filter.sh'), `${log('filter')}; tr "$1" "$2"`);
  fs.symlinkSync(join(box.main, '.env.local'), join(fork, '.env.local'));
  await box.git(fork, 'add', '--force', '.env.local');
  const head = await box.push({
    'package.json': { name: 'shop', scripts: { postinstall: log('postinstall') } },
    'package-lock.json': { name: 'shop', lockfileVersion: 3, packages: { '': { name: 'shop' } } },
    'isolation.yaml': { setup: [log('setup')], teardown: [log('teardown')], env: { TOKEN: '${hostEnv.TOKEN}' } },
    '.gitattributes': '*.shout filter=shout\n',
    'word.shout': 'quiet\n',
  });
  await box.git(box.main, 'config', 'core.hooksPath', '.githooks');
  await box.git(box.main, 'config', 'filter.shout.smudge', './filter.sh a-z A-Z');
  await box.git(box.main, 'config', 'filter.shout.clean', './filter.sh A-Z a-z');
  box.env.TOKEN = 'hush';
  const config = read(box.main, '.git/config');

  const task = await box.up('#7', '--start');
  expect(task).toMatchObject({ name: 'pr-7', branch: 'pr-7', state: 'untrusted', databases: {} });
  expect(await box.head(task.path)).toBe(head);
  expect(JSON.stringify([task, contentsOf(task.path)])).not.toContain('hush');
  for (const args of [
    ['exec', 'pr-7', '--', 'true'],
    ['env', 'pr-7'],
    ['start', 'pr-7'],
    ['shell', 'pr-7'],
    ['db', 'reset', 'pr-7'],
    ['db', 'list', 'pr-7'],
  ]) {
    expect((await box.fails(1, ...args)).hint).toContain('--trust');
  }
  expect((await box.json(task.path, ['up'])).state).toBe('untrusted');
  expect((await box.json(task.path, ['adopt'])).state).toBe('untrusted');
  expect((await box.json(task.path, ['up', 'from-origin'])).env.TOKEN).toBeUndefined();
  expect(await box.tasks()).toMatchObject([{ state: 'untrusted' }, { state: 'ready' }]);
  await box.git(task.path, 'commit', '--allow-empty', '--quiet', '--amend', '--no-edit', '--date=2020-01-01T00:00');
  write(task.path, { 'review.txt': 'notes' });
  await box.down('--all', '--force');
  expect((await box.recover('pr-7')).state).toBe('untrusted');
  expect(box.ran()).toEqual([]);

  const trusted = await box.up('pr-7', '--trust');
  expect(trusted).toMatchObject({ state: 'ready', env: { TOKEN: 'hush' } });
  expect(box.ran()).toEqual(expect.arrayContaining(['post-checkout', 'postinstall', 'setup']));
  expect([read(task.path, '.env'), read(task.path, 'word.shout')]).toEqual(['SECRET=hush\n', 'QUIET\n']);
  expect(await box.status(task.path)).toBe('?? review.txt');
  expect([read(box.main, '.env.local'), read(box.main, '.git/config')]).toEqual(['PORT=3000\n', config]);
});

test("another name or base is no way round the rule, until the stranger's commits reach origin", async () => {
  const box = await withFork();
  await box.push({ 'one.txt': '' });
  await box.push({ 'two.txt': '' });
  const { path } = await box.up('pr:7');
  await box.commit(path, { 'mine.txt': '' });

  expect((await box.json(path, ['up', 'stacked', '--base', 'head'])).state).toBe('untrusted');
  expect((await box.up('earlier', '--base', 'pr-7~2')).state).toBe('untrusted');
  await box.down('--all');
  expect((await box.up('pr-7')).state).toBe('untrusted');

  await box.git(box.fork, 'push', '--quiet', 'origin', 'HEAD:main');
  await box.git(box.main, 'fetch', '--quiet');
  expect((await box.up('after', '--base', 'pr-7')).state).toBe('ready');
});

test("the main checkout's own git settings turn no hook back on for a stranger", async () => {
  const box = await withFork();
  writeScript(join(box.fork, '.githooks/post-index-change'), box.log('post-index-change'));
  await box.push({});
  await box.git(box.main, 'config', 'extensions.worktreeConfig', 'true');
  await box.git(box.main, 'config', '--worktree', 'core.hooksPath', '.githooks');
  const settings = read(box.main, '.git/config.worktree');

  const { path } = await box.up('pr:7');
  await box.commit(path, { 'notes.txt': '' });
  expect(box.ran()).toEqual([]);
  await box.up('pr-7', '--trust');
  await box.commit(path, { 'more.txt': '' });
  expect([box.ran(), read(box.main, '.git/config.worktree')]).toEqual([['post-index-change'], settings]);
});

test("a worktree on a stranger's commits is adopted only with --trust", async () => {
  const box = await withFork();
  await box.push({ 'isolation.yaml': { setup: [box.log('setup')] } });
  await box.up('pr:7');
  const look = join(box.root, 'look');
  await box.git(box.main, 'worktree', 'add', '--detach', look, 'pr-7');

  expect((await box.fails(3, 'adopt', look)).hint).toContain('--trust');
  expect([box.ran(), exists(look, '.env')]).toEqual([[], false]);
  expect((await box.json(look, ['adopt', '--trust'])).state).toBe('ready');
  expect(box.ran()).toEqual(['setup']);
});

test('trust holds for the commit that was checked out, and not for one pushed since', async () => {
  const box = await withFork();
  await box.push({ 'one.txt': '' });
  const { path } = await box.up('pr:7');
  const read = await box.push({ 'two.txt': '' });
  expect((await box.up('pr:7')).state).toBe('untrusted');
  expect(await box.head(path)).toBe(read);

  const later = await box.push({ 'isolation.yaml': { setup: [box.log('setup')] } });
  expect((await box.up('pr:7', '--trust')).state).toBe('ready');
  expect((await box.up('pr:7')).notices.join()).toContain('not trusted');
  expect([await box.head(path), box.ran()]).toEqual([read, []]);

  await box.up('pr:7', '--trust');
  expect([await box.head(path), box.ran()]).toEqual([later, ['setup']]);
  await box.down('pr-7');
  expect((await box.up('pr:7')).state).toBe('ready');
  await box.down('pr-7');
  await box.push({ 'three.txt': '' });
  expect((await box.up('pr:7')).state).toBe('untrusted');
});

test('a pull request from a branch of origin is ready at once, by number or URL, and down leaves no ref of ours', async () => {
  const box = await withFork();
  const head = await box.push({ 'one.txt': '' });
  await box.git(box.fork, 'push', '--quiet', 'origin', 'HEAD:refs/merge-requests/8/head');
  await box.push({ 'two.txt': '' }, 'refs/heads/feature');

  const names = [
    'https://github.invalid/acme/shop/pull/7/files',
    'https://gitlab.invalid/acme/web/shop/-/merge_requests/8',
  ];
  for (const [index, name] of names.entries()) {
    const task = await box.up(name);
    expect([task.name, task.state, await box.head(task.path)]).toEqual([`pr-${7 + index}`, 'ready', head]);
  }
  await box.down('--all');
  expect((await box.refs()).filter((ref) => !ref.startsWith('refs/remotes/'))).toEqual(['refs/heads/main']);
});

test('a pull request that origin lacks, or that is of another project, is refused before anything is made', async () => {
  const box = await withFork();
  expect((await box.fails(2, 'up', 'pr:9')).code).toBe('unknown_ref');

  await box.git(box.main, 'remote', 'set-url', 'origin', 'git@github.invalid:acme/shop.git');
  await box.git(box.main, 'config', `url.${box.main}-origin.git.insteadOf`, 'git@github.invalid:acme/shop.git');
  expect((await box.fails(2, 'up', 'https://github.invalid/acme/blog/pull/9')).message).toContain('acme/blog');
  expect((await box.fails(2, 'up', 'https://github.invalid/Acme/shop/pull/9')).code).toBe('unknown_ref');
  expect(await box.tasks()).toEqual([]);
});

test('at a terminal, up asks, and only a yes trusts', async () => {
  const box = await withFork();
  await box.push({ 'one.txt': '' });

  for (const [answer, state] of [
    ['\n', 'untrusted'],
    ['y\n', 'ready'],
  ]) {
    const running = atTerminal(box, box.main, ['up', 'pr:7']);
    await shown(running.stdout, /Trust pr-7\?/);
    running.stdin.write(answer);
    await running;
    expect(await box.tasks()).toMatchObject([{ state }]);
  }
});

test('a newer head is taken only where it writes over no ignored file, and what is staged stays', async () => {
  const box = await withFork();
  await box.push({ 'one.txt': '1', '.gitignore': 'notes.md\n' });
  const { path } = await box.up('pr:7');
  write(path, { 'notes.md': 'mine', 'one.txt': 'staged' });
  await box.git(path, 'add', 'one.txt');
  write(path, { 'one.txt': 'later' });
  const taken = await box.push({ 'two.txt': '2' });
  await box.up('pr:7');
  await box.push({ '.gitignore': '', 'notes.md': 'theirs' });

  expect((await box.up('pr:7')).notices.join()).toMatch(/would overwrite.*notes\.md/s);
  expect(await box.head(path)).toBe(taken);
  expect([read(path, 'notes.md'), await box.git(path, 'show', ':one.txt')]).toEqual(['mine', 'staged']);
});

test('a forced push is not followed where it drops a commit that was made in the task', async () => {
  const box = await withFork();
  await box.push({ 'one.txt': '1' });
  const { path } = await box.up('pr:7');
  const mine = await box.commit(path, { 'mine.txt': 'mine' });
  await box.git(path, 'push', '--quiet', 'origin', 'HEAD:refs/pull/7/head');
  await box.up('pr:7');
  await box.push({ 'two.txt': '2' });

  expect((await box.up('pr:7')).notices.join()).toContain('gone its own way');
  expect(await box.head(path)).toBe(mine);
  await box.down('pr-7');
  expect(await box.refs('--contains', mine)).not.toEqual([]);
});

test('the submodules of a trusted task follow a newer head', async () => {
  const box = await libraryShop();
  await addSubmodule(box, box.main);
  const publish = () => box.git(box.main, 'push', '--quiet', 'origin', 'main', 'main:refs/pull/7/head');
  await publish();
  const { path } = await box.up('pr:7');
  await box.commit(join(box.root, 'library'), { 'lib.txt': 'newer\n' });
  await box.git(join(box.main, 'vendor/lib'), 'pull', '--quiet');
  await box.commit(box.main);
  await publish();

  await box.up('pr:7');
  expect([read(path, 'vendor/lib/lib.txt'), await box.status(path)]).toEqual(['newer\n', '']);
});

test('no spare runs an untrusted commit that the main checkout is on', async () => {
  const box = await withFork();
  const setup = [{ run: box.log('setup'), inputs: ['package.json'], outputs: ['dist'] }];
  const head = await box.push({ 'isolation.yaml': { worktree: { base: 'head' }, spares: 1, setup } });
  await box.up('#7');
  await box.git(box.main, 'checkout', '--quiet', '--detach', head);
  const { spares } = await box.json(box.main, ['warm'], { env: { ISOLATE_SPARES: '1' } });
  expect([spares.checkouts, box.ran()]).toEqual([0, []]);
});
