import { settleAll } from '../system/async.js';
import { shortName } from '../system/git.js';
import { memoized } from '../system/memoized.js';
import { listProcesses, type SystemProcess } from '../system/process-table.js';
import { failureOf, stateOf } from '../task/health.js';
import { adminFolder, hasFolder } from '../task/location.js';
import type { TaskRecord } from '../task/record.js';
import type { Repo } from '../task/repo.js';
import type { ProcessTable } from '../task/resource.js';
import type { TaskContext } from '../task/tasks.js';
import type { TaskInfo, TaskSummary } from '../types.js';
import { checkedOutIn } from '../workspace/git/history/head.js';
import { reportStale, resources } from './registry.js';

export const processTable = (): ProcessTable => memoized<Promise<SystemProcess[]>, void>(listProcesses);

/** A task as `list` shows it. */
export async function summarise(
  repo: Pick<Repo, 'gitDir'>,
  task: TaskRecord,
  processes = processTable(),
): Promise<TaskSummary> {
  const { name, worktree, createdAt } = task;
  const { branch, detachedAt } = await checkedOutIn(adminFolder(repo, worktree));
  const state = await stateOf(task);
  const failure = state === 'failed' ? failureOf(task) : task.failure;
  const own = {
    name,
    repo: task.repo.path,
    path: worktree.path,
    branch: detachedAt ? null : (branch ?? worktree.branch),
    base: worktree.base && shortName(worktree.base),
    state,
    createdAt,
  };
  const parts = await settleAll(resources.map((resource) => resource.summarise?.(task, processes)));
  return Object.assign(own, ...parts, failure && { failure });
}

/** A task as `status` and `up` show it. */
export async function describe(context: TaskContext, stale: string[], processes?: ProcessTable): Promise<TaskInfo> {
  const summary = await summarise(context.repo, context.task, processes);
  const parts = await settleAll(resources.map((resource) => resource.inspect?.(context)));
  const services = Object.assign({}, ...parts.map((part) => part?.services));
  return Object.assign(summary, ...parts, { services, stale, notices: context.progress.notices });
}

/** Describes the task with all that is stale in it. */
export async function describeNow(context: TaskContext): Promise<TaskInfo> {
  const processes = processTable();
  return describe(context, hasFolder(context.task.worktree) ? await reportStale(context, processes) : [], processes);
}
