import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { audit, nothing } from '../support/audit.js';
import { column, query } from '../support/postgres.js';
import { contentsOf } from '../support/repository.js';
import { project, read, write } from '../support/sandbox.js';
import { releases, stateOf, withDatabases } from './fixture.js';

const items = ({ databases }) => column(databases.main.url, 'select name from items order by 1');

test.each(releases)('the state that %s wrote opens whole, and can be worked on and torn down', async (release) => {
  const box = await stateOf(release);
  const isolate = (...args) => box.json(box.main, args);
  await withDatabases(box);

  const listed = await isolate('list');
  expect(listed).toMatchObject({ notices: [], spares: { checkouts: 1, databases: 1 } });
  expect(listed.tasks).toMatchObject([
    { name: 'ready', state: 'ready', changes: 0 },
    { name: 'failed', state: 'failed' },
    { name: 'adopted', state: 'ready' },
  ]);
  const { ports } = Object.entries(box.fixture.files).find(([path]) => path.endsWith('tasks/ready.json'))[1].json;
  const status = await isolate('status', 'ready');
  expect(status).toMatchObject({ ports: ports.named, notices: [] });

  // Nothing that the release had done is done again.
  const envFile = read(status.path, '.env.local');
  const ready = await isolate('up', 'ready', '--start');
  expect(ready).toMatchObject({ ports: ports.named, processes: { worker: { state: 'running' } }, notices: [] });
  expect([read(ready.path, 'setup.db'), read(ready.path, '.env.local')]).toEqual(['ran\n', envFile]);
  await query(ready.databases.main.url, "insert into items values ('later')");
  expect(await items(ready)).toEqual(['before', 'later']);
  expect((await isolate('db', 'restore', 'ready')).snapshot).toBe('first');
  expect(await items(ready)).toEqual(['before']);
  expect(await items(await box.up('failed'))).toEqual([]);

  await box.collectGarbage();
  const { path } = await box.recover('saved');
  const work = ['committed.txt', 'README.md', 'new/untracked.txt', 'notes.db'].map((name) => read(path, name));
  expect(work).toEqual(['committed\n', 'modified\n', 'untracked\n', 'ignored\n']);
  expect(await box.status(path)).toBe('MM README.md\n D old.txt\n?? new/untracked.txt');
  expect(await box.git(path, 'show', ':README.md')).toBe('staged');
  expect(await box.git(path, 'log', '--format=%s')).toBe('Work\nBegin');

  await box.down('--all', '--force');
  expect(read(box.root, 'adopted/.env.local')).toBe('MINE=1\n');
  for (const { id } of await box.saved()) await box.recover(id, '--discard');
  expect(await audit(box, box.main)).toEqual({
    ...nothing,
    worktrees: [join(box.root, 'adopted')],
    refs: ['refs/heads/adopted', 'refs/heads/main', 'refs/heads/saved'],
  });
});

test('a commit that an older release found untrusted stays so', async () => {
  const box = await stateOf(releases.at(-1));
  const commit = await box.git(box.main, 'commit-tree', '-p', 'HEAD', '-m', 'Fork', 'HEAD^{tree}');
  await box.git(box.main, 'branch', 'fork', commit);
  const entry = Object.keys(box.fixture.files).find((path) => path.endsWith('/repo.json'));
  write(box.root, { [entry.replace('repo.json', 'trust.json')]: { format: 1, heads: [commit], strangers: [commit] } });
  expect((await box.json(box.main, ['up', 'fork'])).state).toBe('untrusted');
});

test('state from a newer version is refused, and it and all that it may name stay as they are', async () => {
  const box = await stateOf(releases[0]);
  const server = await withDatabases(box);
  const stored = Object.keys(box.fixture.files).filter((path) => /^state\/.*\.json$/.test(path));
  const repoFolder = stored.find((path) => path.endsWith('/repo.json')).replace('repo.json', '');
  const kinds = ['postgres/', 'repo.json', 'tasks/ready', 'saved.json', 'spares/', 'templates/', 'wish.json'];
  const files = [
    ...kinds.map((kind) => stored.find((path) => path.includes(kind))),
    ...['trust.json', 'runs/run.json', 'of-a-new-kind/new.json'].map((name) => repoFolder + name),
    'state/trash/heap.json',
    'state/repos/0123456789ab/tasks/elsewhere.json',
  ];
  const newer = (path) => ({ [path]: { ...box.fixture.files[path]?.json, format: 3 } });
  const everything = async () => ({
    // The command's compiled code, git's index for `list`, and the server's own files change by themselves.
    files: contentsOf(box.root, '', /^cluster\/|\/compiled\/|\/index\//),
    git: contentsOf(join(box.main, '.git')),
    databases: await server.databases(),
    roles: await server.roles(),
  });
  async function expectRefused(cwd, args, path) {
    const { error } = await box.json(cwd, args, { status: 1 });
    expect(error, args.join(' ')).toEqual({
      code: 'state_too_new',
      message: `${join(box.root, path)} was written by a newer version of isolate, and was left as it is.`,
      hint: expect.stringContaining('Upgrade'),
    });
  }
  const sweeps = [['gc', '--global', '--force', '--older-than', '0'], ['down', '--all', '--force'], ['shutdown']];
  const others = ['up new', 'up ready', 'down --merged', 'recover saved', 'recover saved --discard', 'warm'];

  for (const path of files) {
    write(box.root, newer(path));
    const before = await everything();
    await Promise.all(sweeps.map((args) => expectRefused(box.main, args, path)));
    if (path.includes('templates/')) {
      for (const line of [...others, 'adopt ../adopted', 'db reset ready'])
        await expectRefused(box.main, line.split(' '), path);
      await expectRefused(box.root, ['gc'], path);
    }
    if (path.includes('tasks/ready')) {
      await expectRefused(box.main, ['status', 'ready'], path);
      const { tasks, notices } = await box.json(box.main, ['list']);
      expect([tasks.length, notices]).toEqual([2, [expect.stringContaining('newer version')]]);
    }
    expect(await everything(), path).toEqual(before);
    if (stored.includes(path)) write(box.root, { [path]: box.fixture.files[path].json });
    else fs.rmSync(join(box.root, path));
  }
});

test('a migration that is killed at any write leaves each file whole, in one format or the other', async () => {
  const box = await stateOf(releases.at(-1));
  await withDatabases(box);
  const records = Object.keys(box.fixture.files).filter((path) => /tasks\/\w+\.json$/.test(path));
  const formats = () => records.map((path) => JSON.parse(read(box.root, path)).format);
  const states = async () => (await box.json(box.main, ['list'])).tasks.map(({ name, ports }) => [name, ports]);
  const before = await states();
  expect(formats()).toEqual([1, 1, 1]);

  for (const moment of ['before', 'after']) {
    write(box.root, {
      'kill.cjs': `const fs = require('node:fs'), { renameSync } = fs;
        fs.renameSync = (from, to) => {
          if (!to.endsWith('tasks/ready.json')) return renameSync(from, to);
          if (${moment === 'after'}) renameSync(from, to);
          process.kill(process.pid, 'SIGKILL');
        };`,
    });
    const command = ['--require', join(box.root, 'kill.cjs'), join(project, 'dist/isolate.cjs'), 'up', 'ready'];
    expect((await box.run(box.main, process.execPath, command)).signal).toBe('SIGKILL');
    expect(formats().sort()).toEqual([1, 1, moment === 'after' ? 2 : 1]);
    expect(await states()).toEqual(before);
  }
  const ready = await box.up('ready');
  expect([read(ready.path, 'setup.db'), await items(ready)]).toEqual(['ran\n', ['before']]);
});
