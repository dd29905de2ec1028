import { isUtf8 } from 'node:buffer';
import { lstatSync, readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { IsolateError, tolerating } from '../errors.js';
import { limits, spellBytes } from '../limits.js';
import { attempt } from './attempt.js';

/** Gives undefined when the path is not there. Any other failure is not an answer, and is thrown. */
export const ifPresent = <T>(read: () => T): T | undefined => tolerating(['ENOENT', 'ENOTDIR'], read);

/** Describes the entry itself, never what a link points to. */
export function entryAt(path: string): Stats | undefined {
  return ifPresent(() => lstatSync(path, { throwIfNoEntry: false }));
}

/** Follows links. A folder of that name, such as a Python environment, or a pipe is not a file to read. */
export const isFile = (path: string): boolean => ifPresent(() => statSync(path))?.isFile() === true;

/** The path itself, or else the closest folder above it that exists. */
export const nearestPresent = (path: string): string => (entryAt(path) ? path : nearestPresent(dirname(path)));

export function namesIn(folder: string): string[] {
  return ifPresent(() => readdirSync(folder)) ?? [];
}

export const pathsIn = (folder: string): string[] => namesIn(folder).map((name) => join(folder, name));

/** Reads a one-line file of git's or ours. */
export function readLine(path: string): string | undefined {
  return ifPresent(() => readFileSync(path, 'utf8'))?.replace(/\r?\n$/, '');
}

export const withUnixLines = (text: string): string => text.replace(/\r\n?/g, '\n');

/** Reads a file that a person saved, without its byte-order mark and with Unix line endings. */
export function readText(path: string): string | undefined {
  const entry = ifPresent(() => statSync(path));
  if (!entry) return undefined;
  if (!entry.isFile()) throw new IsolateError('invalid_file', `${path} is not a file.`, 'Move it away.');
  if (entry.size > limits.fileBytes) {
    const message = `${path} is over the limit of ${spellBytes(limits.fileBytes)}.`;
    throw new IsolateError('invalid_file', message, 'Make it smaller, or move it away.');
  }
  const bytes = readFileSync(path);
  // UTF-16 with no byte-order mark is valid UTF-8, with a zero beside each letter.
  if (isUtf8(bytes) && !bytes.includes(0)) return withUnixLines(new TextDecoder().decode(bytes));
  const hint = "Save it with the UTF-8 encoding. Windows PowerShell's `>` writes UTF-16.";
  throw new IsolateError('invalid_file', `${path} is not UTF-8 text.`, hint);
}

/** Resolves the links in as much of the path as exists. */
export function realPath(path: string): string {
  return ifPresent(() => realpathSync.native(path)) ?? join(realPath(dirname(path)), basename(path));
}

/** Most paths are plain already, and `resolve` is slow enough to show in a short command. */
const plain = (path: string): string => (/^[^/]|\/(\.|\/|$)|^$/.test(path) ? resolve(path) : path);

export function isWithin(folder: string, path: string): boolean {
  const top = plain(folder);
  return top === '/' || `${plain(path)}/`.startsWith(`${top}/`);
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
  // Like a shell, pass over folders on PATH that are missing or closed to us.
  const stats = attempt(() => statSync(path));
  return stats?.isFile() === true && (stats.mode & 0o111) !== 0;
}
