import { inspectServers } from '../processes/servers/inspect.js';
import { urlsOf } from '../resources/env/values.js';
import { databaseUrls, partsOf } from '../resources/postgres/urls.js';
import { checkedOutIn } from '../resources/worktree/history/head.js';
import { adminFolder } from '../resources/worktree/location.js';
import type { TaskRecord } from '../state/record.js';
import type { Repo } from '../state/repo.js';
import { shortName } from '../system/git.js';
import type { SystemProcess } from '../system/process-table.js';
import type { TaskSummary } from '../types.js';
import { failureOf, stateOf } from './health.js';

export const mapValues = <T>(map: Record<string, string>, change: (value: string) => T): Record<string, T> =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));

/** `table` is the system's processes, for a caller that has many tasks to look for among them. */
export async function summarise(
  repo: Pick<Repo, 'gitDir'>,
  task: TaskRecord,
  table?: SystemProcess[],
): Promise<TaskSummary> {
  const { name, worktree, createdAt, ports } = task;
  const { branch, detachedAt } = await checkedOutIn(adminFolder(repo, worktree));
  const state = await stateOf(task);
  const failure = state === 'failed' ? failureOf(task) : task.failure;
  return {
    name,
    repo: task.repo.path,
    path: worktree.path,
    branch: detachedAt ? null : (branch ?? worktree.branch),
    base: worktree.base && shortName(worktree.base),
    state,
    createdAt,
    ports: ports.named,
    portRange: { first: ports.first, last: ports.last },
    urls: urlsOf(task),
    databases: mapValues(databaseUrls(task), (url) => ({ name: partsOf(url).name })),
    processes: await inspectServers(task, table),
    ...(failure && { failure }),
  };
}
