import { explain, type IsolateError } from '../errors.js';
import { Progress } from '../progress.js';
import { follow, isWorktreeOf } from '../resources/worktree/location.js';
import { readRepoEntry, repoIds } from '../state/repo.js';
import { readTasks } from '../state/tasks.js';
import type { Options, TaskInfo, TaskOptions, TaskSummary } from '../types.js';
import { describe, reportStale, summarise } from './describe.js';
import { openRepo, openTask } from './open.js';

export interface ListOptions extends Options {
  /** The tasks of every repository on the machine. */
  global?: boolean;
}

export async function list(options: ListOptions = {}): Promise<{ tasks: TaskSummary[]; notices: string[] }> {
  const progress = new Progress(options.onProgress);
  const report = (error: IsolateError): void => progress.notice(`${error.message} ${error.hint}`);
  const known = (id: string): { id: string; path: string; gitDir: string }[] => {
    try {
      const entry = readRepoEntry(id);
      return entry ? [{ id, ...entry }] : [];
    } catch (error) {
      report(explain(error));
      return [];
    }
  };
  const repos = options.global ? repoIds().flatMap(known) : [await openRepo(options.cwd)];
  const tasks = await Promise.all(
    repos.flatMap((repo) =>
      repo.id === undefined ? [] : readTasks(repo.id, report).map((task) => summarise(repo, follow(repo, task))),
    ),
  );
  return { tasks: tasks.sort((a, b) => a.createdAt.localeCompare(b.createdAt)), notices: progress.notices };
}

export async function status(options: TaskOptions = {}): Promise<TaskInfo> {
  const job = await openTask(options);
  return describe(job, isWorktreeOf(job.task.worktree, job.task.worktree.path) ? await reportStale(job) : []);
}
