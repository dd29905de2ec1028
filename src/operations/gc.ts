import { join } from 'node:path';
import { IsolateError, messageOf } from '../errors.js';
import { removeStaleFiles } from '../lifecycle/down/stale-files.js';
import { type Swept, sweep, unlessWanted } from '../lifecycle/down/sweep.js';
import { pruneCaches, resources } from '../lifecycle/registry.js';
import { Progress } from '../progress.js';
import { sweepSpares } from '../spares/pool.js';
import { entryAt } from '../system/files.js';
import { adminFolder, hasFolder, lockOn } from '../task/location.js';
import { repoAround, repoUnlessOutside } from '../task/open.js';
import { findRepo, isInPlace, type KnownRepo, readRepoEntry, registerRepo, repoIds } from '../task/repo.js';
import { refuseNewerState } from '../task/store.js';
import { recordPath, type TaskContext } from '../task/tasks.js';
import type { Options, RemovedTask } from '../types.js';
import { wasDeleted, wasRemoved } from '../workspace/absence.js';
import { discardExpired, reviewOrphans } from '../workspace/saved/list.js';
import { finishDeleting } from '../workspace/trash.js';

export interface GcOptions extends Options {
  /** Also tear down clean tasks that have been idle for this long: `30m`, `12h`, `7d`, `2w`, or milliseconds. */
  olderThan?: string | number;
  /** Every repository on the machine. It is the default outside one. */
  global?: boolean;
  /** With `global`: also release the tasks of repositories that are no longer where they were. Folders stay. */
  force?: boolean;
  dryRun?: boolean;
}

export interface GcResult {
  tasks: RemovedTask[];
  /** The tasks that were due to go, and stay. */
  kept: { name: string; reason: string }[];
  notices: string[];
}

const units: Record<string, number> = { s: 1e3, m: 60e3, h: 3600e3, d: 86400e3, w: 7 * 86400e3 };

/** Reclaims what crashes and other tools left. */
export async function gc(options: GcOptions = {}): Promise<GcResult> {
  const { dryRun } = options;
  const maxIdle = options.olderThan === undefined ? Number.POSITIVE_INFINITY : millisecondsOf(options.olderThan);
  refuseNewerState();
  const progress = new Progress(options.onProgress);
  // A repository that git cannot open must not turn a `gc` of that one into a `gc` of all.
  const here = await (options.global ? repoAround : repoUnlessOutside)(options.cwd);
  if (options.force && !options.global && here) {
    const hint = 'Add --global. To remove a task that holds unsaved work, use `isolate down <task> --force`.';
    throw new IsolateError('usage', '--force is only for the tasks of repositories that have gone.', hint);
  }
  // This is how a repository that has moved says where it is now.
  if (here?.id !== undefined) await registerRepo(here);

  const results: Swept[] = [];
  for (const id of options.global || !here ? repoIds() : here.id ? [here.id] : []) {
    const entry = readRepoEntry(id);
    if (!entry) continue;
    if (!isInPlace(id, entry.gitDir)) {
      const repo = { ...entry, id, name: '', bare: false, checkout: undefined };
      results.push(await sweepGone(repo, progress, options));
      continue;
    }
    try {
      const repo = { ...(id === here?.id ? here : await findRepo(entry.path)), id };
      results.push(await sweep({ repo, progress, dryRun }, (context) => isReclaimable(context, maxIdle)));
      if (!dryRun)
        await Promise.all([
          discardExpired(repo, progress).then(() => removeStaleFiles(repo)),
          pruneCaches(id, progress, 'old'),
        ]);
    } catch (error) {
      if (id === here?.id) throw error;
      progress.notice(messageOf(error));
    }
  }
  if (!dryRun) {
    for (const resource of resources) await resource.collect?.();
    await sweepSpares(progress);
    await finishDeleting(progress);
  }
  return {
    tasks: results.flatMap(({ tasks }) => tasks),
    kept: results.flatMap(({ kept }) => kept),
    notices: progress.notices,
  };
}

function millisecondsOf(age: string | number): number {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?)([smhdw])$/.exec(age === '0' ? '0s' : String(age)) ?? [];
  const milliseconds = typeof age === 'number' ? age : Number(count) * (units[unit] ?? 0);
  if (milliseconds >= 0) return milliseconds;
  throw new IsolateError('usage', `${JSON.stringify(age)} is not an age.`, 'Write it like 30m, 12h, 7d or 2w.');
}

/** Whether a task is due to go, or else the reason to give for keeping it. */
async function isReclaimable(context: TaskContext, maxIdle: number): Promise<boolean | string> {
  const { repo, task } = context;
  const { name, worktree } = task;
  if (hasFolder(worktree)) {
    return (task.state === 'removing' || Date.now() - lastActive(context) >= maxIdle) && unlessWanted(context);
  }
  // Its `up` died before it had a folder, or its `down` after it had none.
  if (worktree.phase === 'planned' || task.state === 'removing' || wasRemoved(repo, worktree)) return true;
  if (lockOn(repo, worktree) !== undefined) return `${name} is locked.`;
  return (
    wasDeleted(worktree) ||
    `${name} is not at ${worktree.path}, and may only be away. If it is gone: isolate down ${name}`
  );
}

/** When `up` or an agent's command last ran in the task, or its HEAD last moved. A mere `git status` rewrites the index, so not that. */
function lastActive({ repo, task }: TaskContext): number {
  const admin = adminFolder(repo, task.worktree);
  const files = [recordPath(repo.id, task.slug), join(admin, 'logs/HEAD'), join(admin, 'reftable/tables.list')];
  return Math.max(...files.map((file) => Math.floor(entryAt(file)?.mtimeMs ?? 0)));
}

/** Nothing tells a deleted repository from one that has moved or is on a disk that is away, except its user. */
async function sweepGone(repo: KnownRepo, progress: Progress, { force, dryRun }: GcOptions): Promise<Swept> {
  const swept = await sweep({ repo, progress, dryRun }, ({ task }) => {
    if (!force)
      return `${task.name} belongs to ${repo.path}, which is not there. If that was deleted: isolate gc --global --force`;
    // With no git to ask what the folder holds, it is left alone.
    task.worktree = { ...task.worktree, ownership: 'abandoned', excludes: [] };
    return true;
  });
  const releases = force === true && !dryRun;
  if (releases) await pruneCaches(repo.id, progress, 'all');
  await reviewOrphans(repo, progress, releases);
  return swept;
}
