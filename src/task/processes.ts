import { IsolateError } from '../errors.js';
import { stopServers } from '../processes/servers/stop.js';
import type { Job } from '../state/job.js';
import { saveTask } from '../state/tasks.js';
import { nearest } from '../system/suggest.js';
import type { TaskInfo, TaskOptions } from '../types.js';
import { describe } from './describe.js';
import { reportStale } from './health.js';
import { currentTask, openRepo, openTask, requireTask, taskNamed, withTask } from './open.js';
import { requireReady } from './ready.js';
import { stopServices } from './services.js';
import { wake } from './wake.js';

export interface ProcessOptions extends TaskOptions {
  /** Default: all of them. */
  processes?: string[];
}

export function start(options: ProcessOptions = {}): Promise<TaskInfo> {
  return withServers(options, launch);
}

export function restart(options: ProcessOptions = {}): Promise<TaskInfo> {
  return withServers(options, (job, names) => launch(job, names, true));
}

export function stop(options: ProcessOptions = {}): Promise<TaskInfo> {
  return withServers(options, async (job, names) => {
    checkNames(names, Object.keys(job.task.profile.processes));
    await stopServers(job, names);
    if (names.length === 0) await stopServices(job);
    return [];
  });
}

/** `work` gives what is stale. */
async function withServers(
  options: ProcessOptions,
  work: (job: Job, names: string[]) => Promise<string[]>,
): Promise<TaskInfo> {
  const { job: opened, names } = await openProcesses(options);
  return withTask(opened.repo, opened.task.name, async (task) => {
    const job = { ...opened, task: task ?? requireTask(opened.repo, opened.task.name) };
    return describe(job, await work(job, names));
  });
}

async function launch(job: Job, names: string[], stopsFirst = false): Promise<string[]> {
  const [{ startServers }] = await Promise.all([import('../processes/servers/start.js'), requireReady(job)]);
  await takeUpEdits(job);
  checkNames(names, Object.keys(job.task.profile.processes));
  if (stopsFirst) await stopServers(job, names);
  const [stale] = await Promise.all([reportStale(job), wake(job)]);
  await startServers(job, names);
  return stale;
}

/** Edits to `processes` need nothing built, so they count at once. Any other edit waits for `up`. */
async function takeUpEdits({ repo, task, progress }: Job): Promise<void> {
  const { profileFor } = await import('./profile.js');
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
