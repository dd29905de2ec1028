import { Argument, Command } from '@commander-js/extra-typings';
import type { Cli } from '../program.js';

export function addCompletions(cli: Cli): void {
  cli
    .command('completions', 'print the completion script for a shell', [
      'completions bash > ~/.local/share/bash-completion/completions/isolate',
      'completions zsh > "${fpath[1]}/_isolate"',
      'completions fish > ~/.config/fish/completions/isolate.fish',
    ])
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
    .action(async (shell) => cli.terminal.result({ script: await scriptFor(shell) }, ({ script }) => script));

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
