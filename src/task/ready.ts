import { IsolateError } from '../errors.js';
import type { Job } from '../state/job.js';
import { isCalledByStep } from '../state/tags.js';
import type { TaskOptions } from '../types.js';
import { noteActivity } from './activity.js';
import { failureOf, stateOf } from './health.js';
import { openTask, withTask } from './open.js';

/** Waits for an `up` that is under way, and refuses a task that is not ready after it. */
export async function openReadyTask(options: TaskOptions): Promise<Job> {
  const job = await openTask(options);
  const { name } = job.task;
  if (isCalledByStep(job.task)) return job;
  if (job.task.state === 'creating')
    job.task = await withTask(job.repo, name, async (task) => task ?? job.task, job.progress);
  await requireReady(job);
  return job;
}

export async function requireReady({ task }: Job): Promise<void> {
  const { name } = task;
  const state = await stateOf(task);
  if (state === 'ready') return noteActivity(task);
  if (state === 'untrusted') {
    const hint = `Read its files, then run \`isolate up ${name} --trust\`.`;
    throw new IsolateError('task_not_ready', `${name} holds a stranger's code, and is not trusted.`, hint);
  }
  const resumable = state === 'failed' || state === 'creating';
  throw new IsolateError(
    'task_not_ready',
    `${name} is not ready: its state is ${state}.${state === 'failed' ? `\n${failureOf(task).message}` : ''}`,
    resumable ? `Resume it with \`isolate up ${name}\`.` : `Remove what is left with \`isolate down ${name}\`.`,
  );
}
