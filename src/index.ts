/// <reference lib="esnext.disposable" preserve="true" />
import { explain } from './errors.js';

export type { Finding } from './doctor/finding.js';
export { type ErrorCode, IsolateError } from './errors.js';
export type { IntegrateOptions, IntegrateResult } from './hosts/integrate.js';
export type { TmuxOptions, TmuxSession } from './hosts/tmux.js';
export type { OnProgress, ProgressEvent } from './progress.js';
export type { AdoptOptions } from './task/adopt.js';
export type * from './task/databases/types.js';
export type { Diagnosis } from './task/doctor.js';
export type { DownOptions, DownResult } from './task/down.js';
export type { ExecOptions } from './task/exec.js';
export type { Forwarding, ForwardOptions } from './task/forward.js';
export type { GcOptions, GcResult } from './task/gc.js';
export type { InitOptions, InitResult } from './task/init.js';
export type { ListedTask, ListOptions } from './task/list.js';
export type { LogsOptions } from './task/logs.js';
export type { Overlap } from './task/overlap.js';
export type { ProcessOptions } from './task/processes.js';
export type { RecoverOptions } from './task/recover.js';
export type { ShutdownResult } from './task/shutdown.js';
export type { UpOptions } from './task/up.js';
export type * from './types.js';

/** An operation loads its code on first use, and fails with an `IsolateError` alone. */
function operation<Arguments extends unknown[], Result>(
  load: () => Promise<(...parameters: Arguments) => Promise<Result>>,
): (...parameters: Arguments) => Promise<Result> {
  return async (...parameters) => {
    try {
      return await (await load())(...parameters);
    } catch (error) {
      throw explain(error);
    }
  };
}

/** Writes a profile from what the project contains, or from a template. */
export const init = operation(async () => (await import('./task/init.js')).init);
/** Creates a task, or brings an existing one in line with its profile, lockfile and migrations. */
export const up = operation(async () => (await import('./task/up.js')).up);
/** Gives a worktree that something else created the runtime of a task. */
export const adopt = operation(async () => (await import('./task/adopt.js')).adopt);
/** Tears tasks down. Without `force` it refuses one that holds uncommitted work. */
export const down = operation(async () => (await import('./task/down.js')).down);
/** Runs a command in a task. A status other than 0 is a result, and not a failure. */
export const exec = operation(async () => (await import('./task/exec.js')).exec);
/** Runs the user's shell in a task, on the caller's terminal. */
export const shell = operation(async () => (await import('./task/exec.js')).shell);
/** Opens a task in a tmux session of its own, which ends with the task. */
export const tmux = operation(async () => (await import('./hosts/tmux.js')).tmux);
/** The folder of a task. */
export const path = operation(async () => (await import('./task/exec.js')).path);
/** The variables of a task. */
export const env = operation(async () => (await import('./task/exec.js')).env);
/** The tasks of a repository or of the machine, without their secrets. */
export const list = operation(async () => (await import('./task/list.js')).list);
/** One task in depth. */
export const status = operation(async () => (await import('./task/list.js')).status);
/** Starts dev servers, and returns once they are ready. They outlive the caller. */
export const start = operation(async () => (await import('./task/processes.js')).start);
/** Returns once dev servers, and all that they started, are gone. */
export const stop = operation(async () => (await import('./task/processes.js')).stop);
/** Stops dev servers, and starts them again. */
export const restart = operation(async () => (await import('./task/processes.js')).restart);
/** The last lines of each dev server's log. */
export const logs = operation(async () => (await import('./task/logs.js')).logs);
/** Lends fixed ports to a task, until the result is closed or the task is torn down. */
export const forward = operation(async () => (await import('./task/forward.js')).forward);
/** Checks the machine and the profile, and proves a task's isolation or says what still leaks. */
export const doctor = operation(async () => (await import('./task/doctor.js')).doctor);
/** Reclaims what crashes and other tools left. */
export const gc = operation(async () => (await import('./task/gc.js')).gc);
/** Which live tasks change the same files, and which would conflict. */
export const overlap = operation(async () => (await import('./task/overlap.js')).overlap);
/** Brings back a torn-down task with its files and commits. */
export const recover = operation(async () => (await import('./task/recover.js')).recover);
/** What `recover` can bring back. */
export const listSaved = operation(async () => (await import('./task/recover.js')).listSaved);
/** Deletes for good what was saved of a task. */
export const discard = operation(async () => (await import('./task/recover.js')).discard);
/** Adds the hooks to Claude Code's settings, or gives the snippet for another agent host. */
export const integrate = operation(async () => (await import('./hosts/integrate.js')).integrate);
/** Fills the spares, and waits until they are ready. */
export const warm = operation(async () => (await import('./task/warm.js')).warm);
/** Stops every process that isolate runs. Data stays. */
export const shutdown = operation(async () => (await import('./task/shutdown.js')).shutdown);

const data = () => import('./task/databases/commands.js');
const fresh = () => import('./task/databases/fresh/fresh.js');
/** The databases of a task, each with its snapshots. */
export const listDatabases = operation(async () => (await data()).listDatabases);
/** Replaces a task's database with a newly migrated and seeded one. */
export const resetDatabase = operation(async () => (await data()).resetDatabase);
/** Saves a copy of a task's database. */
export const snapshotDatabase = operation(async () => (await data()).snapshotDatabase);
/** Replaces a task's database with a copy of a snapshot. */
export const restoreDatabase = operation(async () => (await data()).restoreDatabase);
/** Deletes a snapshot. */
export const discardSnapshot = operation(async () => (await data()).discardSnapshot);
/** Copies the profile's `from` again, and resets the database to that. */
export const pullDatabase = operation(async () => (await data()).pullDatabase);
/** A new database for one test, in a task or any other checkout: `await using db = await freshDatabase('test')`. */
export const freshDatabase = operation(async () => (await fresh()).freshDatabase);
/** Drops all of this process's fresh databases, for a runner that never lets it exit by itself. */
export const closeFreshDatabases = operation(async () => (await fresh()).closeFreshDatabases);
