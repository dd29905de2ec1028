import { restart, start, stop } from '../../index.js';
import type { Cli } from '../program.js';
import { renderTask } from '../render.js';

const verbs = [
  ['start', 'start dev servers, and wait until they are ready', start],
  ['stop', 'stop dev servers, with all that they started', stop],
  ['restart', 'stop dev servers, and start them again', restart],
] as const;

export function addProcesses(cli: Cli): void {
  for (const [verb, description, operation] of verbs) {
    cli
      .command(verb, description, [`${verb} feature-auth`, `${verb} feature-auth api`])
      .argument('[task]', 'default: the task you are in')
      .argument('[process...]', 'default: all')
      .action(async (name, processes) => {
        cli.terminal.result(await operation({ ...cli.options(), name, processes }), renderTask);
      });
  }
}
