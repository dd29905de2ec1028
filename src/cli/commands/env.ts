import { Option } from '@commander-js/extra-typings';
import { env } from '../../index.js';
import { quoteForShell } from '../../profile/shell.js';
import { envLine } from '../../resources/env/spelling.js';
import type { Cli } from '../program.js';

const spellings = {
  sh: (key: string, value: string): string => `export ${key}=${quoteForShell(value)}`,
  fish: (key: string, value: string): string => `set -gx ${key} '${value.replace(/['\\]/g, '\\$&')}'`,
  dotenv: envLine,
};

export function addEnv(cli: Cli): void {
  cli
    .command('env', "print a task's variables", ['env feature-auth', 'env --format fish | source'])
    .argument('[task]', 'default: the task you are in')
    .addOption(new Option('--format <format>', 'how to spell them').choices(['sh', 'fish', 'dotenv']).default('sh'))
    .action(async (name, { format }) => {
      const variables = await env({ ...cli.options(), name });
      const lines = (): string[] => Object.entries(variables).map(([key, value]) => spellings[format](key, value));
      cli.terminal.result({ env: variables }, () => lines().join('\n'));
    });
}
