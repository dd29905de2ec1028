import { renameSync, rmSync } from 'node:fs';
import { IsolateError } from '../../errors.js';
import type { Job } from '../../state/job.js';
import { entryAt, readLine } from '../../system/files.js';
import { mountsIn } from '../../system/mounts.js';
import { writeWhole } from '../../system/write.js';
import { adminFolder, hasFolder, leavingFolder, leavingReason, lockFile } from './location.js';

/** The job as it sees a folder that has been set aside, or the same job if there is none. */
export function whereLeaving(job: Job): Job {
  const worktree = { ...job.task.worktree, path: leavingFolder(job.task.worktree) };
  return hasFolder(worktree) ? { ...job, task: { ...job.task, worktree } } : job;
}

/**
 * Takes the folder from its path, and then has `save` look at it. An editor that is still open can write no file
 * between that look and the removal. If saving fails, the folder comes back.
 */
export async function setAside<T>(job: Job, save: (leaving: Job) => Promise<T>): Promise<T> {
  const { worktree } = job.task;
  const [admin, aside] = [adminFolder(job.repo, worktree), leavingFolder(worktree)];
  const lock = lockFile(admin);
  try {
    if (!worktree.adopted && hasFolder(worktree)) {
      await refuseMounts(job);
      // Or after a crash, `git worktree prune` would take the index and the commits of a detached HEAD.
      if (entryAt(admin) && !entryAt(lock)) writeWhole(lock, leavingReason);
      renameSync(worktree.path, aside);
    }
    return await save(whereLeaving(job));
  } catch (error) {
    if (entryAt(aside) && !entryAt(worktree.path)) renameSync(aside, worktree.path);
    if (!entryAt(aside) && readLine(lock) === leavingReason) rmSync(lock);
    throw error;
  }
}

async function refuseMounts({ task: { name, worktree } }: Job): Promise<void> {
  const [point] = await mountsIn(worktree.path);
  if (point === undefined) return;
  const message = `${point} is a mount point, and what it holds would be deleted with ${name}.`;
  throw new IsolateError('in_the_way', message, `Unmount it, then run \`isolate down ${name}\` again.`);
}
