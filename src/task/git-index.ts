// Questions to git that depend on a checkout's index. What speeds them up is kept until the index changes.
import { copyFileSync, mkdirSync, renameSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { attempt } from '../system/attempt.js';
import type { Variables } from '../system/environment.js';
import { entryAt, namesIn } from '../system/files.js';
import { fields, git, withSettings } from '../system/git.js';
import { hash } from '../system/hash.js';
import { linkedGitDir } from './location.js';
import { type Checkout, isTask, type TaskRecord } from './record.js';
import { tryState, writeState } from './store.js';
import { taskFolder } from './tasks.js';

/** Git looks harder at files that are as new as the index, so a copy must be no newer than its original. */
export function copyIndex(from: string, to: string): void {
  const { atime, mtime } = statSync(from);
  copyFileSync(from, to);
  utimesSync(to, atime, mtime);
}

const indexOf = ({ worktree }: TaskRecord): string => join(linkedGitDir(worktree.path) ?? worktree.path, 'index');

/** The path of a file that holds for the index as it is now. Those for an earlier index are deleted. */
function cachePath(task: TaskRecord, name: string): string {
  const { ino, size, ctimeMs } = entryAt(indexOf(task)) ?? {};
  const [folder, prefix] = [taskFolder(task, 'index'), `${ino}-${size}-${ctimeMs}-`];
  for (const other of namesIn(folder)) if (!other.startsWith(prefix)) rmSync(join(folder, other), { force: true });
  return join(folder, prefix + name);
}

export async function trackedFiles(task: TaskRecord, pathspecs: string[] = []): Promise<string[]> {
  const file = cachePath(task, hash(pathspecs));
  // A file that a crash has cut short does not parse.
  const known = tryState(file, z.object({ listing: z.string() }));
  if (known) return fields(known.listing);
  const listing = await git(task.worktree.path, ['ls-files', '-z', '--', ...pathspecs]);
  attempt(() => writeState(file, { listing }, { flush: false }));
  return fields(listing);
}

export const statusCommand = [
  ...withSettings('core.splitIndex=false', 'core.hooksPath=/dev/null'),
  ...['status', '-z', '--no-renames'],
];

/**
 * Git is quick only once it has noted in the index which files are unchanged. Locking the checkout's own index for
 * that could fail a commit that is being made there, so it notes them in a copy.
 */
export async function gitStatus(task: Checkout, options: string[]): Promise<string[]> {
  const env: Variables = isTask(task) ? { GIT_INDEX_FILE: copyOfIndex(task) } : { GIT_OPTIONAL_LOCKS: '0' };
  return fields(await git(task.worktree.path, [...statusCommand, ...options], { env }));
}

export function copyOfIndex(task: TaskRecord): string {
  const copy = cachePath(task, 'copy');
  if (entryAt(copy)) return copy;
  mkdirSync(taskFolder(task, 'index'), { recursive: true, mode: 0o700 });
  const draft = `${copy}.${process.pid}`;
  copyIndex(indexOf(task), draft);
  renameSync(draft, copy);
  return copy;
}
