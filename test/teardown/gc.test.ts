import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { killAt } from '../drills/driver.js';
import { isRunning, pidFrom, server, startInTask } from '../support/background.js';
import { builtInServer } from '../support/postgres.js';
import { shop } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

const withDatabase = { 'isolation.yaml': { databases: { main: {} } } };
const gc = (box, ...flags) => box.json(box.main, ['gc', ...flags]);
const names = (tasks) => tasks.map(({ name }) => name).sort();

test('gc frees all that an adopted worktree had once git has removed it, and spares a new one of its name', async () => {
  const box = await shop(withDatabase);
  const path = join(box.root, 'fix');
  await box.git(box.main, 'worktree', 'add', '--quiet', '--detach', path);
  const task = await box.json(path, ['adopt']);
  const pid = await startInTask(box, 'fix', server());
  await box.git(box.main, 'worktree', 'remove', '--force', path);
  await box.git(box.main, 'worktree', 'add', '--quiet', '--detach', path);
  const postgres = builtInServer(box.home);

  expect(names((await gc(box, '--dry-run')).tasks)).toEqual(['fix']);
  expect([isRunning(pid), await postgres.databases()]).toEqual([true, [task.databases.main.name]]);

  expect((await gc(box)).tasks).toMatchObject([{ name: 'fix', databases: [task.databases.main.name] }]);
  expect([isRunning(pid), await postgres.databases(), await postgres.roles()]).toEqual([false, [], []]);
  expect(await box.tasks()).toEqual([]);
  expect([await box.worktrees(), await box.status(path)]).toEqual([[box.main, path], '']);
});

test('an ordinary command reclaims, in the background, what git no longer lists, and nothing that it does', async () => {
  const box = await shop(withDatabase);
  const [removed, away] = await Promise.all([box.up('removed'), box.up('away')]);
  const pid = await startInTask(box, 'removed', server());
  await box.git(box.main, 'worktree', 'remove', '--force', removed.path);
  fs.rmSync(away.path, { recursive: true });

  await box.tasks();
  // Unlike `list`, `list --global` starts no worker.
  const left = async () => names((await box.json(box.main, ['list', '--global'])).tasks);
  await expect.poll(left, { timeout: 120_000, interval: 500 }).toEqual(['away']);
  expect([isRunning(pid), await builtInServer(box.home).databases()]).toEqual([false, [away.databases.main.name]]);
});

test('gc finishes with deleted folders and killed commands, and leaves live tasks alone', async () => {
  const box = await shop();
  const [deleted] = await Promise.all(['deleted', 'live', 'half-down'].map((name) => box.up(name)));
  const commit = await box.commit(deleted.path, { 'done.txt': '' });
  fs.rmSync(deleted.path, { recursive: true });
  expect(await killAt(box, ['down', 'half-down'], { step: '.leaving-' })).toBeDefined();
  expect(await killAt(box, ['up', 'half-up'], { step: 'worktree add' })).toBeDefined();

  expect(names((await gc(box)).tasks)).toEqual(['deleted', 'half-down', 'half-up']);
  expect(await box.tasks()).toMatchObject([{ name: 'live', state: 'ready' }]);
  expect(await box.branches()).toEqual(['deleted', 'live', 'main']);
  expect(await box.git(box.main, 'rev-parse', 'deleted')).toBe(commit);
});

test('--older-than takes idle, clean tasks, and says why each of the others stays', async () => {
  const box = await shop();
  const [, dirty, shell, locked] = await Promise.all(
    ['idle', 'dirty', 'shell', 'locked', 'agent'].map((name) => box.up(name)),
  );
  const theirs = join(box.root, 'theirs');
  await box.git(box.main, 'worktree', 'add', '--quiet', theirs);
  await box.json(theirs, ['adopt']);
  for (const path of [dirty.path, theirs]) write(path, { 'draft.txt': 'mine' });
  const standing = await pidFrom(box.run(shell.path, 'sh', ['-c', 'echo $$; read line']));
  const agent = await startInTask(box, 'agent', server(`process.chdir('/')`));
  await box.git(box.main, 'worktree', 'lock', locked.path);

  expect(await gc(box, '--older-than', '1h')).toMatchObject({ tasks: [], kept: [] });
  for (const age of ['7', 'soon', '-1d']) expect((await box.fails(2, 'gc', `--older-than=${age}`)).code).toBe('usage');
  const { tasks, kept } = await gc(box, '--older-than', '0s');
  expect(names(tasks)).toEqual(['idle']);
  expect(Object.fromEntries(kept.map(({ name, reason }) => [name, reason]))).toEqual({
    dirty: expect.stringContaining('draft.txt'),
    theirs: expect.stringContaining('draft.txt'),
    shell: expect.stringContaining(String(standing)),
    agent: expect.stringContaining('in use'),
    locked: expect.stringContaining('locked'),
  });
  expect([standing, agent].map(isRunning)).toEqual([true, true]);
});

