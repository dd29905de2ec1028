import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { exists, sandbox } from '../support/sandbox.js';
import { atTerminal, shown } from '../support/terminal.js';

const box = sandbox({}, afterAll);
const shop = await box.repo({ 'isolation.yaml': { env: { NAME: '${task.name}' } }, 'apps/api/index.js': '' });
const task = await box.json(shop, ['up', 'fix']);
const exec = (args, options = {}) => box.isolate(shop, ['exec', 'fix', '--', ...args], options);

test('a command runs in the task with its variables, which override inherited ones', async () => {
  const result = await exec(['sh', '-c', 'echo $NAME $OTHER; pwd; echo aside >&2'], { env: { NAME: 'a', OTHER: 'b' } });
  expect(result).toMatchObject({ exitCode: 0, stdout: `fix b\n${task.path}`, stderr: 'aside' });
});

test('with no name it runs in the task of the current folder, and stays in that folder', async () => {
  const api = join(task.path, 'apps/api');
  expect((await box.isolate(api, ['exec', '--', 'printenv', 'PWD'])).stdout).toBe(api);
  expect((await box.isolate(box.root, ['-C', api, 'exec', '--', 'pwd'])).stdout).toBe(api);
  expect((await box.json(shop, ['exec', '--', 'pwd'], { status: 2 })).error.hint).toMatch(/isolate/);
});

test('arguments arrive as they were given, options of ours among them', async () => {
  const args = ['a  b', '', '$NAME', '${task.name}', '*', '--json', '--help', '-C', '--', "it's"];
  const { stdout } = await exec(['sh', '-c', 'printf "[%s]" "$@"', 'sh', ...args]);
  expect(stdout).toBe(args.map((arg) => `[${arg}]`).join(''));
});

test('stdin and the exit status pass through', async () => {
  const input = 'line\n'.repeat(100_000);
  const result = await exec(['sh', '-c', 'cat; exit 42'], { input, stripFinalNewline: false });
  expect(result).toMatchObject({ exitCode: 42, stderr: '' });
  expect(result.stdout === input).toBe(true);
});

test('a command that dies by a signal, or does not exist, is reported as a shell would', async () => {
  const killed = await exec(['sh', '-c', 'kill -TERM $$']);
  expect(killed.signal === 'SIGTERM' || killed.exitCode === 143).toBe(true);
  const missing = await exec(['no-such-program']);
  expect(missing.failed).toBe(true);
  expect(missing.stderr).toContain('no-such-program');
});

const listener = (signal) => `let count = 0;
  process.on('${signal}', () => console.log('signal', ++count));
  process.stdin.on('data', () => process.exit(10 + count));
  console.log('listening');`;

test.each(['SIGTERM', 'SIGINT', 'SIGHUP'])('%s reaches the command, which decides when to end', async (signal) => {
  const running = exec(['node', '-e', listener(signal)]);
  await shown(running.stdout, /listening/);
  process.kill(running.pid, signal);
  await shown(running.stdout, /signal 1/);
  running.stdin.write('end\n');
  expect((await running).exitCode).toBe(11);
});

test('at a terminal the command owns it, and one Ctrl-C arrives once', async () => {
  const script = `if (!process.stdin.isTTY || !process.stdout.isTTY) process.exit(1); ${listener('SIGINT')}`;
  const running = atTerminal(box, shop, ['exec', 'fix', '--', 'node', '-e', script]);
  await shown(running.stdout, /listening/);
  running.stdin.write('\x03');
  await shown(running.stdout, /signal 1/);
  running.stdin.write('end\n');
  expect((await running).exitCode).toBe(11);
});

test('`up -- <command>` makes the task, then runs the command in it', async () => {
  const result = await box.isolate(shop, ['up', 'next', '--', 'sh', '-c', 'cat; echo $NAME; touch ran; exit 7'], {
    input: 'in ',
  });
  expect(result).toMatchObject({ exitCode: 7, stdout: 'in next' });
  expect(exists(`${shop}.worktrees/next/ran`)).toBe(true);

  const invented = await box.isolate(shop, ['up', '--', 'printenv', 'NAME']);
  expect(invented.stdout).toMatch(/^[a-z]+-[a-z]+-[a-z]+$/);
});

test("`shell` opens the user's shell in the task", async () => {
  const input = 'echo $NAME $BASH_VERSINFO; pwd; exit 5\n';
  const result = await box.isolate(shop, ['shell', 'fix'], { input, env: { SHELL: '/bin/bash' } });
  expect(result.exitCode).toBe(5);
  expect(result.stdout.split('\n')).toEqual([expect.stringMatching(/^fix \d+$/), task.path]);
});
