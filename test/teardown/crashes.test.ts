import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { killedAt } from '../support/crashes.js';
import { builtInServer, query } from '../support/postgres.js';
import { shop } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

/** A repository whose server is running, and an audit of what git, Postgres and the disk really hold. */
async function audited() {
  const box = await shop({ 'isolation.yaml': { databases: { main: {} }, env: { DB: '${databases.main.url}' } } });
  await box.up('first');
  await box.down('first');
  const server = builtInServer(box.home);
  const entries = (...parts) => (exists(...parts) ? fs.readdirSync(join(...parts)) : []);
  const audit = async () => ({
    folders: entries(box.root, 'shop.worktrees').filter((name) => !name.startsWith('.')),
    worktrees: entries(box.main, '.git/worktrees'),
    refs: await box.refs(),
    databases: await server.databases(),
    roles: await server.roles(),
  });
  return { box, audit, empty: await audit() };
}

/** An env file that was written just before a crash is not known to be untouched, so it is kept. */
async function downForGood(box, moment) {
  const [{ saved }] = (await box.down('fix')).tasks;
  if (!saved) return;
  expect(saved, moment).toMatchObject({ work: [], ignoredFiles: ['.env.local'] });
  await box.recover(saved.id, '--discard');
}

test('up killed at any step is listed, and up or down finishes the job', async () => {
  const { box, audit, empty } = await audited();
  let step = 1;
  for (let moment = await killedAt(box, step, ['up', 'fix']); moment; ) {
    if ((await box.tasks()).length > 0) await downForGood(box, moment);
    expect(await audit(), moment).toEqual(empty);

    await killedAt(box, step, ['up', 'fix']);
    const task = await box.up('fix');
    expect([task.state, await box.status(task.path)], moment).toEqual(['ready', '']);
    expect(read(task.path, 'README.md'), moment).toBe('# Shop\n');
    expect(read(task.path, '.env.local'), moment).toContain(task.databases.main.name);
    await query(task.databases.main.url, 'create table notes ()');
    await downForGood(box, moment);
    expect(await audit(), moment).toEqual(empty);
    moment = await killedAt(box, ++step, ['up', 'fix']);
  }
  expect(step).toBeGreaterThan(8);
});

test('down killed at any step is finished by another, with the work saved once and whole', async () => {
  const { box, audit, empty } = await audited();
  const { path } = await box.up('fix');
  write(path, { 'README.md': 'staged\n' });
  await box.git(path, 'add', 'README.md');
  write(path, { 'README.md': 'edited\n', 'draft.txt': 'mine\n', '.env.mine': 'KEY=1\n' });

  let step = 1;
  for (let moment = 'start'; moment; step++) {
    moment = await killedAt(box, step, ['down', 'fix', '--force']);
    if ((await box.tasks()).length > 0) await box.down('fix', '--force');
    expect({ ...(await audit()), refs: await box.branches() }, moment).toEqual({ ...empty, refs: ['main'] });
    expect(await box.saved(), moment).toHaveLength(1);

    expect((await box.recover('fix')).path, moment).toBe(path);
    expect(await box.status(path), moment).toBe('MM README.md\n?? draft.txt');
    expect(read(path, '.env.mine'), moment).toBe('KEY=1\n');
  }
  expect(step).toBeGreaterThan(8);
});

test('recover killed at any step loses nothing', async () => {
  const box = await shop();
  const task = await box.up('fix');
  write(task.path, { 'README.md': 'staged\n', 'draft.txt': 'mine\n' });
  await box.git(task.path, 'add', 'README.md');

  let step = 1;
  for (let moment = 'start'; moment; step++) {
    await box.down('fix', '--force');
    moment = await killedAt(box, step, ['recover', 'fix']);
    const back = (await box.saved()).length > 0 ? await box.recover('fix') : await box.up('fix');
    expect(await box.status(back.path), moment).toBe('M  README.md\n?? draft.txt');
    expect(await box.tasks(), moment).toMatchObject([{ name: 'fix', branch: 'fix', state: 'ready' }]);
    expect(await box.saved(), moment).toEqual([]);
  }
  expect(step).toBeGreaterThan(4);
});

test('work written after a down was killed is not taken by the down that finishes it', async () => {
  const box = await shop();
  let step = 1;
  for (let moment = 'start'; moment; step++) {
    const { path } = await box.up('fix');
    moment = await killedAt(box, step, ['down', 'fix']);
    if (exists(path)) {
      write(path, { 'draft.txt': 'mine\n' });
      expect((await box.fails(3, 'down', 'fix')).message, moment).toContain('draft.txt');
      fs.rmSync(join(path, 'draft.txt'));
    }
    await box.down('--all');
  }
  expect(step).toBeGreaterThan(4);
});

test('a step that takes the command down with it runs again, and nothing waits for the dead one', async () => {
  const box = await shop({ 'isolation.yaml': { setup: ['sh once up'], teardown: ['sh once down'] } });
  await box.commit(box.main, {
    once: `echo "$1" >> '${box.root}/log'; [ -e '${box.root}'/"$1" ] || { mv '${box.root}/pid' '${box.root}'/"$1"; kill -9 "$(cat '${box.root}'/"$1")"; }`,
  });
  await box.git(box.main, 'push', '--quiet', 'origin', 'main');

  for (const verb of ['up', 'down']) {
    const running = box.isolate(box.main, [verb, 'fix']);
    write(box.root, { pid: String(running.pid) });
    expect((await running).signal).toBe('SIGKILL');
    expect(await box.tasks()).toMatchObject([{ name: 'fix' }]);
    await box[verb]('fix');
  }
  expect(read(box.root, 'log')).toBe('up\nup\ndown\ndown\n');
  expect(await box.worktrees()).toEqual([box.main]);
});

test('one damaged record blocks no other task, and costs no work', async () => {
  const box = await shop();
  const [damaged] = await Promise.all([box.up('damaged'), box.up('whole')]);
  write(damaged.path, { 'draft.txt': 'mine' });
  const records = fs
    .readdirSync(box.home, { recursive: true })
    .filter((file) => file.endsWith('.json') && read(box.home, file).includes('"name": "damaged"'));
  expect(records).not.toEqual([]);
  for (const file of records) fs.truncateSync(join(box.home, file), 20);

  expect((await box.tasks()).map(({ name }) => name)).toContain('whole');
  await box.up('another');
  await box.down('whole');
  await box.isolate(box.main, ['down', '--all', '--force']);
  expect(await box.worktrees()).toEqual([box.main, damaged.path]);
  expect(read(damaged.path, 'draft.txt')).toBe('mine');
});

test('a damaged record of the repository costs none of its tasks', async () => {
  const box = await shop();
  await box.up('fix');
  const [repo] = fs.readdirSync(join(box.home, 'repos'));
  fs.truncateSync(join(box.home, 'repos', repo, 'repo.json'), 20);

  expect(await box.tasks()).toMatchObject([{ name: 'fix', state: 'ready' }]);
  await box.down('fix');
  expect(await box.worktrees()).toEqual([box.main]);
});