test('a task that is still being created survives gc', async () => {
  const box = await shop({ 'isolation.yaml': { setup: ['cd /; cat "${repo.path}/../gate"'] } });
  await box.run(box.root, 'mkfifo', ['gate']);
  const creating = box.up('fix');
  const gate = await fs.promises.open(join(box.root, 'gate'), 'w');

  expect((await gc(box, '--older-than', '0s')).tasks).toEqual([]);
  await gate.close();
  expect((await creating).state).toBe('ready');
});

test('gc drops no data of a task that is only elsewhere, or of a repository that is', async () => {
  const box = await shop(withDatabase, { name: 'projects/shop' });
  const task = await box.up('fix');
  const root = join(box.root, 'projects/shop.worktrees');
  const expectKept = async (cwd) => {
    expect(await box.json(cwd, ['gc', '--global', '--older-than', '1h'])).toMatchObject({
      tasks: [],
      kept: [{ name: 'fix' }],
    });
    expect(await builtInServer(box.home).databases()).toEqual([task.databases.main.name]);
  };
  const moves = [
    [task.path, `${task.path}-renamed`, box.main],
    [root, join(box.root, 'unplugged'), box.main],
    [join(box.root, 'projects'), join(box.root, 'renamed'), box.root],
  ];
  for (const [from, to, cwd] of moves) {
    fs.renameSync(from, to);
    await expectKept(cwd);
    fs.renameSync(to, from);
  }

  await box.git(box.main, 'worktree', 'lock', task.path);
  fs.renameSync(task.path, join(box.root, 'usb'));
  await expectKept(box.main);
  fs.renameSync(join(box.root, 'usb'), task.path);

  await box.run(box.root, 'cp', ['-a', box.main, 'copy'], { reject: true });
  expect((await box.json(join(box.root, 'copy'), ['gc', '--older-than', '0s'])).tasks).toEqual([]);
  expect(await box.tasks()).toMatchObject([{ state: 'ready' }]);
});

test('gc --global --force frees the runtime of a deleted repository, and leaves the files of its tasks', async () => {
  const box = await shop(withDatabase);
  const { path } = await box.up('fix');
  write(path, { 'draft.txt': 'mine' });
  fs.rmSync(box.main, { recursive: true });

  expect(names((await box.json(box.root, ['gc', '--global', '--force'])).tasks)).toEqual(['fix']);
  expect(await builtInServer(box.home).databases()).toEqual([]);
  expect([read(path, 'draft.txt'), exists(box.main)]).toEqual(['mine', false]);
  expect((await box.json(box.root, ['list', '--global'])).tasks).toEqual([]);
});

test('a command in a task counts as activity', async () => {
  const box = await shop();
  await Promise.all([box.up('used'), box.up('idle')]);
  await box.run(box.root, 'find', ['.', '-exec', 'touch', '-h', '-d', '3 days ago', '{}', '+'], { reject: true });
  for (const file of fs.readdirSync(box.home, { recursive: true }).filter((name) => /tasks\/\w+\.json$/.test(name))) {
    const before = new Date(Date.now() - 3 * 86_400_000);
    write(box.home, { [file]: { ...JSON.parse(read(box.home, file)), createdAt: before.toISOString() } });
    fs.utimesSync(join(box.home, file), before, before);
  }
  await box.json(box.main, ['exec', 'used', '--', 'true']);

  expect(names((await gc(box, '--older-than', '1d')).tasks)).toEqual(['idle']);
  expect((await box.fails(2, 'adopt', 'nowhere')).message).toContain('There is no folder');
});

test('gc takes a task that was deleted by hand, even after its last neighbour has been torn down', async () => {
  const box = await shop();
  const [deleted] = await Promise.all([box.up('deleted'), box.up('neighbour')]);
  fs.rmSync(deleted.path, { recursive: true });
  await box.down('neighbour');

  expect(names((await gc(box)).tasks)).toEqual(['deleted']);
  expect(exists(`${box.main}.worktrees`)).toBe(false);
});

test('a deleted folder is not collected while its rebase holds the changes that it had', async () => {
  const box = await shop({ 'notes.txt': 'first\n' });
  const { path } = await box.up('fix');
  await box.commit(box.main, { 'README.md': 'theirs\n' });
  await box.commit(path, { 'done.txt': 'done\n' });
  write(path, { 'notes.txt': 'the only copy\n' });
  await box.run(path, 'git', ['rebase', '--autostash', '--exec', 'false', 'main']);
  fs.rmSync(path, { recursive: true });

  expect((await gc(box)).kept).toEqual([{ name: 'fix', reason: expect.stringContaining('a rebase is under way') }]);
  await box.down('fix', '--force');
  await box.collectGarbage();
  await box.recover('fix');
  await box.git(path, 'rebase', '--continue');
  expect(read(path, 'notes.txt')).toBe('the only copy\n');
});
