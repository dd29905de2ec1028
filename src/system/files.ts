import { lstatSync, readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { codeOf, IsolateError } from '../errors.js';

const textLimit = 1024 * 1024;

/** Gives undefined when the path is not there. Any other failure is not an answer, and is thrown. */
export function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** Describes the entry itself, never what a link points to. */
export function entryAt(path: string): Stats | undefined {
  return ifPresent(() => lstatSync(path));
}

export function namesIn(folder: string): string[] {
  return ifPresent(() => readdirSync(folder)) ?? [];
}

/** Reads a one-line file of git's or ours. */
export function readLine(path: string): string | undefined {
  return ifPresent(() => readFileSync(path, 'utf8'))?.replace(/\r?\n$/, '');
}

/** Reads a file that a person saved, without its byte-order mark. */
export function readText(path: string): string | undefined {
  const size = ifPresent(() => statSync(path).size);
  if (size === undefined) return undefined;
  if (size > textLimit) {
    throw new IsolateError('invalid_file', `${path} is over the limit of 1 MB.`, 'Make it smaller, or move it away.');
  }
  const bytes = readFileSync(path);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new IsolateError('invalid_file', `${path} is not UTF-8 text.`, 'Save it with the UTF-8 encoding.');
  }
}

/** Resolves the links in as much of the path as exists. */
export function realPath(path: string): string {
  return ifPresent(() => realpathSync.native(path)) ?? join(realPath(dirname(path)), basename(path));
}

export function isWithin(folder: string, path: string): boolean {
  const steps = relative(folder, path);
  return steps !== '..' && !steps.startsWith('../') && !isAbsolute(steps);
}

/** Resolves a path from a profile, where `~` is the home folder. */
export function resolveUserPath(from: string, path: string): string {
  return resolve(from, path.replace(/^~(?=\/|$)/, homedir));
}

export function findOnPath(program: string, searchPath = process.env.PATH ?? ''): string | undefined {
  return searchPath
    .split(':')
    .filter(Boolean)
    .map((folder) => resolve(folder, program))
    .find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    const stats = statSync(path);
    return stats.isFile() && (stats.mode & 0o111) !== 0;
  } catch {
    // Like a shell, pass over folders on PATH that are missing or closed to us.
    return false;
  }
}
