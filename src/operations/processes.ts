import { describeNow } from '../lifecycle/inspect.js';
import { stopResources, wake, withResources } from '../lifecycle/registry.js';
import { toStart } from '../profile/processes.js';
import type { Profile } from '../profile/schema.js';
import { serverPids } from '../resources/servers/inspect.js';
import { checkNames, chooseServers, holding, openProcesses, serve, stopServers } from '../resources/servers/serve.js';
import { stopStale } from '../resources/servers/stale.js';
import { listProcesses } from '../system/process-table.js';
import { requireReady } from '../task/ready.js';
import { saveTask, type TaskContext } from '../task/tasks.js';
import type { TaskInfo, TaskOptions } from '../types.js';

export interface ProcessOptions extends TaskOptions {
  /** Default: all of them, though one with `autostart: false` is not started. */
  processes?: string[];
}

export const start = (options: ProcessOptions = {}): Promise<TaskInfo> => launch(options, false);
export const restart = (options: ProcessOptions = {}): Promise<TaskInfo> => launch(options, true);

export async function stop(options: ProcessOptions = {}): Promise<TaskInfo> {
  const { context: opened, names } = await openProcesses(options);
  return holding(opened, async (context) => {
    checkNames(names, Object.keys(context.task.profile.processes));
    await stopServers(context, names);
    if (names.length === 0) await stopResources(context);
    return describeNow(context);
  });
}

async function launch(options: ProcessOptions, stopsFirst: boolean): Promise<TaskInfo> {
  const { context: opened, names } = await openProcesses(options);
  const [context, chosen] = await holding(opened, async (context) => {
    await requireReady(context);
    await applyProcessEdits(context);
    checkNames(names, Object.keys(context.task.profile.processes));
    const chosen = await chooseServers(context, stopsFirst && names.length === 0 ? await withRunning(context) : names);
    if (stopsFirst) await stopServers(context, names);
    await Promise.all([stopStale(context, await listProcesses(), chosen), wake(context)]);
    return [context, chosen] as const;
  });
  await serve(withResources(context), chosen);
  return describeNow(context);
}

/** A restart of everything also brings back the servers that were started by name. */
async function withRunning({ task }: TaskContext): Promise<string[]> {
  const { processes } = task.profile;
  const running = [...(await serverPids(task)).keys()].filter((name) => Object.hasOwn(processes, name));
  return [...toStart(processes, []), ...running];
}

/** Edits to `processes` need nothing built, so they count at once. Any other edit waits for `up`. */
async function applyProcessEdits({ repo, task, progress }: TaskContext): Promise<void> {
  const { profileFor } = await import('../task/profile.js');
  const { profile, hostEnv } = await profileFor(repo, task);
  // The number of spares means nothing to a task that exists.
  const isSame = (other: Profile): boolean =>
    JSON.stringify({ ...other, spares: undefined }) === JSON.stringify({ ...task.profile, spares: undefined });
  if (isSame(profile)) return;
  if (isSame({ ...profile, processes: task.profile.processes })) {
    Object.assign(task, { profile, hostEnv: { ...hostEnv, ...task.hostEnv } });
    saveTask(task);
    await (await import('../resources/fence/provide.js')).writeRules({ repo, task, progress });
  } else {
    progress.notice(
      `The profile has changed, and ${task.name} still has the old one. Run \`isolate up ${task.name}\`.`,
    );
  }
}
