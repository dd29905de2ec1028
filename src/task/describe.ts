import { urlsOf } from '../resources/env/values.js';
import { taskVariables } from '../resources/env/variables.js';
import { databaseUrls, partsOf } from '../resources/postgres/urls.js';
import { currentBranch, isWorktreeOf } from '../resources/worktree/location.js';
import type { Job } from '../state/job.js';
import type { TaskRecord } from '../state/record.js';
import type { Repo } from '../state/repo.js';
import { readTask, taskLock } from '../state/tasks.js';
import { fingerprint } from '../system/inputs.js';
import type { TaskInfo, TaskState, TaskSummary } from '../types.js';

export async function stateOf(task: TaskRecord): Promise<TaskState> {
  const { state, worktree, repo, slug } = task;
  if (state === 'creating') {
    // With nobody at work on it, its `up` was killed, or has only just finished.
    const { ifUnlocked } = await import('../state/locks.js');
    const settled = await ifUnlocked(taskLock(repo.id, slug), async () => readTask(repo.id, slug)?.state ?? 'missing');
    return settled === 'creating' ? 'failed' : (settled ?? state);
  }
  const isGone = worktree.device !== undefined && !isWorktreeOf(worktree, worktree.path);
  return state !== 'removing' && isGone ? 'missing' : state;
}

const mapValues = <T>(map: Record<string, string>, change: (value: string) => T): Record<string, T> =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));

export async function summarise(repo: Pick<Repo, 'gitDir'>, task: TaskRecord): Promise<TaskSummary> {
  const { name, worktree, createdAt, ports, failure } = task;
  const branch = currentBranch(repo, worktree);
  return {
    name,
    repo: task.repo.path,
    path: worktree.path,
    branch: branch === undefined ? worktree.branch : branch,
    base: worktree.base?.replace(/^refs\/(heads|remotes|tags)\//, '') ?? null,
    state: await stateOf(task),
    createdAt,
    ports: ports.named,
    portRange: { first: ports.first, last: ports.last },
    urls: urlsOf(task),
    databases: mapValues(databaseUrls(task), (url) => ({ name: partsOf(url).name })),
    processes: {},
    ...(failure && { failure }),
  };
}

export async function describe({ repo, task, progress }: Job, stale: string[]): Promise<TaskInfo> {
  return {
    ...(await summarise(repo, task)),
    databases: mapValues(databaseUrls(task), (url) => ({ name: partsOf(url).name, url })),
    env: taskVariables(task),
    stale,
    notices: progress.notices,
  };
}

/** Finds the work whose files have changed since it was done, and says so. */
export async function reportStale({ task, progress }: Job): Promise<string[]> {
  const stale = new Set<string>();
  for (const [name, { inputs, contents }] of Object.entries(task.done)) {
    if (inputs.length === 0 || (await fingerprint(task.worktree.path, inputs)).contents === contents) continue;
    const [what = name] = name.split(' ');
    const behind = what.startsWith('databases.') ? 'migration files' : what === 'setup' ? 'inputs' : 'lockfile';
    progress.notice(`\`${what}\` is stale: its ${behind} changed. Run \`isolate up ${task.name}\`.`);
    stale.add(what);
  }
  return [...stale];
}
