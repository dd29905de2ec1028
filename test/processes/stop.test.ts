import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isRunning } from '../support/background.js';
import { mayUnshare } from '../support/namespaces.js';
import { command, read } from '../support/sandbox.js';
import { ask, isOpen, lineOf, serverScript, taskWith } from '../support/servers.js';
import { pathWith } from '../support/tools.js';

test('stop returns only when a server under pnpm and sh, which ignores SIGTERM, has freed its port', async () => {
  const { box, repo, task } = await taskWith(
    { dependencies: false, processes: { web: { run: 'pnpm dev', port: 'web' } } },
    {
      'package.json': { scripts: { dev: 'sh -c "node server.js; true"' } },
      'server.js': serverScript("process.on('SIGTERM', () => console.log('not leaving'));"),
    },
    { PATH: await pathWith('pnpm10') },
  );
  await box.json(repo, ['start', 'fix']);

  expect((await box.json(repo, ['stop', 'fix'])).processes.web).toMatchObject({ state: 'stopped' });
  expect(await isOpen(task.ports.web)).toBe(false);
  expect(box.processes()).toEqual([]);
  expect((await box.json(repo, ['logs', 'fix'])).logs.web).toContain('not leaving');
});

test('a server that detached, or emptied its environment, is still the task’s', async () => {
  const { box, repo, task } = await taskWith({
    ports: ['web', 'api'],
    processes: {
      web: { run: 'setsid node server.js >/dev/null 2>&1 &', port: 'web' },
      api: { run: `env -i PORT=$PORT ${process.execPath} server.js; true`, port: 'api' },
    },
  });
  await box.json(repo, ['start', 'fix']);

  const { processes } = await box.json(repo, ['stop', 'fix', 'web']);
  expect([processes.web.state, processes.api.state]).toEqual(['stopped', 'running']);
  expect([await isOpen(task.ports.web), await isOpen(task.ports.api)]).toEqual([false, true]);
  await box.json(repo, ['down', 'fix']);
  expect(await isOpen(task.ports.api)).toBe(false);
  expect(box.processes()).toEqual([]);
});

test('stop leaves a server that exec started, and shutdown ends both kinds', async () => {
  const { box, repo, task } = await taskWith({
    ports: ['web', 'api'],
    processes: { api: { run: 'node server.js', port: 'api' } },
  });
  const agent = box.isolate(repo, ['exec', 'fix', '--', 'node', 'server.js']);
  await lineOf(agent, /listening/);
  await box.json(repo, ['start', 'fix']);
  await box.json(repo, ['stop', 'fix']);
  expect(await isOpen(task.ports.web)).toBe(true);

  await box.json(repo, ['start', 'fix']);
  await box.json(repo, ['shutdown']);
  expect((await agent).exitCode).toBe(143);
  expect(box.processes()).toEqual([]);
});

test('after a reboot, a program that has a server’s old pid is not taken for it, and survives', async () => {
  const { box, repo, task } = await taskWith({ processes: { web: { run: 'exec node server.js', port: 'web' } } });
  await box.json(repo, ['start', 'fix']);
  const { pid } = await ask(task.ports.web);
  for (const own of box.processes()) process.kill(own, 'SIGKILL');

  // In a pid namespace of its own, the next pid is ours to choose, and no other test can take it first.
  const script = `echo $(($1 - 1)) > /proc/sys/kernel/ns_last_pid
sleep 600 &
echo $! > ../pid; shift
"$@" status fix --json > ../status.json && "$@" stop fix && "$@" down fix && kill -0 $!`;
  const inside = ['sh', '-ec', script, 'sh', String(pid), process.execPath, command];
  const apart = [...mayUnshare, '--pid', '--fork', '--mount-proc'];
  const { exitCode, stderr } = await box.run(repo, 'unshare', [...apart, ...inside]);

  expect(exitCode, stderr).toBe(0);
  expect(Number(read(box.root, 'pid'))).toBe(pid);
  expect(JSON.parse(read(box.root, 'status.json')).processes.web.state).toBe('stopped');
});

test('a browser or an editor that a server opened outlives the task, unless it is headless', async () => {
  const open = (program) => `${program} >/dev/null 2>&1 & echo $! >> ../pids;`;
  const opened = ['../firefox', '../code', '../firefox --headless'].map(open).join(' ');
  const { box, repo, task } = await taskWith({ processes: { web: { run: `${opened} node server.js`, port: 'web' } } });
  for (const name of ['firefox', 'code']) {
    writeFileSync(join(task.path, '..', name), '#!/bin/sh\nsleep 600\n', { mode: 0o755 });
  }
  await box.json(repo, ['start', 'fix']);
  const pids = read(task.path, '../pids').trim().split('\n').map(Number);

  expect((await box.json(repo, ['stop', 'fix'])).processes.web.state).toBe('stopped');
  expect(pids.map(isRunning)).toEqual([true, true, false]);
  await box.json(repo, ['down', 'fix']);
  expect(pids.map(isRunning)).toEqual([true, true, false]);
});

test('a server started from the task’s shell is still one that stop ends', async () => {
  const { box, repo, task } = await taskWith({ processes: { web: { run: 'node server.js', port: 'web' } } });
  const input = `'${process.execPath}' '${command}' start\n`;
  expect((await box.isolate(repo, ['shell', 'fix'], { env: { SHELL: '/bin/sh' }, input })).exitCode).toBe(0);
  await box.json(repo, ['stop', 'fix']);
  expect(await isOpen(task.ports.web)).toBe(false);
});
