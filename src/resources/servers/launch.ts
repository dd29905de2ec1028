import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { DevServer } from '../../profile/schema.js';
import { launchOf } from '../../steps/launch.js';
import { sharedEnvironment, without } from '../../system/environment.js';
import { startDetached } from '../../system/program.js';
import { writeWhole } from '../../system/write.js';
import { endProcesses } from '../../task/processes/end.js';
import { isAnswering } from '../../task/processes/listeners.js';
import { openLog } from '../../task/processes/log.js';
import { serverRole, tagFor } from '../../task/processes/tags.js';
import type { ResourceContext } from '../../task/resource.js';
import { passwordsOf } from '../../task/values.js';
import { failureFile, runFile, serverLog } from './files.js';
import { saveInputs } from './inputs.js';
import { withoutPackageManager } from './package-script.js';
import { blockedOn } from './ready.js';
import type { StartFailure } from './start-failure.js';
import type { SupervisorRequest } from './supervisor-main.js';
import { watchStart } from './watch.js';

export const startMark = '--- started';

/** Astro detaches when an agent starts it, and then keeps the cause of a failed start to itself. */
const inForeground = { ASTRO_DEV_BACKGROUND: '0', ASTRO_PREVIEW_BACKGROUND: '0' };

export type OnLine = (line: string) => void;

export interface Launched {
  /** Tells this run of the server from a later one. */
  run: string | undefined;
  verdict: Promise<StartFailure | undefined>;
}

/** Runs a server's command under a supervisor, in place of whatever is left of its last run. */
export async function launchServer(
  context: ResourceContext,
  name: string,
  server: DevServer,
  output: OnLine,
): Promise<Launched> {
  const { task } = context;
  const role = serverRole(name);
  await endProcesses(task, (other) => other === role);
  rmSync(failureFile(task, name), { force: true });
  const run = randomUUID();
  writeWhole(runFile(task, name), run, { folder: 0o700 });
  saveInputs(task, name, server);
  const port = task.ports.named[server.port ?? ''];
  if (server.port && task.profile.container) {
    const blocked = await (await import('./ready-inside.js')).blockedInside(task, server.port);
    if (blocked) return { run, verdict: Promise.resolve(blocked) };
  } else if (port !== undefined && (await isAnswering(port))) return { run, verdict: blockedOn(port) };

  const log = openLog(serverLog(task, name));
  log.write(`${startMark} ${new Date().toISOString()}\n`);
  log.close();
  const env = { ...inForeground, ...(port && { PORT: `\${ports.${server.port}}` }), ...server.env };
  const launch = await launchOf(context, { run: server.run, cwd: server.cwd, env, role });
  const request: SupervisorRequest = {
    launch: withoutPackageManager(launch, task.worktree.path),
    log: serverLog(task, name),
    failureFile: failureFile(task, name),
    passwords: passwordsOf(task),
  };
  const supervisor = startDetached(process.execPath, [join(import.meta.dirname, 'supervisor.cjs')], {
    stdio: ['pipe', 'pipe', 'ignore'],
    env: { ...without(sharedEnvironment(), (key) => key.startsWith('NODE_')), ...tagFor(task, role) },
  }) as ChildProcessWithoutNullStreams;
  supervisor.ref();
  supervisor.stdin.on('error', () => {}).end(JSON.stringify(request));
  const ended = new Promise<void>((resolve) => {
    supervisor.stdout.on('data', (data: Buffer) => data.includes('ended') && resolve());
    supervisor.on('close', resolve).on('error', () => resolve());
  });
  await Promise.race([once(supervisor.stdout, 'data'), ended]);
  const verdict = watchStart(context, name, server, { ended, output }).finally(() => {
    supervisor.stdout.destroy();
    supervisor.unref();
  });
  return { run, verdict };
}
