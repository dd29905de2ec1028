import { constants, copyFileSync, mkdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { IsolateError } from '../../errors.js';
import type { Profile } from '../../profile/schema.js';
import { entryAt, ifPresent, isWithin, readText, realPath } from '../../system/files.js';
import { fields, git } from '../../system/git.js';
import { isDisposable } from '../worktree/disposable.js';
import { isLocalEnvFile } from './files.js';

const fileLimit = 50_000;
const pathsPerCall = 500;

/** The ignored files and folders of a checkout, without a look inside the folders. */
export async function ignoredEntries(checkout: string): Promise<string[]> {
  return fields(await git(checkout, ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory']));
}

/** The ignored files of `source` that a new task gets a copy of. */
export async function includedFiles(source: string, profile: Profile): Promise<string[]> {
  const listed = readText(join(source, '.worktreeinclude'))?.split(/\r\n?|\n/);
  const ignored = await ignoredEntries(source);
  const isFile = (path: string): boolean => ifPresent(() => statSync(join(source, path)))?.isFile() === true;
  if (!listed && !profile.worktree.include) return ignored.filter(isLocalEnvFile).filter(isFile);

  const patterns = [...(listed ?? []), ...(profile.worktree.include ?? [])]
    .map((line) => line.trim().replace(/^\.\//, '/'))
    .filter((line) => line !== '' && !line.startsWith('#'))
    .map((pattern) => `--exclude=${pattern}`);
  // Packages are installed, never copied, and a cache is searched only for a pattern that names it.
  const isWanted = (entry: string): boolean =>
    !/(^|\/)node_modules(\/|$)/.test(entry) &&
    (!isDisposable(entry) || patterns.some((pattern) => pattern.includes(entry.replace(/\/$/, ''))));
  const places = patterns.length > 0 ? ignored.filter(isWanted) : [];
  const found = new Set<string>();
  for (let from = 0; from < places.length; from += pathsPerCall) {
    const search = ['--literal-pathspecs', 'ls-files', '-z', '--others', '--ignored', ...patterns];
    const paths = fields(await git(source, [...search, '--', ...places.slice(from, from + pathsPerCall)]));
    // A path that ends in a slash is another repository or worktree.
    for (const path of paths) if (!path.endsWith('/') && isWanted(path)) found.add(path);
  }
  if (found.size > fileLimit) {
    const message = `${found.size} files are to be included, which is over the limit of ${fileLimit}.`;
    throw new IsolateError('invalid_profile', message, 'Narrow .worktreeinclude and `worktree.include`.');
  }
  return [...found];
}

/** Copies a file, unless the task has something there already or the way to it leads out of the task. */
export function copyIncluded(source: string, checkout: string, path: string): void {
  const from = join(source, path);
  const to = join(checkout, path);
  if (entryAt(to) || !isWithin(checkout, realPath(dirname(to)))) return;
  mkdirSync(dirname(to), { recursive: true });
  if (entryAt(from)?.isSymbolicLink()) {
    const target = realPath(from);
    symlinkSync(isWithin(source, target) ? relative(dirname(from), target) : target, to);
  } else {
    copyFileSync(from, to, constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL);
  }
}

/** Whether the source still has the same bytes, so that nothing is lost with the task's copy. */
export function isUntouchedCopy(source: string, checkout: string, path: string): boolean {
  const [original, copy] = [entryAt(join(source, path)), entryAt(join(checkout, path))];
  if (!original?.isFile() || !copy?.isFile() || original.size !== copy.size || copy.size > 16_000_000) return false;
  return readFileSync(join(source, path)).equals(readFileSync(join(checkout, path)));
}
