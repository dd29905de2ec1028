import { status } from '../../index.js';
import type { Cli } from '../program.js';
import { renderTask } from '../render.js';

export function addStatus(cli: Cli): void {
  cli
    .command('status', 'show one task in depth', ['status feature-auth', 'status --json'])
    .argument('[task]', 'default: the task you are in')
    .action(async (name) => cli.terminal.result(await status({ ...cli.options(), name }), renderTask));
}
