import { path } from '../../index.js';
import type { Cli } from '../program.js';

export function addPath(cli: Cli): void {
  cli
    .command('path', "print a task's folder", ['path feature-auth'])
    .argument('[task]', 'default: the task you are in')
    .action(async (name) => {
      cli.terminal.result({ path: await path({ ...cli.options(), name }) }, (result) => result.path);
    });
}
