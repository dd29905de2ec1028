import fs from 'node:fs';
import { expect, test } from 'vitest';
import { ask, lineOf, serverScript, taskWith } from '../support/servers.js';

test('logs shows the last lines of each server and of a named step, and follows until the task goes', async () => {
  const { box, repo, task } = await taskWith(
    {
      setup: ['echo prepared'],
      processes: { web: { run: 'node server.js', port: 'web' }, worker: 'echo one; echo two; sleep 600' },
    },
    { 'server.js': serverScript("process.on('SIGUSR2', () => console.error('poked'));") },
  );
  await box.json(repo, ['start', 'fix']);

  expect((await box.isolate(repo, ['logs', 'fix', '-n', '1'])).stdout).toBe('web | listening\nworker | two');
  expect(await box.json(task.path, ['logs', 'worker', '-n', '2'])).toEqual({ logs: { worker: ['one', 'two'] } });
  expect((await box.isolate(repo, ['logs', 'fix', 'setup'])).stdout).toBe('prepared');

  const follower = box.isolate(repo, ['logs', 'fix', 'web', '-f']);
  const poked = lineOf(follower, /poked/);
  await lineOf(follower, /listening/);
  process.kill((await ask(task.ports.web)).pid, 'SIGUSR2');
  await poked;
  await box.json(repo, ['down', 'fix']);
  expect((await follower).exitCode).toBe(0);
});

test('a log stays bounded, and keeps its end', async () => {
  const flood = `node -e "for (let i = 0; i < 30000; i++) console.log(i, 'x'.repeat(1000))" | cat`;
  const endless = "head -c 10000000 /dev/zero | tr '\\0' y; echo";
  const { box, repo } = await taskWith({
    processes: { web: { run: `${flood}; ${endless}; node server.js`, port: 'web' } },
  });
  await box.json(repo, ['start', 'fix']);

  const files = fs
    .readdirSync(`${box.home}/repos`, { recursive: true })
    .map((name) => fs.statSync(`${box.home}/repos/${name}`));
  expect(files.reduce((sum, file) => sum + (file.isFile() ? file.size : 0), 0)).toBeLessThan(8.1 * 1024 * 1024);
  await expect.poll(async () => (await box.json(repo, ['logs', 'fix', '-n', '1'])).logs.web).toEqual(['listening']);
});
