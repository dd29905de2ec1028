import type { TaskState } from '../types.js';
import { hasLostFolder } from './location.js';
import type { TaskRecord } from './record.js';
import { readTask, taskLock } from './tasks.js';

export async function stateOf(task: TaskRecord): Promise<TaskState> {
  const { state, worktree, repo, slug } = task;
  if (state === 'creating') {
    // With nobody at work on it, its `up` was killed, or has only just finished.
    const { ifUnlocked } = await import('./locks.js');
    const settled = await ifUnlocked(taskLock(repo.id, slug), async () => readTask(repo.id, slug)?.state ?? 'missing');
    return settled === 'creating' ? 'failed' : (settled ?? state);
  }
  if (state !== 'removing' && hasLostFolder(worktree)) return 'missing';
  return state === 'ready' && worktree.untrusted ? 'untrusted' : state;
}

/** Why a `failed` task is so. A command that was killed could not write that down. */
export function failureOf({ name, repo, slug, failure }: TaskRecord): NonNullable<TaskRecord['failure']> {
  const interrupted = {
    code: 'task_not_ready' as const,
    message: `The command that was making ${name} was interrupted.`,
    hint: `Resume it with \`isolate up ${name}\`, or remove it with \`isolate down ${name}\`.`,
  };
  // Its `up` may have failed since the record was read.
  return failure ?? readTask(repo.id, slug)?.failure ?? interrupted;
}
