import { processesOf } from '../../processes/find.js';
import type { TaskRecord } from '../../state/record.js';
import { isServerRole } from '../../state/tags.js';
import { listProcesses, type SystemProcess } from '../../system/process-table.js';
import { standingIn } from '../../system/standing.js';

/** Who stands in a task, apart from the session that is leaving, the dev servers, and what agents left running. */
export async function otherOccupants(task: TaskRecord): Promise<SystemProcess[]> {
  const standing = await standingIn(task.worktree.path);
  const table = await listProcesses();
  const lineOf = (pid: number): number[] => {
    const parent = table.find((entry) => entry.pid === pid)?.parent;
    return parent ? [pid, ...lineOf(parent)] : [pid];
  };
  const callers = lineOf(process.pid);
  // The client's other children are its MCP servers, and other people's hooks for this same event.
  const client = callers.find((pid) => String(pid) === process.env.CLAUDE_PID);
  const roles = new Map(processesOf(task, table).map(({ pid, role }) => [pid, role]));

  return table.filter(({ pid, variable }) => {
    if (!standing.includes(pid) || callers.includes(pid) || (client && lineOf(pid).includes(client))) return false;
    const role = roles.get(pid);
    return !isServerRole(role) && !(role === 'exec' && variable('CLAUDECODE'));
  });
}
