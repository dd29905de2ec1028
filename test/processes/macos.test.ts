// The code that macOS runs in place of reading /proc. See `asOnMacOS` for what is real here.
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { linkPrograms } from '../databases/machine.js';
import { isRunning, pidFrom } from '../support/background.js';
import { column } from '../support/postgres.js';
import { writeScript } from '../support/repository.js';
import { command, read, sandbox, write } from '../support/sandbox.js';
import { isOpen, serverScript } from '../support/servers.js';
import { asOnMacOS } from '../support/without-proc.js';

async function taskWith(describe, name = 'shop') {
  const box = sandbox();
  const { ps } = asOnMacOS(box);
  const repo = await box.repo(
    { 'isolation.yaml': describe(box), 'server.js': serverScript() },
    { name, origin: false },
  );
  return { box, repo, ps, task: await box.json(repo, ['up', 'fix']) };
}

test('without /proc, an agent inside a task starts and ends its servers, and nothing else', async () => {
  const editor = '/Applications/Visual Studio Code.app/Contents/MacOS/Electron';
  const open = `bash -c 'exec -a "${editor}" sleep 600' >/dev/null 2>&1 & echo $! > ../editor;`;
  const { box, repo, task } = await taskWith(() => ({
    ports: ['web', 'api'],
    processes: {
      web: { run: `${open} node server.js`, port: 'web', ready: '/' },
      // An orphan whose variables cannot be read, like a next-server whose parent has crashed.
      api: { run: `env -i PORT=$PORT ${process.execPath} server.js &`, port: 'api' },
    },
  }));
  const { processes } = await box.json(repo, ['start', 'fix']);
  expect([processes.web.state, processes.api.state]).toEqual(['running', 'running']);
  const tag = `ISOLATE_OWNER=${task.env.ISOLATE_TASK_ID}/exec`;
  const bystander = await pidFrom(box.run(repo, 'sh', ['-c', 'echo $$; sleep 600; :', tag]));

  const down = await box.isolate(repo, ['exec', 'fix', '--', process.execPath, command, 'down', 'fix']);
  expect(down.exitCode, down.stderr).toBe(0);
  expect([await isOpen(task.ports.web), await isOpen(task.ports.api)]).toEqual([false, false]);
  expect([bystander, Number(read(task.path, '../editor'))].map(isRunning)).toEqual([true, true]);
});

test('without /proc, a task is in use when someone stands in it, whatever its path, and not by our own look', async () => {
  const { box, repo, task } = await taskWith(() => ({}), 'café \\ shop');
  await box.commit(task.path, { 'fix.txt': 'fixed\n' });
  await box.git(repo, 'merge', '--quiet', 'fix');
  const visit = box.run(task.path, 'sh', ['-c', 'echo $$; exec sleep 600']);
  const visitor = await pidFrom(visit);

  await box.json(repo, ['down', '--merged']);
  expect((await box.json(repo, ['list'])).tasks).toHaveLength(1);
  process.kill(visitor);
  await visit;
  await box.json(task.path, ['down', '--merged']);
  expect((await box.json(repo, ['list'])).tasks).toEqual([]);
});

test('without /proc, Postgres is found under a path with a space, and a forbidden ps is not read as "none"', async () => {
  const { box, repo, ps, task } = await taskWith((box) => ({
    postgres: { bin: linkPrograms(box, 'Application Support') },
    databases: { main: {} },
  }));
  const { url } = task.databases.main;
  const startedAt = await column(url, 'select pg_postmaster_start_time()');

  const working = read(ps);
  writeScript(ps, 'echo "ps: Operation not permitted" >&2; exit 1');
  for (const args of [
    ['exec', 'fix', '--', 'true'],
    ['down', 'fix'],
  ]) {
    const { exitCode, stderr } = await box.isolate(repo, args);
    expect([exitCode, stderr]).toEqual([1, expect.stringContaining('ps could not list the processes')]);
  }
  write(box.root, { 'macos/ps': working });
  expect(fs.existsSync(join(task.path, 'README.md'))).toBe(true);
  await box.json(repo, ['up', 'fix']);
  expect(await column(url, 'select pg_postmaster_start_time()')).toEqual(startedAt);
  await box.json(repo, ['shutdown']);
  await expect(column(url, 'select 1')).rejects.toThrow('ECONNREFUSED');
});

test('without /proc, a process that exits at once fails the start, however slow ps is', async () => {
  const { box, repo, ps } = await taskWith(() => ({ processes: { worker: 'exit 3', quitter: 'true' } }));
  write(box.root, { 'macos/ps': read(ps).replace('exec ', 'sleep 0.25; exec ') });

  for (const [name, how] of Object.entries({ worker: 'exited with status 3', quitter: 'exited before' })) {
    expect((await box.json(repo, ['start', 'fix', name], { status: 1 })).error.message).toContain(how);
  }
});
