import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { command, exists, read, sandbox, write } from '../support/sandbox.js';

async function setUp() {
  const box = sandbox();
  const bin = join(box.root, 'bin');
  fs.mkdirSync(bin);
  fs.symlinkSync(command, join(bin, 'isolate'));
  Object.assign(box.env, { HOME: box.root, CLAUDE_CONFIG_DIR: undefined, PATH: `${bin}:${box.env.PATH}` });
  const repo = await box.repo();
  return { box, repo, file: join(repo, '.claude/settings.local.json') };
}

const commandsOf = (file, event) =>
  JSON.parse(read(file)).hooks[event].flatMap(({ hooks }) => hooks.map((hook) => hook.command));

test('the hooks join what is there, once, and leave the file as it was when removed', async () => {
  const { box, repo, file } = await setUp();
  const theirs = {
    permissions: { allow: ['Bash(ls *)'] },
    hooks: { PreToolUse: [{ matcher: 'Bash', hooks: [{ type: 'command', command: './lint.sh' }] }], Stop: [] },
    model: 'opus',
  };
  const text = `${JSON.stringify(theirs, null, '\t')}\n`.replaceAll('\n', '\r\n');
  write(box.root, { 'dotfiles/claude.json': `\uFEFF${text}` });
  fs.chmodSync(join(box.root, 'dotfiles/claude.json'), 0o600);
  fs.mkdirSync(dirname(file));
  fs.symlinkSync(join(box.root, 'dotfiles/claude.json'), file);

  expect(await box.json(repo, ['integrate', 'claude'])).toMatchObject({ path: file, changed: true, notices: [] });
  expect((await box.json(repo, ['integrate', 'claude'])).changed).toBe(false);
  expect(JSON.parse(read(file))).toMatchObject({ permissions: theirs.permissions, model: 'opus' });
  expect(commandsOf(file, 'PreToolUse')).toEqual(['./lint.sh', 'isolate hook guard']);
  expect(commandsOf(file, 'WorktreeCreate')).toEqual(['isolate hook create']);
  expect(await box.git(repo, 'status', '--porcelain')).toBe('');

  expect((await box.json(repo, ['integrate', 'claude', '--remove'])).changed).toBe(true);
  expect(read(box.root, 'dotfiles/claude.json')).toBe(text);
  expect(fs.statSync(file).mode & 0o777).toBe(0o600);
});

test('each scope has its file, and a file that held only the hooks goes with them', async () => {
  const { box, repo, file } = await setUp();
  const files = { project: join(repo, '.claude/settings.json'), user: join(box.root, '.claude/settings.json') };
  const { path: task } = await box.json(repo, ['up', 'fix']);
  expect((await box.json(task, ['integrate', 'claude'])).path).toBe(file);
  for (const [scope, path] of Object.entries(files)) {
    await box.json(repo, ['integrate', 'claude', '--scope', scope]);
    expect(commandsOf(path, 'SessionStart')).toEqual(['isolate hook session-start']);
  }
  const { notices } = await box.json(repo, ['integrate', 'claude', '--remove']);
  expect(exists(file)).toBe(false);
  expect(notices).toEqual(Object.values(files).map((path) => expect.stringContaining(path)));
});

test('a copy that is not on PATH is named by its path, until there is one', async () => {
  const { box, repo, file } = await setUp();
  const bin = join(box.root, 'only-git');
  fs.mkdirSync(bin);
  fs.symlinkSync((await box.run(repo, 'which', ['git'])).stdout, join(bin, 'git'));
  const { notices } = await box.json(repo, ['integrate', 'claude'], { env: { PATH: bin } });
  expect(notices.join()).toContain('not on PATH');
  expect(commandsOf(file, 'WorktreeRemove')).toEqual([`${command} hook remove`]);

  await box.json(repo, ['integrate', 'claude']);
  expect(commandsOf(file, 'WorktreeRemove')).toEqual(['isolate hook remove']);
});

test('a command that the user has built around a hook is neither replaced, doubled nor removed', async () => {
  const { box, repo, file } = await setUp();
  const own = './audit.sh && mise exec -- isolate hook guard';
  write(repo, { '.claude/settings.local.json': { hooks: { PreToolUse: [{ hooks: [{ command: own }] }] } } });
  await box.json(repo, ['integrate', 'claude']);
  expect(commandsOf(file, 'PreToolUse')).toEqual([own]);
  expect((await box.json(repo, ['integrate', 'claude', '--remove'])).notices.join()).toContain('were kept');
  expect(JSON.parse(read(file))).toEqual({ hooks: { PreToolUse: [{ hooks: [{ command: own }] }] } });
});

test("the user's own settings need no repository, and the others do", async () => {
  const { box } = await setUp();
  const { path } = await box.json(box.root, ['integrate', 'claude', '--scope', 'user']);
  expect(commandsOf(path, 'WorktreeCreate')).toEqual(['isolate hook create']);
  expect((await box.isolate(box.root, ['integrate', 'claude'])).stderr).toContain('not in a git repository');
});

test('broken settings are left alone, and a rival create hook is kept and named', async () => {
  const { box, repo, file } = await setUp();
  for (const text of ['{ "env": { "KEY": hunter2 } }', '[]', '{ "hooks": { "Stop": {} } }']) {
    write(repo, { '.claude/settings.local.json': text });
    const { error } = await box.json(repo, ['integrate', 'claude'], { status: 2 });
    expect(error.message).toContain(file);
    expect(error.message).not.toContain('hunter2');
    expect(read(file)).toBe(text);
  }
  write(repo, { '.claude/settings.local.json': { hooks: { WorktreeCreate: [{ hooks: [{ command: 'wt new' }] }] } } });
  expect((await box.json(repo, ['integrate', 'claude'])).notices.join()).toContain('another WorktreeCreate hook');
  expect(commandsOf(file, 'WorktreeCreate')).toEqual(['wt new', 'isolate hook create']);
});
