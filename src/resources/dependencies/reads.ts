// Whether an install in a spare took from the project and the environment what it would take in a task.
import { lutimesSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { Variables } from '../../system/environment.js';
import { entryAt, isWithin } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import type { InstallReads, SpareInstall } from '../../task/spares.js';
import { lockfileNames, pathPattern } from './ecosystems/index.js';

/** A disk notes the first read of a file or folder whose access time is behind its last change. */
export function watchReads(root: string, paths: string[]): void {
  for (const path of paths.map((inner) => join(root, inner))) {
    const entry = entryAt(path);
    if (entry) lutimesSync(path, 0, entry.mtimeMs / 1000);
  }
}

export const wasRead = (root: string, path: string): boolean => (entryAt(join(root, path))?.atimeMs ?? 0) > 0;

/** A hash, since some are tokens. */
export const valuesKey = (names: string[], env: Variables): string => hash(names.map((name) => env[name]));

/** A file that differs between two commits, with git's letter for the difference. */
export type Change = { status: string; path: string };

const farReaching = [pathPattern('farReaching'), /(^|\/)\.tool-versions$/];

/** Whether a change to this file is likely to reach into an install in `cwd`, whatever that was seen to read. */
export function isFarReaching(cwd: string, path: string): boolean {
  if (!isWithin(cwd, path) && !isWithin(dirname(path), cwd)) return false;
  const name = isWithin(cwd, path) ? relative(cwd, path) : basename(path);
  return lockfileNames.includes(name) || farReaching.some((files) => files.test(name));
}

/** Whether the install might have turned out otherwise with this change. */
export function wouldNotice(install: SpareInstall, change: Change): boolean {
  const { cwd, copiesSource, commands, made, reads } = install;
  const { path } = change;
  if (copiesSource || commands.includes(path) || isFarReaching(cwd, path)) return true;
  // The path may be that of a submodule, with files under it.
  if ([...reads.files, ...reads.folders].some((file) => file === path || file.startsWith(`${path}/`))) return true;
  if (made.some((other) => `${path}/`.startsWith(`${other}/`) || other.startsWith(`${path}/`))) return true;
  return reads.hasScripts && (!reads.isComplete || (change.status !== 'M' && mayHaveLookedFor(cwd, reads, change)));
}

/** Asking whether a file exists leaves no trace. */
function mayHaveLookedFor(cwd: string, reads: InstallReads, { status, path }: Change): boolean {
  return (
    reads.seeksProject ||
    (status === 'A' && ['.', cwd, ...reads.scripted].includes(dirname(path))) ||
    reads.names.includes(basename(path)) ||
    reads.folders.some((folder) => path.startsWith(`${folder}/`))
  );
}
