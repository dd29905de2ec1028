import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { IsolateError } from '../../errors.js';
import { withNeeds } from '../../profile/processes.js';
import type { DevServer } from '../../profile/schema.js';
import { passwordsOf } from '../../resources/env/values.js';
import type { Job } from '../../state/job.js';
import type { TaskRecord } from '../../state/record.js';
import { serverRole, tagFor } from '../../state/tags.js';
import { together } from '../../system/async.js';
import { sharedEnvironment, without } from '../../system/environment.js';
import { readLine } from '../../system/files.js';
import { writeWhole } from '../../system/write.js';
import { endProcesses } from '../end.js';
import { launchOf } from '../launch.js';
import { isAnswering } from '../listeners.js';
import { lastLines, openLog } from '../log.js';
import { failureFile, runFile, serverLog } from './files.js';
import { inspectServers } from './inspect.js';
import { blockedOn, waitUntilReady } from './ready.js';
import type { Setback } from './setback.js';
import type { Orders } from './supervisor-main.js';

/** A process without a port has no sign of being ready, so it is watched this long for a crash. */
const watchMilliseconds = 400;
const startMark = '--- started';

/** Runs `work` as the only operation on the task. */
type Hold = <T>(work: () => Promise<T>) => Promise<T>;

interface Launched {
  /** Tells this run of the server from a later one. */
  run: string | undefined;
  verdict: Promise<Setback | undefined>;
}

/**
 * Starts these dev servers, or all, each as soon as those that it needs are ready. The task is held only while
 * something changes: a wait can take minutes, in which `stop`, `down` and the server's own calls must get through.
 */
export async function startServers(job: Job, names: string[], hold: Hold): Promise<void> {
  const { task, progress } = job;
  const { processes } = task.profile;
  if (Object.keys(processes).length === 0) progress.notice('The profile has no `processes`, so nothing was started.');
  const started = new Map<string, Promise<void>>();
  function start(name: string): Promise<void> {
    const server = processes[name] as DevServer;
    const starting =
      started.get(name) ??
      together(server.needs.map(start)).then(() =>
        progress.step(`start ${name}`, () => startOne(task, name, server, hold)),
      );
    started.set(name, starting);
    return starting;
  }
  await together((names.length > 0 ? withNeeds(processes, names) : Object.keys(processes)).map(start));
}

async function startOne(task: TaskRecord, name: string, server: DevServer, hold: Hold): Promise<void> {
  const { run, verdict } = await hold(async (): Promise<Launched> => {
    const states = await inspectServers(task);
    const lost = server.needs.find((need) => states[need]?.state !== 'running');
    if (lost) {
      const message = `${name} needs ${lost}, which has stopped.`;
      throw new IsolateError('process_failed', message, `See why: isolate logs ${task.name} ${lost}`);
    }
    if (states[name]?.state !== 'running') return launch(task, name, server);
    // An earlier `start` may have been interrupted, so a server that runs is not yet known to be ready.
    return { run: readLine(runFile(task, name)), verdict: watch(task, name, server) };
  });
  const setback = await verdict;
  if (!setback) return;
  await hold(async () => {
    if (readLine(runFile(task, name)) !== run) {
      const message = `${name} was stopped before it was ready.`;
      throw new IsolateError('process_failed', message, `To start it again, run \`isolate start ${task.name}\`.`);
    }
    // One that is on the wrong port would be in the way of the next task.
    await endProcesses(task, (role) => role === serverRole(name));
    writeWhole(failureFile(task, name), setback.how, { folder: 0o700 });
    const log = setback.isBlocked ? [] : lastLines(serverLog(task, name), 20);
    const tail = log
      .slice(log.findLastIndex((line) => line.startsWith(startMark)) + 1)
      .map((line) => line.slice(0, 1000));
    const message = [`${name} ${setback.how}.`, ...tail].join('\n');
    throw new IsolateError(setback.isBlocked ? 'port_in_use' : 'process_failed', message, setback.hint);
  });
}

/** Gives what comes first: the verdict on its readiness, or its end. */
async function watch(
  task: TaskRecord,
  name: string,
  server: DevServer,
  ended?: Promise<void>,
): Promise<Setback | undefined> {
  const controller = new AbortController();
  const { signal } = controller;
  const pause = (milliseconds: number): Promise<undefined> => setTimeout(milliseconds, undefined, { signal });
  const isRunning = async (): Promise<boolean> => (await inspectServers(task))[name]?.state === 'running';
  async function crash(): Promise<Setback> {
    await (ended ?? pause(500));
    // After a clean exit, a server that the command left behind may still come up.
    while (await isRunning()) await pause(200);
    const how = readLine(failureFile(task, name)) ?? 'exited before it was ready';
    return {
      how,
      hint: `Fix the cause, then run \`isolate start ${task.name}\`. More: isolate logs ${task.name} ${name}`,
    };
  }
  try {
    const crashed = crash();
    // The watch ends with a look of its own, since through `ps` the other may not have finished by then.
    const verdict = server.port
      ? waitUntilReady(task, name, server, signal)
      : pause(ended ? watchMilliseconds : 0).then(async () => ((await isRunning()) ? undefined : crashed));
    return await Promise.race([verdict, crashed]);
  } finally {
    controller.abort();
  }
}

async function launch(task: TaskRecord, name: string, server: DevServer): Promise<Launched> {
  const role = serverRole(name);
  // A server that crashed may have left children behind.
  await endProcesses(task, (other) => other === role);
  rmSync(failureFile(task, name), { force: true });
  const run = randomUUID();
  writeWhole(runFile(task, name), run, { folder: 0o700 });
  const port = task.ports.named[server.port ?? ''];
  if (server.port && task.profile.container) {
    const blocked = await (await import('./ready-inside.js')).blockedInside(task, server.port);
    if (blocked) return { run, verdict: Promise.resolve(blocked) };
  } else if (port !== undefined && (await isAnswering(port))) return { run, verdict: blockedOn(port) };

  const log = openLog(serverLog(task, name));
  log.write(`${startMark} ${new Date().toISOString()}\n`);
  log.close();
  const env = { ...(port && { PORT: `\${ports.${server.port}}` }), ...server.env };
  const orders: Orders = {
    launch: await launchOf(task, { run: server.run, cwd: server.cwd, env, role }),
    log: serverLog(task, name),
    failureFile: failureFile(task, name),
    passwords: passwordsOf(task),
  };
  const supervisor = spawn(process.execPath, [join(import.meta.dirname, 'supervisor.cjs')], {
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'pipe', 'ignore'],
    env: { ...without(sharedEnvironment(), (key) => key.startsWith('NODE_')), ...tagFor(task, role) },
  });
  supervisor.stdin.on('error', () => {}).end(JSON.stringify(orders));
  const ended = new Promise<void>((resolve) => {
    supervisor.stdout.on('data', (data: Buffer) => data.includes('ended') && resolve());
    supervisor.on('close', resolve).on('error', () => resolve());
  });
  await Promise.race([once(supervisor.stdout, 'data'), ended]);
  const verdict = watch(task, name, server, ended).finally(() => {
    supervisor.stdout.destroy();
    supervisor.unref();
  });
  return { run, verdict };
}
