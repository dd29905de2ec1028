import { basename } from 'node:path';
import { list } from '../../index.js';
import type { TaskSummary } from '../../types.js';
import type { Cli } from '../program.js';
import { age, header, stateWord, table } from '../render.js';

export function addList(cli: Cli): void {
  cli
    .command('list', "show this repository's tasks", ['list', 'list --global --json'])
    .alias('ls')
    .option('--global', 'those of every repository on this machine')
    .action(async (flags) => {
      const row = (task: TaskSummary): string[] => [
        flags.global ? `${basename(task.repo)}: ${task.name}` : task.name,
        stateWord(task.state),
        task.branch ?? '(detached)',
        Object.values(task.urls)[0] ?? '',
        age(task.createdAt),
      ];
      cli.terminal.result(await list({ ...cli.options(), ...flags }), ({ tasks }) =>
        tasks.length > 0
          ? table([header('TASK', 'STATE', 'BRANCH', 'URL', 'AGE'), ...tasks.map(row)])
          : 'No tasks. `isolate up <name>` makes one.',
      );
    });
}
