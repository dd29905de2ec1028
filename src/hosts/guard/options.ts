import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import type { Call } from './calls.js';

interface Arguments {
  operands: string[];
  /** Whether any of these options was given, named without dashes. */
  has(...names: string[]): boolean;
  /** The value of the first of these options that was given. */
  value(...names: string[]): string | undefined;
}

/** Reads arguments as `getopt` does. `valued` names the options that take a value. */
export function readArguments(args: string[], valued: string[] = []): Arguments {
  const options = Object.fromEntries(valued.map((name) => [name, { type: 'string' } as const]));
  const { values, positionals } = parseArgs({ args, options, strict: false });
  return {
    operands: positionals,
    has: (...names) => names.some((name) => name in values),
    value: (...names) => names.map((name) => values[name]).find((value) => typeof value === 'string'),
  };
}

/** A call of git without git's own options, in the folder that `-C` leads to. */
export function gitCall({ program, args, cwd }: Call): { command: string; args: string[]; cwd: string } | undefined {
  if (program !== 'git') return undefined;
  const rest = [...args];
  let folder = cwd;
  while (rest[0]?.startsWith('-')) {
    const option = rest.shift() ?? '';
    // With these, the folder no longer tells which repository is meant.
    if (/^--(git-dir|work-tree)/.test(option)) return undefined;
    if (option === '-C') folder = resolve(folder, rest.shift() ?? '');
    else if (option === '-c') rest.shift();
  }
  const [command = '', ...own] = rest;
  return own.includes('--help') || own.includes('-h') ? undefined : { command, args: own, cwd: folder };
}
