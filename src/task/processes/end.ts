import { IsolateError, tolerating } from '../../errors.js';
import { until } from '../../system/async.js';
import { findProcesses } from '../../system/process-table.js';
import type { TaskRecord } from '../record.js';
import { endableProcesses } from './find.js';

const graceMilliseconds = 3000;

/** Returns when the chosen processes of the task, and any that they start meanwhile, are gone. Gives their number. */
export function endProcesses(task: TaskRecord, chosen: (role: string) => boolean = () => true): Promise<number> {
  return endAll(task.name, async () =>
    (await endableProcesses(task)).filter(({ role }) => chosen(role)).map(({ pid }) => pid),
  );
}

export async function endAll(owner: string, find: () => Promise<number[]>): Promise<number> {
  const ended = new Set<number>();
  for (let round = 0; round < 10; round++) {
    const pids = await find();
    if (pids.length === 0) return ended.size;
    for (const pid of pids) ended.add(pid);
    // What keeps coming back has had its chance to leave in good order.
    if (round < 2 && (await signal(pids, 'SIGTERM'))) continue;
    await signal(pids, 'SIGKILL');
  }
  const message = `Processes of ${owner} would not end: ${[...ended].slice(-10).join(', ')}.`;
  throw new IsolateError('process_failed', message, 'End them yourself, then run the command again.');
}

/** Says whether they all went in time. `pids` is left holding those that did not. */
async function signal(pids: number[], name: NodeJS.Signals): Promise<boolean> {
  for (const pid of pids) tolerating(['ESRCH', 'EPERM'], () => process.kill(pid, name));
  return until(async () => {
    pids.splice(0, pids.length, ...(await findProcesses(pids)).map(({ pid }) => pid));
    return pids.length === 0;
  }, graceMilliseconds);
}
