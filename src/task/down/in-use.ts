import { processesOf } from '../../processes/find.js';
import type { TaskRecord } from '../../state/record.js';
import { listProcesses } from '../../system/process-table.js';
import { standingIn } from '../../system/standing.js';

/** The other processes that stand in the task's folder, run for it, or have its variables. */
export async function pidsUsing(task: TaskRecord): Promise<number[]> {
  const [standing, table] = await Promise.all([standingIn(task.worktree.path), listProcesses()]);
  // Git's file monitor keeps the variables of whichever command started it, and is nobody's work.
  const others = table.filter(({ commandLine }) => !/\bgit fsmonitor--daemon run\b/.test(commandLine));
  const running = processesOf(task, others).map(({ pid }) => pid);
  return [...new Set([...standing, ...running])].filter((pid) => pid !== process.pid);
}
