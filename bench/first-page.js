// Contenders that go from no task to an answer of 200 from each of the app's dev servers.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import getPort from 'get-port';
import { typedCommands } from './contenders.js';

export const startWithIsolate =
  ({ app, isolate, checkTask, settle }) =>
  async ({ name, record }) => {
    const start = performance.now();
    const task = JSON.parse((await isolate('up', name, '--start', '--json')).stdout);
    await Promise.all(Object.keys(app.servers).map((server) => firstPage(task.ports[server])));
    record('isolate up --start, to the first 200', performance.now() - start);
    await checkTask(task.path, task.databases.main.url);
    await isolate('down', name);
    await settle();
  };

/** The way to the first page passes through a ready checkout, so one run gives both figures. */
export const startByHand =
  (project) =>
  async ({ name, record }) => {
    const { folder, url, create, check, remove } = typedCommands(project, name);
    const servers = await Promise.all(
      Object.values(project.app.servers).map(async (server) => ({ ...server, port: await getPort() })),
    );
    const start = performance.now();
    await create();
    record('create by hand', performance.now() - start);

    const running = servers.map(({ folder: cwd, run, port }) => {
      const env = { PORT: String(port), DATABASE_URL: url };
      return project.shell(run, { cwd: join(folder, cwd), env, detached: true });
    });
    const stop = () => {
      for (const { pid, exitCode } of running) if (exitCode === null) process.kill(-pid, 'SIGKILL');
    };
    process.prependListener('exit', stop);
    await Promise.race([Promise.all(servers.map(({ port }) => firstPage(port))), ...running]);
    record('by hand, to the first 200', performance.now() - start);
    process.off('exit', stop);
    stop();
    await Promise.allSettled(running);

    await check();
    await remove();
    await project.settle();
  };

async function firstPage(port) {
  const signal = AbortSignal.timeout(120_000);
  for (;;) {
    const response = await fetch(`http://localhost:${port}/`, { signal }).catch(() => signal.throwIfAborted());
    if (response) {
      const body = await response.text();
      assert(response.status === 200 && body.includes('Shop'), `Port ${port} answered ${response.status}: ${body}`);
      return;
    }
    await setTimeout(20);
  }
}
