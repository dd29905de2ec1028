import { stopServers } from '../processes/servers/stop.js';
import type { Job } from '../state/job.js';
import { saveTask } from '../state/tasks.js';
import { describe } from '../task/describe.js';
import { reportStale } from '../task/health.js';
import { requireReady } from '../task/ready.js';
import { checkNames, holding, openProcesses, refuseOwnStart, serve } from '../task/servers.js';
import { stopServices } from '../task/services.js';
import { wake } from '../task/wake.js';
import type { TaskInfo, TaskOptions } from '../types.js';

export interface ProcessOptions extends TaskOptions {
  /** Default: all of them. */
  processes?: string[];
}

export function start(options: ProcessOptions = {}): Promise<TaskInfo> {
  return launch(options, false);
}

export function restart(options: ProcessOptions = {}): Promise<TaskInfo> {
  return launch(options, true);
}

export async function stop(options: ProcessOptions = {}): Promise<TaskInfo> {
  const { job: opened, names } = await openProcesses(options);
  return holding(opened, async (job) => {
    checkNames(names, Object.keys(job.task.profile.processes));
    await stopServers(job, names);
    if (names.length === 0) await stopServices(job);
    return describe(job, []);
  });
}

async function launch(options: ProcessOptions, stopsFirst: boolean): Promise<TaskInfo> {
  const { job: opened, names } = await openProcesses(options);
  const [job, stale] = await holding(opened, async (job) => {
    await requireReady(job);
    await takeUpEdits(job);
    checkNames(names, Object.keys(job.task.profile.processes));
    if (stopsFirst) await refuseOwnStart(job, names).then(() => stopServers(job, names));
    const [stale] = await Promise.all([reportStale(job), wake(job)]);
    return [job, stale] as const;
  });
  await serve(job, names);
  return describe(job, stale);
}

/** Edits to `processes` need nothing built, so they count at once. Any other edit waits for `up`. */
async function takeUpEdits({ repo, task, progress }: Job): Promise<void> {
  const { profileFor } = await import('../task/profile.js');
  const { profile, hostEnv } = await profileFor(repo, task);
  if (JSON.stringify(profile) === JSON.stringify(task.profile)) return;
  if (JSON.stringify({ ...profile, processes: task.profile.processes }) === JSON.stringify(task.profile)) {
    Object.assign(task, { profile, hostEnv: { ...hostEnv, ...task.hostEnv } });
    saveTask(task);
  } else
    progress.notice(
      `The profile has changed, and ${task.name} still has the old one. Run \`isolate up ${task.name}\`.`,
    );
}
