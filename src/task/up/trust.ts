import { checkOutAgain, unfilteredFiles, unshield } from '../../resources/worktree/trust/shield.js';
import { trustCommit } from '../../resources/worktree/trust/strangers.js';
import type { Job } from '../../state/job.js';
import { withLock } from '../../state/locks.js';
import { repoLock } from '../../state/repo.js';
import { saveTask } from '../../state/tasks.js';
import { git } from '../../system/git.js';
import { replanTask } from './plan.js';

/** Lets an untrusted task, whose files are in place, have its profile and all that follows from that. */
export async function grantTrust(job: Job): Promise<void> {
  const { repo, task, progress } = job;
  const { worktree } = task;
  const commit = await git(worktree.path, ['rev-parse', 'HEAD']);
  const unfiltered = await unfilteredFiles(repo, worktree);
  await trustCommit(repo, commit);
  await withLock(repoLock(repo), () => unshield(repo, worktree));
  worktree.untrusted = false;
  task.state = 'creating';
  saveTask(task);
  progress.notice(`${task.name} is trusted at ${commit.slice(0, 12)}.`);
  await checkOutAgain(worktree, unfiltered);
  job.task = await replanTask(repo, task, progress);
  saveTask(job.task);
}
