import { sparesWanted } from '../../caches/spares/pattern.js';
import { inBackground } from '../../processes/background.js';
import type { Job } from '../../state/job.js';
import { readTasks, taskLock } from '../../state/tasks.js';
import { entryAt } from '../../system/files.js';
import { stateOf } from '../health.js';

/** Replaces the spares after a new task. When several are made at once, the last does, so that none waits on that work. */
export async function refillSoon({ repo, task }: Job): Promise<void> {
  if (sparesWanted(task.profile) === 0 || task.worktree.untrusted) return;
  const isBusy = (slug: string): boolean => slug !== task.slug && entryAt(taskLock(repo.id, slug)) !== undefined;
  const states = await Promise.all(readTasks(repo.id, undefined, isBusy).map(stateOf));
  if (!states.includes('creating')) inBackground(['refill', repo.path]);
}
