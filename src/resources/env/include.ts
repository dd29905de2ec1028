import { mkdirSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { IsolateError } from '../../errors.js';
import { limits, spellBytes, spellCount } from '../../limits.js';
import { patternFault } from '../../profile/patterns.js';
import type { Profile } from '../../profile/schema.js';
import { entryAt, isFile, isWithin, readText, realPath } from '../../system/files.js';
import { fields, git } from '../../system/git.js';
import { patternFor } from '../../task/excludes.js';
import { isDisposable } from '../dependencies/disposable.js';
import { packageFolderOf } from '../dependencies/ecosystems/index.js';
import { copyWhole, envText, haveSameBytes, isEnvFile, isLocalEnvFile } from './files.js';
import { isPackageSettings, isToolFile } from './tool-files.js';

const pathsPerCall = 500;

/** The ignored files and folders of a checkout, without a look inside the folders. */
export async function ignoredEntries(checkout: string): Promise<string[]> {
  return fields(await git(checkout, ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory']));
}

/** The ignored files of `source` that a new task gets a copy of. What could not be copied or read is refused. */
export async function includedFiles(source: string, profile: Profile): Promise<string[]> {
  const patterns = includePatterns(source, profile);
  const ignored = await ignoredEntries(source);
  const chosen = patterns
    ? await matching(source, ignored, patterns)
    : ignored.filter((path) => isLocalEnvFile(path) && isFile(join(source, path)));
  const paths = [...new Set([...chosen, ...(await toolFiles(source, ignored, patterns))])];

  if (paths.length > limits.includedFiles) throw tooMuch(`${spellCount(limits.includedFiles)} files`);
  const files = paths.map((path) => join(source, path));
  const bytes = files.filter(isFile).reduce((sum, file) => sum + statSync(file).size, 0);
  if (bytes > limits.includedBytes) throw tooMuch(spellBytes(limits.includedBytes));
  for (const file of files.filter(isEnvFile)) envText(file);
  return paths;
}

/** Undefined when nothing says what to include. */
export function includePatterns(source: string, { worktree }: Profile): string[] | undefined {
  const listed = listedPatterns(join(source, '.worktreeinclude'));
  return listed || worktree.include ? [...(listed ?? []), ...(worktree.include ?? [])] : undefined;
}

/** They come whatever is listed, unless a `!` pattern takes them out or the list is empty. */
async function toolFiles(source: string, ignored: string[], patterns: string[] | undefined): Promise<string[]> {
  if (patterns?.length === 0) return [];
  const paths = ignored
    .map((entry) => (/(^|\/)\.bundle\/$/.test(entry) ? `${entry}config` : entry))
    .filter((path) => isToolFile(source, path) && isFile(join(source, path)));
  if (!patterns?.some((pattern) => pattern.startsWith('!'))) return paths;
  return matching(source, paths, [...paths.map(patternFor), ...patterns]);
}

function tooMuch(limit: string): IsolateError {
  const message = `What is to be included in each task is over the limit of ${limit}.`;
  return new IsolateError('invalid_profile', message, 'Narrow .worktreeinclude and `worktree.include`.');
}

function listedPatterns(file: string): string[] | undefined {
  const lines = readText(file)?.split('\n');
  const patterns = lines?.flatMap((line, index) => {
    const pattern = line.trim();
    if (pattern === '' || pattern.startsWith('#')) return [];
    const fault = patternFault(pattern);
    if (fault) throw new IsolateError('invalid_file', `${file}:${index + 1}: ${fault.cause}`, fault.suggestion);
    return pattern;
  });
  if (!patterns || patterns.length <= limits.includePatterns) return patterns;
  const message = `${file} is over the limit of ${spellCount(limits.includePatterns)} patterns.`;
  throw new IsolateError('invalid_file', message, 'Name folders, or use "*", in place of single files.');
}

async function matching(source: string, ignored: string[], wanted: string[]): Promise<string[]> {
  const patterns = wanted.map((pattern) => `--exclude=${pattern.trim().replace(/^\.\//, '/')}`);
  // Packages are installed, never copied, and a cache is searched only for a pattern that names it.
  const isWanted = (entry: string): boolean =>
    !packageFolderOf(entry) &&
    (!isDisposable(entry) || patterns.some((pattern) => pattern.includes(entry.replace(/\/$/, ''))));
  const entries = patterns.length > 0 ? ignored.filter(isWanted) : [];
  const found = new Set<string>();
  for (let from = 0; from < entries.length; from += pathsPerCall) {
    const search = ['--literal-pathspecs', 'ls-files', '-z', '--others', '--ignored', ...patterns];
    const paths = fields(await git(source, [...search, '--', ...entries.slice(from, from + pathsPerCall)]));
    // A path that ends in a slash is another repository or worktree.
    for (const path of paths) if (!path.endsWith('/') && isWanted(path)) found.add(path);
  }
  return [...found];
}

/** Copies a file, unless the task has something there already or the way to it leads out of the task. Says if it did. */
export function copyIncluded(source: string, checkout: string, path: string, included: Set<string>): boolean {
  const to = join(checkout, path);
  if (entryAt(to) || !isWithin(checkout, realPath(dirname(to)))) return false;
  mkdirSync(dirname(to), { recursive: true });
  const from = realPath(join(source, path));
  const twin = relative(source, from);
  const hasTwin = isWithin(source, from) && twin !== path && (included.has(twin) || !!entryAt(join(checkout, twin)));
  if (isFile(from) && !hasTwin) {
    copyWhole(from, to);
  } else if (twin !== path) {
    // A link into the main checkout becomes a link to the same place in the task.
    symlinkSync(isWithin(source, from) ? relative(dirname(to), join(checkout, twin)) : from, to);
  }
  return true;
}

/** For an install that comes before the rest of the included files. Gives the paths that it has copied. */
export function copyPackageSettings(source: string, checkout: string, included: string[]): string[] {
  return included.filter((path) => isPackageSettings(path) && copyIncluded(source, checkout, path, new Set()));
}

/** Whether the source still has the same bytes, so that nothing is lost with the task's copy. */
export function isUntouchedCopy(source: string, checkout: string, path: string): boolean {
  const [original, copy] = [join(source, path), join(checkout, path)];
  if (!isFile(original) || !entryAt(copy)?.isFile()) return false;
  // A link from the source to the task's own file is no second copy.
  return realPath(original) !== realPath(copy) && haveSameBytes(original, copy);
}
