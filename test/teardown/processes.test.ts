import { join } from 'node:path';
import { expect, test } from 'vitest';
import { answers, isRunning, pidFrom, server, startInTask } from '../support/background.js';
import { shop } from '../support/repository.js';
import { command, exists } from '../support/sandbox.js';

const detached = (script) =>
  `require('child_process').spawn(process.execPath, ['-e', ${JSON.stringify(script)}],
     { detached: true, stdio: 'inherit', cwd: '/' }).unref()`;

const servers = {
  'a server': server(),
  'a server that ignores SIGTERM': server(`process.on('SIGTERM', () => {})`),
  'a server that left its process group, its parent and the folder': detached(server()),
};

test.each(Object.keys(servers))('down ends %s, and not that of another task', async (kind) => {
  const box = await shop();
  const [task, other] = await Promise.all([box.up('fix'), box.up('fix-too')]);
  const pid = await startInTask(box, 'fix', servers[kind]);
  await startInTask(box, 'fix-too', server());
  expect(await answers(task.env.PORT)).toBe(true);

  await box.down('fix');
  expect(isRunning(pid)).toBe(false);
  expect(await answers(task.env.PORT)).toBe(false);
  expect(await answers(other.env.PORT)).toBe(true);
});

test('a shell or an editor standing in the folder survives, even with the variables of the task', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const editor = await pidFrom(box.run(path, 'sh', ['-c', 'echo $$; exec tail -f README.md > /dev/null']));
  const loaded = `eval "$('${process.execPath}' '${command}' env fix)"; echo $$; read line`;
  const terminal = await pidFrom(box.run(path, 'sh', ['-c', loaded]));
  const subshell = box.isolate(box.main, ['shell', 'fix'], { env: { SHELL: '/bin/sh' } });
  subshell.stdin.write('echo $$\n');
  const shell = await pidFrom(subshell);

  await box.down('fix');
  expect(exists(path)).toBe(false);
  expect([editor, terminal, shell].map(isRunning)).toEqual([true, true, true]);
});

test('a command run in the task can tear that task down', async () => {
  const box = await shop();
  const { path } = await box.up('fix');
  const script = `'${process.execPath}' '${command}' down && echo survived`;

  const { exitCode, stdout } = await box.isolate(box.main, ['exec', 'fix', '--', 'sh', '-c', script]);
  expect([exitCode, stdout.split('\n').at(-1)]).toEqual([0, 'survived']);
  expect(exists(path)).toBe(false);
  expect(await box.tasks()).toEqual([]);
});

test('a task of the same name in another repository keeps its server', async () => {
  const box = await shop();
  const blog = { ...box, main: await box.repo({}, { name: join('elsewhere', 'shop') }) };
  await box.up('fix');
  await box.json(blog.main, ['up', 'fix']);
  const pid = await startInTask(blog, 'fix', server());

  await box.down('--all');
  expect(isRunning(pid)).toBe(true);
  expect((await box.json(blog.main, ['list'])).tasks).toMatchObject([{ name: 'fix', state: 'ready' }]);
});
