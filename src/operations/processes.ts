import { IsolateError } from '../errors.js';
import { allProcessesOf } from '../processes/find.js';
import { roleOf } from '../processes/servers/files.js';
import { stopServers } from '../processes/servers/stop.js';
import { withNeeds } from '../profile/processes.js';
import type { Job } from '../state/job.js';
import { tagVariable } from '../state/tags.js';
import { saveTask } from '../state/tasks.js';
import { listProcesses } from '../system/process-table.js';
import { nearest } from '../system/suggest.js';
import { describe } from '../task/describe.js';
import { reportStale } from '../task/health.js';
import { currentTask, openRepo, openTask, taskNamed, withTask } from '../task/open.js';
import { requireReady } from '../task/ready.js';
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

/** Runs `work` as the only operation on the task, with its record as it is by then. */
function holding<T>(job: Job, work: (job: Job) => Promise<T>): Promise<T> {
  const { name, id } = job.task;
  return withTask(job.repo, name, (task) => {
    if (task?.id === id) return work({ ...job, task });
    throw new IsolateError('task_not_ready', `${name} has been torn down.`, `\`isolate up ${name}\` makes it anew.`);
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

/** Starts dev servers for a caller that does not hold the task. @internal */
export async function serve(job: Job, names: string[] = []): Promise<void> {
  const [{ startServers }] = await Promise.all([import('../processes/servers/start.js'), refuseOwnStart(job, names)]);
  await startServers(job, names, (work) => holding(job, (now) => requireReady(now).then(work)));
}

async function refuseOwnStart({ task }: Job, names: string[]): Promise<void> {
  if (process.env[tagVariable] === undefined) return;
  const { processes } = task.profile;
  const role = allProcessesOf(task, await listProcesses()).find(({ pid }) => pid === process.pid)?.role;
  const own = (names.length > 0 ? withNeeds(processes, names) : Object.keys(processes)).find(
    (name) => roleOf(name) === role,
  );
  if (own === undefined) return;
  const hint = `Give \`processes.${own}.run\` the command that serves, and not one that calls isolate to start it.`;
  throw new IsolateError('usage', `${own} called isolate to start ${own}, and would wait for itself.`, hint);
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

/** Inside a task, a first word that names no task is taken for a process, as in `isolate logs web`. @internal */
export async function openProcesses(options: ProcessOptions): Promise<{ job: Job; names: string[] }> {
  const { name, processes = [] } = options;
  const job = await openTask(options).catch(async (error: unknown) => {
    const repo = await openRepo(options.cwd);
    const own = name === undefined || taskNamed(repo, name) ? undefined : currentTask(repo);
    if (!own || !Object.hasOwn(own.profile.processes, name ?? '')) throw error;
    return undefined;
  });
  if (job) return { job, names: processes };
  return { job: await openTask({ ...options, name: undefined }), names: [name ?? '', ...processes] };
}

export function checkNames(names: string[], known: string[]): void {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const guess = nearest(unknown, known);
  const choices = known.length > 0 ? `Use one of: ${known.join(', ')}.` : 'Add it under `processes` in the profile.';
  throw new IsolateError('usage', `There is no process named ${unknown}.`, guess ? `Did you mean ${guess}?` : choices);
}
