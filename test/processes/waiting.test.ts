import { expect, test } from 'vitest';
import { command } from '../support/sandbox.js';
import { isOpen, taskWith } from '../support/servers.js';
import { atTerminal, shown } from '../support/terminal.js';

const isolate = `'${process.execPath}' '${command}'`;
const never = { processes: { web: { run: 'echo waiting; sleep 6000', port: 'web', timeout: 6000 } } };

async function untilWaiting(box, repo, times = 1) {
  const count = async () =>
    (await box.json(repo, ['logs', 'fix'])).logs.web.filter((line) => line === 'waiting').length;
  await expect.poll(count, { timeout: 60_000 }).toBe(times);
}

test('stop and down get through while start waits, which then says so and leaves nothing', async () => {
  const { box, repo } = await taskWith(never);
  const first = box.json(repo, ['start', 'fix'], { status: 1 });
  await untilWaiting(box, repo);
  await box.json(repo, ['stop', 'fix']);
  expect((await first).error.message).toBe('web was stopped before it was ready.');
  expect((await box.json(repo, ['status', 'fix'])).processes.web.failure).toBeUndefined();

  const second = box.json(repo, ['up', 'fix', '--start'], { status: 1 });
  await untilWaiting(box, repo, 2);
  await box.json(repo, ['down', 'fix']);
  expect((await second).error.message).toBe('fix has been torn down.');
  await expect.poll(box.processes, { timeout: 60_000 }).toEqual([]);
  expect((await box.run(box.home, 'find', ['.', '-name', 'web.*'])).stdout).toBe('');
});

test('a server may call isolate as it starts, but not to start itself', async () => {
  const { box, repo, task } = await taskWith({
    ports: ['web', 'api', 'loop'],
    processes: {
      web: { run: `${isolate} up && ${isolate} start api && node server.js`, port: 'web' },
      api: { run: 'node server.js', port: 'api' },
      loop: { run: `${isolate} start loop`, port: 'loop' },
    },
  });
  await box.json(repo, ['start', 'fix', 'web']);
  expect([await isOpen(task.ports.web), await isOpen(task.ports.api)]).toEqual([true, true]);
  const { error } = await box.json(repo, ['start', 'fix', 'loop'], { status: 1 });
  expect(error.message).toContain('loop called isolate to start loop');
});

test('two starts at once give one server', async () => {
  const { box, repo } = await taskWith({ processes: { web: { run: 'node server.js', port: 'web' } } });
  await Promise.all([1, 2].map(() => box.json(repo, ['start', 'fix'])));
  const { web } = (await box.json(repo, ['logs', 'fix'])).logs;
  expect(web.filter((line) => line.startsWith('--- started'))).toHaveLength(1);
});

test('Ctrl-C ends the wait, gives the cursor back, and leaves the server to stop', async () => {
  const { box, repo } = await taskWith(never);
  const starting = atTerminal(box, repo, ['start', 'fix']);
  await shown(starting.stdout, /start web/);
  await untilWaiting(box, repo);
  starting.stdin.write('\x03');
  const { exitCode, stdout } = await starting;
  expect(exitCode).toBe(130);
  expect(stdout.lastIndexOf('\x1b[?25h')).toBeGreaterThan(stdout.lastIndexOf('\x1b[?25l'));

  expect((await box.json(repo, ['status', 'fix'])).processes.web.state).toBe('running');
  await box.json(repo, ['stop', 'fix']);
  expect(box.processes()).toEqual([]);
});
