import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { librarySandbox } from '../support/library.js';
import { exists, read, write } from '../support/sandbox.js';

test('a step without inputs runs once for each task, and one with inputs again when their contents change', async () => {
  const box = librarySandbox();
  const setup = ['echo once >> log', { run: 'echo generate >> log', inputs: ['schema/**'] }];
  const shop = await box.repo({ 'isolation.yaml': { setup }, 'schema/a.txt': 'a' });
  const task = await box.json(shop, ['up', 'fix']);
  const upAfter = async (files) => {
    write(task.path, { ...files, log: '' });
    await box.json(task.path, ['up']);
    return read(task.path, 'log');
  };

  expect(read(task.path, 'log')).toBe('once\ngenerate\n');
  expect(await upAfter({ 'schema/a.txt': 'a', 'other.txt': 'b' })).toBe('');
  expect(await upAfter({ 'schema/a.txt': 'b' })).toBe('generate\n');
  expect(await upAfter({ 'schema/.hidden': '' })).toBe('generate\n');
  expect(await upAfter({ 'isolation.yaml': { setup: ['echo new >> log', ...setup] } })).toBe('new\nonce\ngenerate\n');
  expect(read((await box.json(shop, ['up', 'other'])).path, 'log')).toBe('once\ngenerate\n');
});

test('a step runs again after an earlier one, a change of variables, or the loss of an output, which `status` reports', async () => {
  const box = librarySandbox();
  const setup = [
    'echo first >> log',
    { run: 'echo build >> log; mkdir -p dist; touch dist/a.js dist/a.map', inputs: ['src'], outputs: ['dist/*.js'] },
    { run: 'echo last >> log; test ! -e broken', outputs: ['typo'] },
  ];
  const shop = await box.repo({ 'isolation.yaml': { setup }, 'src/a.ts': '' });
  const { path, notices } = await box.json(shop, ['up', 'fix']);
  expect(notices).toEqual([expect.stringContaining('setup 3 did not make typo')]);
  const upAfter = async (files, status = 0) => {
    write(path, { ...files, log: '' });
    await box.json(path, ['up'], { status });
    return read(path, 'log').trim().replaceAll('\n', ' ');
  };

  expect(await upAfter({})).toBe('');
  rmSync(join(path, 'dist/a.js'));
  expect(await box.json(path, ['status'])).toMatchObject({
    stale: ['setup'],
    notices: [expect.stringContaining('dist/*.js is missing')],
  });
  expect(await upAfter({})).toBe('build last');
  expect(await upAfter({ 'src/a.ts': 'new', broken: '' }, 1)).toBe('build last');
  rmSync(join(path, 'broken'));
  expect(await upAfter({})).toBe('last');
  expect(await upAfter({ 'isolation.yaml': { setup, env: { FLAVOUR: 'new' } } })).toBe('first build last');
  expect((await box.json(path, ['status'])).stale).toEqual([]);
});

test('inputs that match no file are an error that names them', async () => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': { setup: [{ run: 'touch ran', inputs: ['shcema/**'] }] } });
  const { error } = await box.json(shop, ['up', 'fix'], { status: 2 });
  expect(error.message).toContain('shcema/**');
  expect(exists(`${shop}.worktrees/fix/ran`)).toBe(false);
});

test('a failed step leaves a failed task that `exec` refuses, and `up` resumes at that step', async () => {
  const box = librarySandbox();
  const setup = ['echo first >> log', 'cat needed.txt', 'echo last >> log'];
  const shop = await box.repo({ 'isolation.yaml': { setup } });

  const { error } = await box.json(shop, ['up', 'fix'], { status: 1 });
  expect(error.code).toBe('step_failed');
  expect(error.message).toMatch(/needed\.txt: No such file/);
  expect(error.hint).toContain('isolate up fix');

  const { state, path } = await box.json(shop, ['status', 'fix']);
  expect(state).toBe('failed');
  const refusal = await box.json(shop, ['exec', 'fix', '--', 'touch', 'ran'], { status: 1 });
  expect(refusal.error.code).toBe('task_not_ready');
  expect(refusal.error.hint).toContain('isolate up fix');
  expect(exists(path, 'ran')).toBe(false);

  write(path, { 'needed.txt': '' });
  expect((await box.json(shop, ['up', 'fix'])).state).toBe('ready');
  expect(read(path, 'log')).toBe('first\nlast\n');
});

test('env files come before the install, the install before setup, and setup before migrate and seed', async () => {
  const box = librarySandbox();
  const log = join(box.root, 'log');
  const note = (name) => `grep -q GREETING .env.local && echo ${name} $GREETING >> ${log}`;
  const shop = await box.repo({
    'isolation.yaml': {
      dependencies: { install: note('install') },
      databases: { main: { migrate: `psql -c '' && ${note('migrate')}`, seed: note('seed') } },
      env: { GREETING: 'hi' },
      setup: [note('setup')],
    },
  });
  await box.json(shop, ['up', 'fix']);
  expect(read(log)).toBe('install hi\nsetup hi\nmigrate hi\nseed hi\n');
});

test('the database server starts alongside the checkout and the install', async () => {
  const box = librarySandbox();
  // The install ends only once the server listens, so one after the other they would never finish.
  const wait = `const [port] = process.argv.slice(2);
    setTimeout(() => process.exit(1), 60_000);
    (function knock() {
      require('node:net').connect(port, '127.0.0.1', () => process.exit(0)).on('error', () => setTimeout(knock, 20));
    })();`;
  const shop = await box.repo({
    'isolation.yaml': { dependencies: { install: 'node wait.cjs ${databases.main.port}' }, databases: { main: {} } },
    'wait.cjs': wait,
  });
  const { exitCode, stderr } = await box.isolate(shop, ['up', 'fix']);
  expect(exitCode, stderr).toBe(0);
  expect(stderr).toMatch(/^checkout\.\.\..*^start Postgres \d+: done/ms);
});

test('a task whose `up` was interrupted says so, and names the command that resumes it', async () => {
  const box = librarySandbox();
  const setup = ['test -e resumed || { touch resumed; sleep 600; }'];
  const shop = await box.repo({ 'isolation.yaml': { setup } }, { origin: false });
  const up = box.isolate(shop, ['up', 'fix']);
  await expect.poll(() => exists(`${shop}.worktrees/fix/resumed`)).toBe(true);
  expect(await box.json(shop, ['status', 'fix'])).not.toHaveProperty('failure');
  up.kill('SIGKILL');
  await up;

  const { state, failure } = await box.json(shop, ['status', 'fix']);
  expect({ state, ...failure }).toEqual({
    state: 'failed',
    code: 'task_not_ready',
    message: expect.stringContaining('was interrupted'),
    hint: expect.stringContaining('`isolate up fix`'),
  });
  expect((await box.isolate(shop, ['status', 'fix'])).stdout).toContain(`${failure.message}\n${failure.hint}`);
  expect((await box.json(shop, ['exec', 'fix', '--', 'true'], { status: 1 })).error.message).toContain(failure.message);
  expect(await box.json(shop, ['up', 'fix'])).not.toHaveProperty('failure');
});
