import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { command, sandbox, write } from '../support/sandbox.js';
import { taskWith } from '../support/servers.js';

const shells = {
  bash: ['bash --norc', 'source /usr/share/bash-completion/bash_completion; source <(isolate completions bash)'],
  zsh: ['zsh -f', 'autoload -U compinit; compinit -u -D; source <(isolate completions zsh)'],
  fish: ['fish --no-config', 'set -g fish_autosuggestion_enabled 0; isolate completions fish | source'],
};

test.for(Object.keys(shells))('Tab completes commands, options, tasks and processes in %s', async (shell) => {
  const { box, repo } = await taskWith({ processes: { worker: 'sleep 600' } });
  await box.json(repo, ['up', 'payments']);
  write(box.root, { 'bin/.keep': '' });
  fs.symlinkSync(command, join(box.root, 'bin/isolate'));
  const env = { PATH: `${box.root}/bin:${process.env.PATH}`, HOME: box.root };
  const tmux = (...args) => box.run(repo, 'tmux', ['-S', join(box.root, 'tmux'), '-f', '/dev/null', ...args], { env });
  const screen = () => expect.poll(async () => (await tmux('capture-pane', '-p')).stdout, { timeout: 30_000 });
  onTestFinished(() => void tmux('kill-server'));

  const [program, load] = shells[shell];
  await tmux('new-session', '-d', '-x', '200', '-y', '50', program);
  await tmux('send-keys', `${load}; echo loaded | tr a-z A-Z`, 'Enter');
  await screen().toContain('LOADED');
  for (const [typed, completed] of [
    ['isolate rest', 'isolate restart'],
    ['isolate down pay', 'isolate down payments'],
    ['isolate down --dry', 'isolate down --dry-run'],
    ['isolate logs fix wor', 'isolate logs fix worker'],
  ]) {
    await tmux('send-keys', 'C-u', typed, 'Tab');
    await screen().toContain(completed);
  }
});

test.for(Object.keys(shells))('with --json the script for %s is in one document', async (shell) => {
  const box = sandbox();
  const { stdout } = await box.isolate(box.root, ['completions', shell]);
  expect(stdout).toContain('isolate complete');
  expect(await box.json(box.root, ['completions', shell])).toEqual({ script: stdout });
});
