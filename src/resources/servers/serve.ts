import { explain, IsolateError } from '../../errors.js';
import { toStart, withNeeds } from '../../profile/processes.js';
import { entryAt } from '../../system/files.js';
import { listProcesses, type SystemProcess } from '../../system/process-table.js';
import { didYouMean } from '../../system/suggest.js';
import { currentTask, openRepo, openTask, taskNamed, withTask } from '../../task/open.js';
import { endProcesses } from '../../task/processes/end.js';
import { allProcessesOf } from '../../task/processes/find.js';
import { isServerRole, serverRole, tagVariable } from '../../task/processes/tags.js';
import { requireReady } from '../../task/ready.js';
import type { ResourceContext } from '../../task/resource.js';
import type { TaskContext } from '../../task/tasks.js';
import type { TaskOptions } from '../../types.js';
import { failureFile, forgetRun } from './files.js';
import type { Stopped } from './stale.js';

/** Inside a task, a first word that names no task is taken for a process, as in `isolate logs web`. */
export async function openProcesses(
  options: TaskOptions & { processes?: string[] },
): Promise<{ context: TaskContext; names: string[] }> {
  const { name, processes = [] } = options;
  const context = await openTask(options).catch(async (error: unknown) => {
    const repo = await openRepo(options.cwd);
    const own = name === undefined || taskNamed(repo, name) ? undefined : currentTask(repo);
    if (!own || !Object.hasOwn(own.profile.processes, name ?? '')) throw error;
    return undefined;
  });
  if (context) return { context, names: processes };
  return { context: await openTask({ ...options, name: undefined }), names: [name ?? '', ...processes] };
}

export function checkNames(names: string[], known: string[]): void {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const choices = known.length > 0 ? `Use one of: ${known.join(', ')}.` : 'Add it under `processes` in the profile.';
  throw new IsolateError('usage', `There is no process named ${unknown}.`, didYouMean(unknown, known, choices));
}

/** Runs `work` as the only operation on the task, with its record as it is by then. */
export function holding<T, Context extends TaskContext>(
  context: Context,
  work: (context: Context) => Promise<T>,
): Promise<T> {
  const { name, id } = context.task;
  return withTask(context.repo, name, (task) => {
    if (task?.id === id) return work({ ...context, task });
    throw new IsolateError('task_not_ready', `${name} has been torn down.`, `\`isolate up ${name}\` makes it anew.`);
  });
}

/** Starts exactly these dev servers, for a caller that does not hold the task. */
export async function serve(context: ResourceContext, names: string[]): Promise<void> {
  const { startServers } = await import('./start.js');
  await startServers(context, names, (work) => holding(context, (now) => requireReady(now).then(() => work(now))));
}

/** The servers that a start of `names` covers. With no names, that is all that start by themselves. */
export async function chooseServers({ task, progress }: TaskContext, names: string[]): Promise<string[]> {
  const { processes } = task.profile;
  const chosen = toStart(processes, names);
  if (Object.keys(processes).length === 0) progress.notice('The profile has no `processes`, so nothing was started.');
  else if (chosen.length === 0) progress.notice('Every process has `autostart: false`, so name those to start.');
  if (process.env[tagVariable] === undefined) return chosen;
  const role = allProcessesOf(task, await listProcesses()).find(({ pid }) => pid === process.pid)?.role;
  const own = chosen.find((name) => serverRole(name) === role);
  if (own === undefined) return chosen;
  const hint = `Give \`processes.${own}.run\` the command that serves, and not one that calls isolate to start it.`;
  throw new IsolateError('usage', `${own} called isolate to start ${own}, and would wait for itself.`, hint);
}

/** What `up` has left to do for the dev servers, once it has let go of the task. */
export interface Restart extends Stopped {
  /** The servers that had failed before it began, and whose failure is therefore not its own. */
  broken: string[];
}

/** Stops the servers that a build, which `began` at that time, has left stale. */
export async function stopForRestart(context: TaskContext, table: SystemProcess[], began: number): Promise<Restart> {
  const { task } = context;
  const broken = Object.keys(task.profile.processes).filter(
    (name) => (entryAt(failureFile(task, name))?.mtimeMs ?? began) < began,
  );
  const { stopStale } = await import('./stale.js');
  return { ...(await stopStale(context, table)), broken };
}

/** Starts the stopped servers and `others`, with all that they need, and returns when they are ready. */
export async function restartServers(
  context: ResourceContext,
  { names, broken, callers }: Restart,
  others: string[],
): Promise<void> {
  const covering = (wanted: string[]): string[] =>
    withNeeds(context.task.profile.processes, wanted).filter((name) => !callers.includes(name));
  const required = covering([...others, ...names.filter((name) => !broken.includes(name))]);
  await serve(context, required);
  await serve(context, covering(names.filter((name) => !required.includes(name)))).catch((cause: unknown) => {
    const { code, message, hint } = explain(cause);
    if (code !== 'process_failed' && code !== 'port_in_use') throw cause;
    context.progress.notice(`A server that had failed before has failed again: ${message.split('\n')[0]} ${hint}`);
  });
}

/** Stops these dev servers, or all, even those that the profile no longer has. Their ports go with them. */
export async function stopServers({ task }: TaskContext, names: string[]): Promise<void> {
  const roles: string[] = names.map(serverRole);
  await endProcesses(task, (role) => (names.length > 0 ? roles.includes(role) : isServerRole(role)));
  for (const name of names.length > 0 ? names : Object.keys(task.profile.processes)) forgetRun(task, name);
}
