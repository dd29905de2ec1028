import { ensureRunning } from '../resources/postgres/wake.js';
import type { Job } from '../state/job.js';

/** Starts the services of a task that a reboot or `shutdown` has stopped. */
export async function wake({ task, progress }: Job): Promise<void> {
  if (task.postgres) await ensureRunning(task.postgres.server, progress);
}
