import { closeSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { tolerating } from '../../errors.js';
import { until } from '../../system/async.js';
import { sharedEnvironment } from '../../system/environment.js';
import { isWithin, readLine, realPath } from '../../system/files.js';
import { cwdOf, findProcess } from '../../system/process-table.js';
import { startDetached } from '../../system/program.js';
import type { TaskRecord } from '../record.js';
import { taskFolder } from '../tasks.js';

/** A server that we run on the machine for one task. It carries no tag, since Redis overwrites its environment. */
interface Daemon {
  name: string;
  command: string[];
  /** Stays in its command line, and tells the server from one with other settings. */
  mark: string;
  /** A hash of the settings that must not show there. */
  secrets?: string;
  /** What it prints when it is ready. */
  ready: string;
}

export const daemonLog = (task: TaskRecord, name: string): string => taskFolder(task, 'logs', `${name}.log`);
const pidFile = (task: TaskRecord, name: string): string => taskFolder(task, `${name}.pid`);

type Settings = Pick<Daemon, 'mark' | 'secrets'>;

/** After a crash or a reboot the pid may be anyone's. Ours has the mark, and runs in a folder named by the task's id. */
export async function findDaemon(task: TaskRecord, name: string): Promise<(Settings & { pid: number }) | undefined> {
  const [number, mark, secrets] = readLine(pidFile(task, name))?.split('\n') ?? [];
  const pid = Number(number);
  if (!mark || !(pid > 0)) return undefined;
  const [holder, cwd] = await Promise.all([findProcess(pid), cwdOf(pid)]);
  const isOurs = holder?.commandLine.includes(mark) && cwd !== undefined && isWithin(realPath(taskFolder(task)), cwd);
  return isOurs ? { pid, mark, secrets: secrets || undefined } : undefined;
}

export async function runsAs(task: TaskRecord, name: string, { mark, secrets }: Settings): Promise<boolean> {
  const found = await findDaemon(task, name);
  return found?.mark === mark && found.secrets === secrets;
}

export const hasSaid = (task: TaskRecord, name: string, words: string): boolean =>
  readLine(daemonLog(task, name))?.includes(words) === true;

/** Starts the server unless it runs as asked. Gives the end of its log if it fails. */
export async function ensureDaemon(task: TaskRecord, daemon: Daemon): Promise<string | undefined> {
  const { name, command, mark, secrets = '', ready } = daemon;
  const log = daemonLog(task, name);
  let isAlive = (): Promise<boolean> => runsAs(task, name, daemon);
  if (!(await isAlive())) {
    await stopDaemon(task, name);
    mkdirSync(dirname(log), { recursive: true, mode: 0o700 });
    const output = openSync(log, 'w', 0o600);
    // The child writes its own pid, so that it is known even if we are killed at this moment.
    const script = `printf '%s\\n' $$ "$1" "$2" > "$0"; shift 2; exec "$@"`;
    const child = startDetached('/bin/sh', ['-c', script, pidFile(task, name), mark, secrets, ...command], {
      cwd: taskFolder(task),
      env: sharedEnvironment(),
      stdio: ['ignore', output, output],
    });
    closeSync(output);
    isAlive = async () => child.exitCode === null && child.signalCode === null;
  }
  const isReady = (): boolean => hasSaid(task, name, ready);
  await until(async () => isReady() || !(await isAlive()), 60_000);
  return isReady() ? undefined : (readLine(log) ?? '').split('\n').slice(-5).join('\n');
}

/** SIGTERM gives it the time to save its data. */
export async function stopDaemon(task: TaskRecord, name: string, first = 'SIGTERM'): Promise<void> {
  for (const signal of [first, 'SIGKILL']) {
    const daemon = await findDaemon(task, name);
    if (!daemon) return;
    tolerating(['ESRCH'], () => process.kill(daemon.pid, signal));
    if (await until(async () => !(await findProcess(daemon.pid)), 30_000)) break;
  }
  rmSync(pidFile(task, name), { force: true });
}
