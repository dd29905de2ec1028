import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../../errors.js';
import type { TaskRecord } from '../../state/record.js';
import { taskFolder } from '../../state/tasks.js';
import { until } from '../../system/async.js';
import { sharedEnvironment } from '../../system/environment.js';
import { readLine } from '../../system/files.js';
import { findProcess } from '../../system/process-table.js';

/** The servers that we run on the machine for one task. They carry no tag, since Redis overwrites its environment. */
type DaemonName = 'redis' | 'relay';

interface Daemon {
  name: DaemonName;
  command: string[];
  /** Stays in its command line. It tells the server from a later owner of its pid, and from one with other settings. */
  mark: string;
  /** What it prints when it is ready. */
  ready: string;
}

export const daemonLog = (task: TaskRecord, name: DaemonName): string => taskFolder(task, 'logs', `${name}.log`);
const pidFile = (task: TaskRecord, name: DaemonName): string => taskFolder(task, `${name}.pid`);

export async function findDaemon(
  task: TaskRecord,
  name: DaemonName,
): Promise<{ pid: number; mark: string } | undefined> {
  const [pid, mark] = readLine(pidFile(task, name))?.split('\n') ?? [];
  const holder = mark ? await findProcess(Number(pid)) : undefined;
  return mark && holder?.commandLine.includes(mark) ? { pid: holder.pid, mark } : undefined;
}

export const hasSaid = (task: TaskRecord, name: DaemonName, words: string): boolean =>
  readLine(daemonLog(task, name))?.includes(words) === true;

/** Starts the server unless it runs as asked. Gives the end of its log if it fails. */
export async function ensureDaemon(task: TaskRecord, daemon: Daemon): Promise<string | undefined> {
  const { name, command, mark, ready } = daemon;
  const log = daemonLog(task, name);
  let isAlive = async (): Promise<boolean> => (await findDaemon(task, name))?.mark === mark;
  if (!(await isAlive())) {
    await stopDaemon(task, name);
    mkdirSync(dirname(log), { recursive: true, mode: 0o700 });
    const output = openSync(log, 'w', 0o600);
    // The child writes its own pid, so that it is known even if we are killed at this moment.
    const script = `printf '%s\\n%s\\n' $$ "$1" > "$0"; shift; exec "$@"`;
    const child = spawn('/bin/sh', ['-c', script, pidFile(task, name), mark, ...command], {
      cwd: taskFolder(task),
      env: sharedEnvironment(),
      stdio: ['ignore', output, output],
      detached: true,
    });
    child.unref();
    closeSync(output);
    isAlive = async () => child.exitCode === null && child.signalCode === null;
  }
  const isReady = (): boolean => hasSaid(task, name, ready);
  await until(async () => isReady() || !(await isAlive()), 60_000);
  return isReady() ? undefined : (readLine(log) ?? '').split('\n').slice(-5).join('\n');
}

/** SIGTERM gives it the time to save its data. */
export async function stopDaemon(task: TaskRecord, name: DaemonName, first = 'SIGTERM'): Promise<void> {
  const daemon = await findDaemon(task, name);
  if (!daemon) return;
  for (const signal of [first, 'SIGKILL']) {
    try {
      process.kill(daemon.pid, signal);
    } catch (error) {
      if (codeOf(error) !== 'ESRCH') throw error;
    }
    if (await until(async () => !(await findProcess(daemon.pid)), 30_000)) break;
  }
  rmSync(pidFile(task, name), { force: true });
}
