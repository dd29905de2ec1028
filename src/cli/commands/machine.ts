import { Argument, Command } from '@commander-js/extra-typings';
import { shutdown, warm } from '../../index.js';
import type { Cli } from '../program.js';
import { count, renderSpares } from '../render.js';

export function addMachine(cli: Cli): void {
  const { terminal } = cli;
  cli.command('warm', 'fill the spares now, and wait until they are ready', ['warm']).action(async () => {
    terminal.result(await warm(cli.options()), ({ spares }) => renderSpares(spares));
  });

  cli.command('shutdown', 'stop every process that isolate runs; data stays', ['shutdown']).action(async () => {
    const result = await shutdown(cli.options());
    const stopped = [count(result.processes, 'process', 'processes'), count(result.servers, 'Postgres server')];
    terminal.result(result, () => `Stopped ${stopped.join(' and ')}.`);
  });

  cli
    .command('completions', 'print the completion script for a shell', [
      'completions bash > ~/.local/share/bash-completion/completions/isolate',
      'completions zsh > "${fpath[1]}/_isolate"',
      'completions fish > ~/.config/fish/completions/isolate.fish',
    ])
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
    .action(async (shell) => terminal.result({ script: await scriptFor(shell) }, ({ script }) => script));

  // The scripts call this one with the words typed so far.
  const complete = new Command('complete').usage('-- <words>').action(async () => {
    await (await import('../complete.js')).complete(cli.program, cli.trailing());
  });
  cli.program.addCommand(complete, { hidden: true });
}

/** The library gives its script to `console.log`, and has no call that returns it. */
async function scriptFor(shell: string): Promise<string> {
  const { script } = await import('@bomb.sh/tab');
  const { log } = console;
  const printed: string[] = [];
  console.log = (text: string) => printed.push(text);
  try {
    script(shell, 'isolate', 'isolate');
  } finally {
    console.log = log;
  }
  return printed.join('\n');
}
