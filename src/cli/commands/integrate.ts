import { Argument, Option } from '@commander-js/extra-typings';
import { type IntegrateResult, integrate } from '../../index.js';
import type { Cli } from '../program.js';
import { shortPath } from '../render.js';

export function addIntegrate(cli: Cli): void {
  const hosts = ['claude', 'cursor', 'codex', 'conductor', 'worktrunk'] as const;
  const scopes = ['local', 'project', 'user'] as const;
  cli
    .command('integrate', "give a task to each of an agent host's worktrees", [
      'integrate claude',
      'integrate claude --remove',
      'integrate cursor',
    ])
    .addArgument(new Argument('<host>', "Claude Code's settings are edited; the others get a snippet").choices(hosts))
    .option('--remove', "take the hooks out of Claude Code's settings")
    .addOption(new Option('--scope <scope>', "which of Claude Code's settings (default: local)").choices(scopes))
    .action(async (host, flags) => {
      const result = await integrate({ ...cli.options(), ...flags, host });
      cli.terminal.result(result, () => render(result, flags.remove === true));
    });
}

function render({ path, changed, snippet }: IntegrateResult, remove: boolean): string {
  if (snippet !== null) return snippet;
  const file = shortPath(path);
  if (remove) return changed ? `Took the hooks out of ${file}` : `${file} has none of the hooks`;
  return `${changed ? 'Added the hooks to' : 'The hooks are already in'} ${file}\n\nNext: claude --worktree my-task`;
}
