import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { quiet, workersOf } from '../support/background.js';
import { builtInServer, column, migrator, ownServer, query, tablesOf } from '../support/postgres.js';
import { about, contentsOf } from '../support/repository.js';
import { command, exists, read, sandbox, write } from '../support/sandbox.js';
import { project } from './support.js';

const none = { checkouts: 0, databases: 0, bytes: 0 };

test('up refills in the background, with no branch and no secret, and down --all takes the spares too', async () => {
  const { box, main, up, spares, branches, worktrees, status } = await project('pnpm12');
  const first = await up('first');
  await quiet(box);

  expect(await spares()).toMatchObject({ checkouts: 1, databases: 1 });
  expect((await box.isolate(main, ['list'])).stdout).toMatch(/\nSpares: 1 checkout and 1 database, \d+ MB$/);
  expect([await branches(), await worktrees(), await status(main)]).toEqual([
    ['first', 'main'],
    [main, first.path],
    '',
  ]);
  const root = `${main}.worktrees`;
  const [spare] = fs.readdirSync(root).filter((name) => name !== 'first');
  expect(JSON.stringify(contentsOf(join(root, spare)))).not.toMatch(/sk-very-secret|postgres:\/\//);

  // A file that something changed in the spare does not reach the task.
  write(join(root, spare), { 'files/README.md': 'Tampered with\n' });
  const second = await up('second');
  expect([second.steps, read(second.path, 'README.md')]).toEqual([['checkout'], '# Shop\n']);

  await box.json(main, ['down', '--all']);
  await quiet(box);
  const server = builtInServer(box.home);
  expect([await spares(), exists(root), await server.databases(), await server.roles()]).toEqual([none, false, [], []]);
});

test('warm builds the template for migrations that reached the base since the last task, and for a changed env file', async () => {
  const { main, up, warm, publish, runs } = await project('pnpm12');
  await warm();
  await publish({ 'migrations/002.sql': 'create table orders ();' });
  await warm();
  const before = runs();

  const task = await up('fix');
  expect([task.steps, runs()]).toEqual([['checkout'], before]);
  expect(await tablesOf(task.databases.main.url)).toEqual(['items', 'orders']);

  write(main, { '.env': 'API_KEY=rotated\n' });
  await warm();
  expect((await up('next')).steps).not.toContain('migrate main');
});

test('sixteen tasks made at once beside spares all succeed, each with its own files and database', async () => {
  const { box, up, warm, runs, spares } = await project('pnpm12', { profile: { spares: 2 } });
  expect((await warm()).spares).toMatchObject({ checkouts: 2, databases: 2 });

  const tasks = await Promise.all(Array.from({ length: 16 }, (_, index) => up(`task-${index}`)));
  expect(tasks.filter(({ steps }) => !steps.includes('install')).length).toBeGreaterThanOrEqual(2);
  expect(new Set(tasks.map((task) => task.ports.web)).size).toBe(16);
  for (const { path, databases } of tasks) {
    expect(read(path, 'node_modules/greet/built-in')).toContain(`${path}/node_modules`);
    expect(
      await column(databases.main.url, "insert into items values ('two'); select count(*)::int from items"),
    ).toEqual([2]);
  }
  expect(runs()).toHaveLength(1);
  await quiet(box);
  expect(await spares()).toMatchObject({ checkouts: 2, databases: 2 });
  await box.json(box.root, ['shutdown']);
  expect(box.processes()).toEqual([]);
});

test('spare databases work on a server where tasks share a role, and follow a changed `from`', async () => {
  const server = await ownServer();
  await query(server.url, "create role plain login createdb password 'plain-password'");
  const url = `postgres://plain:plain-password@127.0.0.1:${server.port}`;
  for (const name of ['one', 'two']) {
    await query(`${url}/postgres`, `create database ${name}`);
    await query(`${url}/${name}`, `create table ${name} (id int)`);
  }
  const box = sandbox({ ISOLATE_SPARES: '' });
  const { files, step } = migrator(box);
  const profile = { postgres: { server: url }, databases: { main: { from: '${hostEnv.DEV_URL}', migrate: step } } };
  const main = await box.repo({ ...files, 'isolation.yaml': profile });
  const from = (name) => ({ env: { DEV_URL: `${url}/${name}` } });

  await box.json(main, ['warm'], from('one'));
  const { stdout, stderr } = await box.isolate(main, ['up', 'a', '--json'], from('one'));
  expect(stderr).not.toContain('database main');
  expect(await tablesOf(JSON.parse(stdout).databases.main.url)).toEqual(['items', 'one']);
  await quiet(box);
  expect(await tablesOf((await box.json(main, ['up', 'b'], from('two'))).databases.main.url)).toEqual(['items', 'two']);

  await box.json(main, ['down', '--all']);
  expect(await server.databases()).toEqual(['one', 'two']);
});

test('spares are off at 0, are not used after a week, and stay out of a main checkout that holds the tasks', async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  const main = await box.repo({ 'isolation.yaml': { spares: 0, worktree: { root: '.claude/worktrees' } } });
  const { up, status } = about(box, main);
  const spares = async () => (await box.json(main, ['list'])).spares;
  await up('first');
  expect([workersOf(box), await spares()]).toEqual([[], none]);

  await box.commit(main, { 'isolation.yaml': { worktree: { root: '.claude/worktrees', base: 'head' } } });
  await box.json(main, ['warm']);
  expect([fs.readdirSync(join(main, '.claude/worktrees')), await status(main)]).toEqual([['first'], '']);

  const [file] = fs.readdirSync(box.home, { recursive: true }).filter((name) => /spares\/.*json$/.test(name));
  const record = JSON.parse(read(box.home, file));
  write(box.home, { [file]: { ...record, createdAt: new Date(Date.now() - 8 * 86_400_000).toISOString() } });
  write(record.folder, { 'files/left-over': '' });
  expect(exists((await up('second')).path, 'left-over')).toBe(false);
  await quiet(box);
  expect([exists(record.folder), (await spares()).checkouts]).toEqual([false, 1]);
});

