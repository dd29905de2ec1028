import { InvalidArgumentError } from '@commander-js/extra-typings';
import { IsolateError } from '../../errors.js';
import { logs } from '../../index.js';
import type { Cli } from '../program.js';
import { paint } from '../terminal.js';

export function addLogs(cli: Cli): void {
  const { terminal } = cli;
  cli
    .command('logs', 'show what dev servers and steps have printed', [
      'logs feature-auth -f',
      'logs feature-auth web -n 20',
      'logs feature-auth install',
    ])
    .argument('[task]', 'default: the task you are in')
    .argument('[process...]', 'default: all dev servers')
    .option('-f, --follow', 'keep printing new lines')
    .option('-n, --lines <count>', 'how many of the last lines', wholeNumber, 100)
    .action(async (name, processes, { follow, lines }) => {
      const options = { ...cli.options(), name, processes, lines };
      const spell = (source: string, line: string): string =>
        processes.length === 1 ? line : `${paint('dim', `${source} |`)} ${line}`;
      if (follow && terminal.json) {
        throw new IsolateError(
          'usage',
          '--follow never ends, and --json prints one document.',
          'Use one or the other.',
        );
      }
      if (follow) await logs({ ...options, follow: (source, line) => terminal.write(`${spell(source, line)}\n`) });
      else {
        terminal.result(await logs(options), (result) =>
          Object.entries(result.logs)
            .flatMap(([source, all]) => all.map((line) => spell(source, line)))
            .join('\n'),
        );
      }
    });
}

function wholeNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}
