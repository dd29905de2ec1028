import { gc } from '../../index.js';
import type { Cli } from '../program.js';
import { paint } from '../terminal.js';
import { renderRemoved } from './down.js';

export function addGc(cli: Cli): void {
  cli
    .command('gc', 'reclaim what crashes and other tools left', ['gc', 'gc --older-than 7d --dry-run', 'gc --global'])
    .option('--older-than <age>', 'also tear down clean tasks that have been idle for 30m, 12h, 7d, 2w...')
    .option('--global', 'in every repository on this machine')
    .option('--force', 'with --global: also drop the databases of repositories that are no longer there')
    .option('--dry-run', 'say what would happen, and change nothing')
    .action(async (flags) => {
      cli.terminal.result(await gc({ ...cli.options(), ...flags }), ({ tasks, kept }) => {
        const removed = tasks.map((task) => renderRemoved(task, flags.dryRun === true));
        const staying = kept.map(({ name, reason }) => `${paint('bold', name)} stays\n${reason.replace(/^/gm, '  ')}`);
        return [...removed, ...staying].join('\n') || 'Nothing to reclaim.';
      });
    });
}
