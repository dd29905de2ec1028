// Tells whether a file of the main checkout, or the task's copy of it, has changed since it was copied.
import { readFileSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { limits } from '../../limits.js';
import { entryAt, ifPresent, isFile, namesIn } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import type { Original, TaskRecord } from '../../task/record.js';
import { sourceCheckout } from '../../task/repo.js';
import type { TaskContext } from '../../task/tasks.js';
import { innerTarget, isEnvFile, isLocalEnvFile, smallText } from './files.js';
import { assignmentsIn } from './rewrite.js';
import { isToolFile } from './tool-files.js';

/** A database or a log is the task's own from the start, and may be open. */
export const dataFile = /\.(db|sqlite3?|duckdb|rdb|aof|log|pid)([-.](wal|shm|journal))?$/i;

/** Changes with each write, and needs no read. Undefined for all but a file. */
export function stampOf(file: string): string | undefined {
  const stats = ifPresent(() => statSync(file));
  return stats?.isFile() ? `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : undefined;
}

/** Undefined for a large file, which is compared by its stamp. An env file's comments and line ends do not count. */
function contentsOf(file: string, path: string): string | undefined {
  if (isEnvFile(path)) return hash(smallText(file).match(/^[^\S\n]*[^#\s].*/gm) ?? []);
  return statSync(file).size <= limits.fileBytes ? hash(readFileSync(file)) : undefined;
}

export const originalPath = (task: TaskRecord, { from }: Original): string => resolve(task.repo.path, from);

/** Call this before the file is copied, so that a write in between shows as a change. */
export function versionOf(task: TaskRecord, file: string, path: string): Original {
  const [from, stamp, known] = [relative(task.repo.path, file), stampOf(file) ?? '', task.originals?.[path]];
  return { stamp, contents: known?.stamp === stamp ? known.contents : contentsOf(file, path), from };
}

export function hasChanged(task: TaskRecord, path: string, known: Original): boolean {
  const file = originalPath(task, known);
  const stamp = stampOf(file);
  if (stamp === known.stamp) return false;
  return stamp === undefined || known.contents === undefined || contentsOf(file, path) !== known.contents;
}

/** Whether a copy that is no env file is as we made it, and its original is still there. */
export function isAsCopied(task: TaskRecord, path: string): boolean {
  const [known, file] = [task.originals?.[path], join(task.worktree.path, path)];
  if (!known?.copy || !entryAt(file)?.isFile() || !isFile(originalPath(task, known))) return false;
  const { stamp, contents } = known.copy;
  return stampOf(file) === stamp || (contents !== undefined && contentsOf(file, path) === contents);
}

/** Whether the original of an env file had keys, and has since been deleted or emptied. */
export function isLastCopy(task: TaskRecord, path: string): boolean {
  const [known, base = {}] = [task.originals?.[path], task.envCopies?.[path]?.base];
  return !!known && Object.keys(base).length > 0 && assignmentsIn(smallText(originalPath(task, known))).length === 0;
}

/** The copies that the next `up` would change. `isThorough` has git search for new files, which is too slow for `exec`. */
export async function staleCopies({ repo, task }: TaskContext, isThorough: boolean): Promise<string[]> {
  if (task.worktree.untrusted) return [];
  const changed = Object.entries(task.originals ?? {})
    .filter(([path, known]) => hasChanged(task, path, known) && (isEnvFile(path) || isAsCopied(task, path)))
    .map(([path]) => path);
  if (!isThorough && !hasNewerFile(task)) return changed;
  const source = await sourceCheckout(repo);
  if (!source || source === task.worktree.path) return changed;
  const { includedFiles } = await import('./include.js');
  // `up` reports any error in them.
  const included = await includedFiles(source, task.profile).catch(() => []);
  return [...changed, ...included.filter((path) => isNew(task, source, path))];
}

/** Looks for a file newer than the task, at the top of the main checkout and beside the task's env files. */
function hasNewerFile(task: TaskRecord): boolean {
  const { path: main } = task.repo;
  return [...new Set(['.', ...Object.keys(task.envFiles).map(dirname)])]
    .flatMap((folder) => namesIn(join(main, folder)).map((name) => join(folder, name)))
    .filter((path) => (isLocalEnvFile(path) || isToolFile(main, path)) && isNew(task, main, path))
    .some((path) => (entryAt(join(main, path))?.ctimeMs ?? 0) >= Date.parse(task.createdAt));
}

function isNew(task: TaskRecord, source: string, path: string): boolean {
  if (task.originals?.[path] || dataFile.test(path)) return false;
  const [original, copy] = [entryAt(join(source, path)), entryAt(join(task.worktree.path, path))];
  if (!original?.isFile()) return false;
  if (!copy) return innerTarget(task, path) !== undefined;
  // Until an `up` has noted the originals, only their times can tell.
  return path in task.envFiles && (task.originals !== undefined || original.mtimeMs > copy.mtimeMs);
}
