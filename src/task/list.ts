import { explain, type IsolateError } from '../errors.js';
import { Progress } from '../progress.js';
import { follow, isWorktreeOf } from '../resources/worktree/location.js';
import { readRepoEntry, repoIds } from '../state/repo.js';
import { describeSpares } from '../state/spares.js';
import { readTasks } from '../state/tasks.js';
import { fields, tryGit } from '../system/git.js';
import { listProcesses } from '../system/process-table.js';
import type { Options, Spares, TaskInfo, TaskOptions, TaskSummary } from '../types.js';
import { describe, summarise } from './describe.js';
import { reportStale } from './health.js';
import { openRepo, openTask } from './open.js';
import { reclaimSoon } from './reclaim.js';

export interface ListOptions extends Options {
  /** The tasks of every repository on the machine. */
  global?: boolean;
}

export interface ListedTask extends TaskSummary {
  /** How many files and folders are uncommitted. Null when git cannot tell. */
  changes: number | null;
}

export async function list(
  options: ListOptions = {},
): Promise<{ tasks: ListedTask[]; spares: Spares; notices: string[] }> {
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
  const here = options.global ? undefined : await openRepo(options.cwd);
  const repos = here ? [here] : repoIds().flatMap(known);
  const table = await listProcesses();
  const listed = async (summary: TaskSummary): Promise<ListedTask> => ({
    ...summary,
    changes: await countChanges(summary),
  });
  const tasks = await Promise.all(
    repos.flatMap((repo) =>
      repo.id === undefined
        ? []
        : readTasks(repo.id, report).map((task) => summarise(repo, follow(repo, task), table).then(listed)),
    ),
  );
  if (here) reclaimSoon(here);
  const spares = describeSpares(repos.flatMap(({ id }) => id ?? []));
  return { tasks: tasks.sort((a, b) => a.createdAt.localeCompare(b.createdAt)), spares, notices: progress.notices };
}

/** A glance, with the user's own settings. Teardown makes a check of its own, which trusts none of them. */
async function countChanges({ path, state }: TaskSummary): Promise<number | null> {
  if (state !== 'ready' && state !== 'failed') return null;
  const { status, stdout } = await tryGit(path, ['--no-optional-locks', 'status', '--porcelain', '-z', '--no-renames']);
  return status === 0 ? fields(stdout).length : null;
}

export async function status(options: TaskOptions = {}): Promise<TaskInfo> {
  const job = await openTask(options);
  return describe(job, isWorktreeOf(job.task.worktree, job.task.worktree.path) ? await reportStale(job) : []);
}
