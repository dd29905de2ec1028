import { IsolateError, ignoring } from '../errors.js';
import { Progress } from '../progress.js';
import { isWithin } from '../system/files.js';
import { didYouMean } from '../system/suggest.js';
import type { TaskOptions } from '../types.js';
import { resolveMovedPath } from './location.js';
import { slugOf } from './names.js';
import { isCalledByStep } from './processes/tags.js';
import type { TaskRecord } from './record.js';
import { findRepo, type KnownRepo, OutsideRepositories, type Repo } from './repo.js';
import { readTask, readTasks, type TaskContext, taskLock } from './tasks.js';

/** The repository's tasks, each where it is now. */
export function tasksOf(repo: Repo, onUnreadable?: (error: IsolateError) => void): TaskRecord[] {
  return repo.id === undefined ? [] : readTasks(repo.id, onUnreadable).map((task) => resolveMovedPath(repo, task));
}

export function taskNamed(repo: Repo, name: string): TaskRecord | undefined {
  const task = repo.id === undefined ? undefined : readTask(repo.id, slugOf(name));
  // The name of a task's folder finds it too, but no other name that has the same slug.
  if (task && name !== task.name && name !== task.slug) {
    const message = `${name} would have the same folder as the task ${task.name}.`;
    throw new IsolateError('invalid_name', message, 'Choose another name.');
  }
  return task && resolveMovedPath(repo, task);
}

/** The task in which the command runs. */
export function currentTask(repo: Repo): TaskRecord | undefined {
  return tasksOf(repo).find(({ worktree }) => worktree.path === repo.checkout);
}

export function requireTask(repo: Repo, name: string | undefined): TaskRecord {
  const task = name === undefined ? currentTask(repo) : taskNamed(repo, name);
  if (task) return task;
  if (name === undefined) {
    const message = 'No task was named, and this folder is not in one.';
    throw new IsolateError('usage', message, 'Name one: see `isolate list`.');
  }
  const names = tasksOf(repo).map((other) => other.name);
  const hint = didYouMean(name, names, '`isolate list` shows the tasks, and `isolate up <name>` makes one.');
  throw new IsolateError('task_not_found', `${repo.name} has no task named ${JSON.stringify(name)}.`, hint);
}

/** The repository of a folder. In a submodule or a nested repository of a task, that is the task's. */
export async function openRepo(cwd?: string): Promise<Repo> {
  const repo = await findRepo(cwd);
  const { checkout } = repo;
  if (repo.id !== undefined || checkout === undefined) return repo;
  const around = readTasks().find(({ worktree }) => worktree.path !== checkout && isWithin(worktree.path, checkout));
  return around ? findRepo(around.worktree.path) : repo;
}

/** Like `openRepo`, for an operation that also works outside any repository. */
export function repoAround(cwd?: string): Promise<Repo | undefined> {
  return openRepo(cwd).catch(ignoring('not_a_repository'));
}

/** Like `repoAround`, but fails in a repository that git cannot open. */
export const repoUnlessOutside = (cwd?: string): Promise<Repo | undefined> =>
  openRepo(cwd).catch((error: unknown) => (error instanceof OutsideRepositories ? undefined : Promise.reject(error)));

/** A repository that has a task has an id. */
export function taskContext(repo: Repo, task: TaskRecord, progress: Progress): TaskContext {
  return { repo: { ...repo, id: task.repo.id }, task, progress };
}

/** Begins an operation on an existing task. */
export async function openTask({ cwd, name, onProgress }: TaskOptions): Promise<TaskContext> {
  const repo = await openRepo(cwd);
  return taskContext(repo, requireTask(repo, name), new Progress(onProgress));
}

/** Runs `work` as the only operation on the task of this name, with its record as it is by then. */
export async function withTask<T>(
  repo: KnownRepo,
  name: string,
  work: (task: TaskRecord | undefined) => Promise<T>,
  progress?: Progress,
): Promise<T> {
  const { withLock, ifUnlocked } = await import('./locks.js');
  const lock = taskLock(repo.id, slugOf(name));
  const known = taskNamed(repo, name);
  if (known && isCalledByStep(known) && !(await ifUnlocked(lock, async () => true))) {
    const message = `A step or hook of ${name} called isolate to change ${name}, which would wait for ever.`;
    throw new IsolateError('usage', message, 'Take that call out of the step or hook.');
  }
  try {
    return await withLock(lock, () => work(taskNamed(repo, name)), progress?.waitingFor(`another command on ${name}`));
  } catch (error) {
    const task = readTasks(repo.id, undefined, (slug) => slug === slugOf(name))[0];
    throw (await import('./disk.js')).blameDisk(error, repo, task);
  }
}
