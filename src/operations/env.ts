import { leftoversFor, overridesFor } from '../resources/env/inherited.js';
import { composePath } from '../resources/services/values.js';
import { openReadyTask } from '../task/ready.js';
import { wake } from '../task/wake.js';
import type { TaskOptions } from '../types.js';

/** The task's variables, and stand-ins for those of the caller's that lead to other databases. */
export async function env(options: TaskOptions = {}): Promise<Record<string, string>> {
  return (await changesForShell(options)).env;
}

/** What a shell must set and unset to be in the task. */
export async function changesForShell(
  options: TaskOptions,
  withPath = false,
): Promise<{ env: Record<string, string>; unset: string[] }> {
  const job = await openReadyTask(options);
  await wake(job, { host: true });
  const own = overridesFor(job.task);
  const searchPath = withPath && composePath(job.task, own.PATH ?? process.env.PATH);
  return { env: { ...own, ...searchPath }, unset: leftoversFor(job.task) };
}
