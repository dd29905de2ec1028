import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { command, exists, read, sandbox, write } from '../support/sandbox.js';
import { atTerminal } from '../support/terminal.js';

const soon = (value) => expect.poll(value, { timeout: 60_000 });

async function withTmux() {
  const box = sandbox({ SHELL: '/bin/sh', TERM: 'xterm' });
  Object.assign(box.env, { TMUX_TMPDIR: box.root, HOME: box.root, TMUX: undefined, TMUX_PANE: undefined });
  const repo = await box.repo({ 'isolation.yaml': { env: { TOKEN: 'token-of-${task.name}' } } }, { name: 'my #shop' });
  const tmux = async (...args) => (await box.run(box.root, 'tmux', args)).stdout;
  const sessions = async () => (await tmux('list-sessions', '-F', '#S')).split('\n').filter(Boolean);
  return { box, repo, tmux, sessions };
}

test("each pane has its task's folder and variables, and the session alone goes with the task", async () => {
  const { box, repo, tmux, sessions } = await withTmux();
  const one = await box.json(repo, ['up', 'one', '--tmux']);
  expect(one.tmux.socket.startsWith(box.root)).toBe(true);
  expect((await box.json(repo, ['up', 'one', '--tmux'])).tmux).toEqual(one.tmux);
  await tmux('new-session', '-d', '-s', `${one.tmux.session}-notes`);
  const script = 'echo "$TOKEN $PWD $1" > "$0"; exec cat';
  await box.json(repo, ['up', 'two', '--tmux', '--', 'sh', '-c', script, join(box.root, 'two'), '$(id) #S;']);
  await soon(() => read(box.root, 'two')).toBe(`token-of-two ${repo}.worktrees/two $(id) #S;\n`);

  await tmux('new-window', '-t', `=${one.tmux.session}:`);
  await tmux('send-keys', '-t', `=${one.tmux.session}:`, `echo "$PORT $PWD" > ${box.root}/one`, 'Enter');
  await soon(() => read(box.root, 'one')).toBe(`${one.env.PORT} ${one.path}\n`);
  expect(await tmux('show-environment', '-g')).not.toContain('token-of');
  const ps = await box.run(repo, 'ps', ['-ww', '-o', 'args=', '-p', box.processes().join(',')]);
  expect(ps.stdout).toContain('tmux');
  expect(ps.stdout).not.toContain('token-of');

  write(one.path, { 'draft.txt': 'Unsaved' });
  await box.json(repo, ['down', 'one'], { status: 3 });
  expect(await sessions()).toHaveLength(3);
  await box.json(repo, ['down', '--all', '--force'], { env: { TMUX_TMPDIR: join(box.root, 'state') } });
  expect(await sessions()).toEqual([`${one.tmux.session}-notes`]);
});

test('at a terminal it attaches, and `down` typed in the session finishes before the session ends', async () => {
  const { box, repo, tmux, sessions } = await withTmux();
  const client = atTerminal(box, repo, ['up', 'fix', '--tmux']);
  await soon(() => tmux('list-clients', '-F', '#S')).toContain('fix');
  const [session] = await sessions();

  await tmux('send-keys', '-t', `=${session}:`, `${process.execPath} ${command} down > ${box.root}/said`, 'Enter');
  expect((await client).exitCode).toBe(0);
  expect(read(box.root, 'said')).toContain('fix is removed');
  expect(await sessions()).toEqual([]);
  expect((await box.json(repo, ['list'])).tasks).toEqual([]);
});

test('without tmux, the error says so and the task is there', async () => {
  const { box, repo } = await withTmux();
  const bin = join(box.root, 'bin');
  fs.mkdirSync(bin);
  fs.symlinkSync((await box.run(repo, 'which', ['git'])).stdout, join(bin, 'git'));
  const { error } = await box.json(repo, ['up', 'fix', '--tmux'], { status: 1, env: { PATH: bin } });
  expect(error.message).toContain('tmux is not on PATH');
  expect(exists(`${repo}.worktrees/fix`)).toBe(true);
});