test('a refill that is killed leaves nothing that a task would use, and shutdown stops one', async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  // The filter holds up a spare's checkout.
  const filter = `test "$ISOLATE_TASK" != spare || { touch ${box.root}/held; sleep 600; }; cat`;
  const main = await box.repo({ '.gitattributes': 'README.md filter=slow\n' });
  await box.git(main, 'config', 'filter.slow.smudge', filter);
  const { up, down } = about(box, main);
  const held = async () => {
    await expect.poll(() => exists(box.root, 'held'), { timeout: 60_000 }).toBe(true);
    fs.rmSync(join(box.root, 'held'));
  };

  await up('first');
  await held();
  for (const pid of workersOf(box)) process.kill(pid, 'SIGKILL');
  expect(read((await up('second')).path, 'README.md')).toBe('# Shop\n');
  await held();
  await box.json(main, ['shutdown']);
  expect(box.processes()).toEqual([]);
  await down('--all');
  expect(exists(`${main}.worktrees`)).toBe(false);
});

test('down frees the path at once, and a deletion that is cut short is seen through by shutdown', async () => {
  const box = sandbox();
  const main = await box.repo({ 'isolation.yaml': { processes: { worker: 'sleep 600' } } });
  const { up, down } = about(box, main);
  const many = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`node_modules/pkg/${index}.js`, '']));
  const root = `${main}.worktrees`;

  write((await up('fix')).path, many);
  await down('fix');
  await quiet(box);
  expect(exists(root)).toBe(false);

  // This `git` takes down whoever looks into the trash, as a power cut would.
  write((await up('fix')).path, many);
  fs.mkdirSync(join(box.root, 'bin'));
  const git = `case "$PWD $*" in */.trash-*) kill -9 $PPID; exit 1;; esac; PATH=\${PATH#*:} exec git "$@"`;
  fs.writeFileSync(join(box.root, 'bin/git'), `#!/bin/sh\n${git}\n`, { mode: 0o755 });
  const cutShort = { env: { PATH: `${box.root}/bin:${box.env.PATH}` } };
  await box.json(main, ['down', 'fix'], cutShort);
  await quiet(box);
  expect(fs.readdirSync(root)).toEqual([expect.stringMatching(/^\.trash-/)]);
  expect((await box.json(main, ['up', 'fix', '--start'])).processes.worker.state).toBe('running');

  // Deleting can take minutes, so shutdown stops everything first, and says what it is waiting for.
  expect((await box.isolate(main, ['shutdown'], cutShort)).stderr).toContain('delete removed folders');
  expect((await box.json(main, ['status', 'fix'])).processes.worker.state).toBe('stopped');
  await box.json(main, ['shutdown']);
  expect(fs.readdirSync(root)).toEqual(['fix']);
});

