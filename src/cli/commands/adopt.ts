import { adopt } from '../../index.js';
import type { Cli } from '../program.js';
import { renderTask } from '../render.js';

export function addAdopt(cli: Cli): void {
  cli
    .command('adopt', 'give a worktree that something else created the runtime of a task', [
      'adopt',
      'adopt ../shop-fix',
    ])
    .argument('[dir]', 'default: the worktree you are in')
    .option('--name <task>', "default: the name of the worktree's folder")
    .option('--start', 'start its dev servers too')
    .option('--trust', 'go on, though it holds a pull request from a fork')
    .action(async (dir, flags) => cli.terminal.result(await adopt({ ...cli.options(), ...flags, dir }), renderTask));
}
