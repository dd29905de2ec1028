import { rmSync, utimesSync } from 'node:fs';
import { basename } from 'node:path';
import type { IsolateError } from '../errors.js';
import type { Progress } from '../progress.js';
import { attempt } from '../system/attempt.js';
import { homePath } from './home.js';
import { type Checkout, recordSchema, type TaskRecord } from './record.js';
import { type KnownRepo, repoFolder, repoIds } from './repo.js';
import { readState, statesIn, tryState, writeState } from './store.js';

export const recordPath = (repoId: string, slug: string): string => repoFolder(repoId, 'tasks', `${slug}.json`);

/** Held by whoever creates, changes or removes the task of this name. */
export const taskLock = (repoId: string, slug: string): string => homePath('locks', `task-${repoId}-${slug}`);

/** A path among the task's logs and other files of ours. */
export const taskFolder = (task: Checkout, ...parts: string[]): string =>
  repoFolder(task.repo.id, 'files', task.id, ...parts);

export function readTask(repoId: string, slug: string): TaskRecord | undefined {
  return readState(recordPath(repoId, slug), recordSchema);
}

/** The tasks of one repository, or of all. A record that cannot be read is reported, and blocks no other. */
export function readTasks(
  repoId?: string,
  onUnreadable?: (error: IsolateError) => void,
  isWanted: (slug: string) => boolean = () => true,
): TaskRecord[] {
  if (repoId === undefined) return repoIds().flatMap((id) => readTasks(id, onUnreadable, isWanted));
  return statesIn(repoFolder(repoId, 'tasks'))
    .filter((path) => isWanted(basename(path, '.json')))
    .flatMap((path) => tryState(path, recordSchema, onUnreadable) ?? []);
}

export const countTasks = (): number => repoIds().flatMap((id) => statesIn(repoFolder(id, 'tasks'))).length;

export function saveTask(task: TaskRecord): void {
  writeState(recordPath(task.repo.id, task.slug), task);
}

export function forgetTask(task: TaskRecord): void {
  rmSync(taskFolder(task), { recursive: true, force: true });
  rmSync(recordPath(task.repo.id, task.slug), { force: true });
}

/** Tells `gc --older-than` that the task is in use, though no process stays in it between commands. */
export function noteActivity({ repo, slug }: TaskRecord): void {
  // An agent's sandbox may forbid it, and the command must run all the same.
  attempt(() => utimesSync(recordPath(repo.id, slug), new Date(), new Date()));
}

/** One operation on one task. */
export interface TaskContext {
  repo: KnownRepo;
  task: TaskRecord;
  progress: Progress;
  /** The ignored files that the task gets a copy of, where the plan has found them already. */
  included?: string[];
  /** When this command filled the folder. Git or a save still holds all that was in it then. */
  filledAt?: number;
}

export type CheckoutContext = Omit<TaskContext, 'task'> & { task: Checkout };