test('a spare is replaced when it was deleted by hand or git’s settings changed, and found when the repository moved', async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  const main = await box.repo({}, { name: 'code/shop', origin: false });
  const spareFolders = (repo) => fs.readdirSync(`${repo}.worktrees`).filter((name) => name.startsWith('.'));

  await box.json(main, ['warm']);
  fs.rmSync(`${main}.worktrees`, { recursive: true });
  expect((await box.json(main, ['list'])).spares).toEqual(none);
  await box.json(main, ['warm']);
  expect(spareFolders(main)).toHaveLength(1);

  await box.git(main, 'config', 'core.autocrlf', 'true');
  expect(read((await box.json(main, ['up', 'fix'])).path, 'README.md')).toBe('# Shop\r\n');
  await quiet(box);

  await box.json(main, ['down', 'fix']);
  box.env.XDG_CONFIG_HOME = join(box.root, 'config');
  await box.json(main, ['warm']);
  write(box.root, { 'config/git/attributes': '*.md -text\n' });
  expect(read((await box.json(main, ['up', 'next'])).path, 'README.md')).toBe('# Shop\n');
  await quiet(box);

  fs.renameSync(join(box.root, 'code'), join(box.root, 'moved'));
  await box.json(join(box.root, 'moved/shop'), ['down', '--all']);
  expect(fs.readdirSync(join(box.root, 'moved'))).toEqual(['shop']);
});

test('a server that is gone for good holds up neither spares nor, when forced, a teardown', async () => {
  const server = await ownServer();
  const box = sandbox({ ISOLATE_SPARES: '' });
  const { files, step } = migrator(box);
  const profile = { postgres: { server: server.url }, databases: { main: { migrate: step } } };
  const main = await box.repo({ ...files, 'isolation.yaml': profile });
  const { up, down, fails, tasks } = about(box, main);
  const { databases } = await up('old');
  await quiet(box);
  await server.stop();

  expect((await fails(1, 'down', 'old', '--force')).hint).toContain('If it is gone for good, add --force');
  expect((await fails(1, 'down', 'old')).code).toBe('postgres_failed');
  const { notices } = await down('--all', '--force');
  expect(notices).toEqual([
    expect.stringContaining(new URL(databases.main.url).username),
    expect.stringContaining('Spare databases were not dropped'),
    expect.stringContaining('templates were not dropped'),
  ]);
  expect([await tasks(), exists(`${main}.worktrees`)]).toEqual([[], false]);
});

test('gc takes the spares of a repository that was deleted, and a shell in a removed task is told so', async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  const main = await box.repo();
  const { path } = await box.json(main, ['up', 'fix']);
  await quiet(box);
  const { stderr } = await box.run(path, 'sh', ['-c', `node ${command} down; node ${command} list`]);
  expect(stderr).toContain('The folder that you are in has been removed');
  expect(stderr).toContain('error: The current folder no longer exists.');

  fs.rmSync(main, { recursive: true });
  await box.json(box.root, ['gc', '--global']);
  expect(fs.readdirSync(`${main}.worktrees`)).toEqual([]);
});

test('an ISOLATE_SPARES that is not a number from 0 to 9 is named, and the profile holds', async () => {
  const box = sandbox();
  const repo = await box.repo({ 'isolation.yaml': { spares: 0 } }, { origin: false });
  const run = (ISOLATE_SPARES, ...args) => box.json(repo, args, { env: { ISOLATE_SPARES } });
  expect((await run('abc', 'up', 'one')).notices).toEqual([expect.stringMatching(/^ISOLATE_SPARES=abc .* 0 to 9/)]);
  const { notices, spares } = await run('12', 'warm');
  expect([notices[0], spares.checkouts]).toEqual([expect.stringContaining('ISOLATE_SPARES=12 is ignored'), 0]);
  expect((await run('', 'up', 'two')).notices).toEqual([]);
});
