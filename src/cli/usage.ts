import type { CommanderError, CommandUnknownOpts } from '@commander-js/extra-typings';
import { IsolateError } from '../errors.js';

export const takesCommand = (command: CommandUnknownOpts): boolean => command.usage().includes('-- <');

const fullName = (command: CommandUnknownOpts): string =>
  command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();

/** Makes Commander throw in place of exiting: our own error for bad usage, and its own after `--help` or `--version`. */
export function throwOnExit(command: CommandUnknownOpts): void {
  command.exitOverride((error) => {
    throw error.exitCode === 0 ? error : usageError(command, error);
  });
  command.commands.forEach(throwOnExit);
}

function usageError(command: CommandUnknownOpts, { code, message }: CommanderError): IsolateError {
  const help = `See \`${fullName(command)} --help\`.`;
  if (code === 'commander.help') return new IsolateError('usage', 'No command was given.', help);

  const [, cause = '', guess] = /^(?:error: )?(.*?)\.?(?:\n\((Did you mean .*)\))?$/s.exec(message) ?? [];
  const hasStrayWords = code === 'commander.unknownOption' || code === 'commander.excessArguments';
  const dashes = hasStrayWords && takesCommand(command) && 'A command of yours goes after "--", with its options.';
  const hint = [guess, dashes, help].filter(Boolean).join(' ');
  return new IsolateError('usage', `${cause.charAt(0).toUpperCase()}${cause.slice(1)}.`, hint);
}
