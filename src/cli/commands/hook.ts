import { isatty } from 'node:tty';
import { Argument } from '@commander-js/extra-typings';
import { IsolateError } from '../../errors.js';
import type { OnProgress } from '../../index.js';
import type { Cli } from '../program.js';

const hooks = {
  create: async () => (await import('../../hosts/claude/create.js')).createHook,
  remove: async () => (await import('../../hosts/claude/remove.js')).removeHook,
  'session-start': async () => (await import('../../hosts/claude/session.js')).sessionStartHook,
  context: async () => (await import('../../hosts/claude/session.js')).contextHook,
  guard: async () => (await import('../../hosts/guard/guard.js')).guard,
  env: async () => (await import('../../hosts/claude/shell.js')).envHook,
} satisfies Record<string, () => Promise<(event: string, onProgress: OnProgress) => Promise<string>>>;

export function addHook(cli: Cli): void {
  const { terminal } = cli;
  cli
    .command('hook', 'answer an event of Claude Code, which runs this itself', ['hook create < event.json'])
    .addArgument(new Argument('<hook>', 'which one').choices(Object.keys(hooks) as (keyof typeof hooks)[]))
    .action(async (name) => {
      const hook = await hooks[name]();
      const output = await hook(name === 'env' ? '' : await readInput(), terminal.onProgress);
      terminal.result({ output }, () => output);
    });
}

async function readInput(): Promise<string> {
  if (!isatty(0)) return (await import('node:stream/consumers')).text(process.stdin);
  throw new IsolateError('usage', 'A hook reads its event from stdin.', 'To set them up: isolate integrate claude');
}
