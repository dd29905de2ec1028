import type { Socket } from 'node:net';
import { join } from 'node:path';
import { checkNames, holding, openProcesses, stopServers } from '../resources/servers/serve.js';
import { hostEnvironment } from '../system/environment.js';
import { readText } from '../system/files.js';
import { randomId } from '../system/hash.js';
import { startDetached } from '../system/program.js';
import { writeWhole } from '../system/write.js';
import { homePath } from '../task/home.js';
import { openTask } from '../task/open.js';
import { taskFolder } from '../task/tasks.js';
import type { ProcessOptions } from './processes.js';

/**
 * Has dev servers stopped once this process has ended. A host may kill it without warning, and its whole group, so
 * the work falls to a shell outside that group, which waits for our end of a pipe to close.
 */
export async function attach(options: ProcessOptions): Promise<void> {
  const { context, names } = await openProcesses(options);
  const { task } = context;
  checkNames(names, Object.keys(task.profile.processes));
  const token = randomId(12);
  const servers = names.length > 0 ? names : Object.keys(task.profile.processes);
  for (const name of servers) writeWhole(taskFolder(task, 'attached', name), token);

  const program = join(import.meta.dirname, 'background.cjs');
  const worker = [process.execPath, program, 'detach', `${token}${task.worktree.path}`];
  const waiter = startDetached('/bin/sh', ['-c', '(read -r _ <&3; exec "$@") &', 'sh', ...worker], {
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    env: { ...hostEnvironment(), ISOLATE_HOME: homePath() },
  });
  (waiter.stdio[3] as Socket).unref();
}

/** Stops the servers that a command had attached, except those that a later one has attached since. */
export async function detach(tokenAndFolder: string): Promise<void> {
  const [, token, cwd] = /^(\w+)(.*)/s.exec(tokenAndFolder) ?? [];
  await holding(await openTask({ cwd }), async (context) => {
    const isOurs = (name: string): boolean => readText(taskFolder(context.task, 'attached', name)) === token;
    const names = Object.keys(context.task.profile.processes).filter(isOurs);
    if (names.length > 0) await stopServers(context, names);
  });
}
