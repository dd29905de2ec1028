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
    .action(async (shell) => (await import('@bomb.sh/tab')).script(shell, 'isolate', 'isolate'));

  // The scripts call this one with the words typed so far.
  const complete = new Command('complete').usage('-- <words>').action(async () => {
    await (await import('../complete.js')).complete(cli.program, cli.trailing());
  });
  cli.program.addCommand(complete, { hidden: true });
}
