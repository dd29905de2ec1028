import { join } from 'node:path';
import { IsolateError, messageOf } from '../../errors.js';
import { down } from '../../operations/down.js';
import type { OnProgress } from '../../progress.js';
import { entryAt, realPath } from '../../system/files.js';
import { listProcesses, pidsWithCwdIn, type SystemProcess } from '../../system/process-table.js';
import { stateOf } from '../../task/health.js';
import { isWorktreeOf } from '../../task/location.js';
import { openRepo, tasksOf } from '../../task/open.js';
import { callersIn, processesOf } from '../../task/processes/find.js';
import { isServerRole } from '../../task/processes/tags.js';
import type { TaskRecord } from '../../task/record.js';
import { readTasks } from '../../task/tasks.js';
import { readEvent } from './events.js';

/** `WorktreeRemove`: tears down the task at that very path, unless it holds work or someone else is in it. */
export async function removeHook(event: string, onProgress: OnProgress): Promise<string> {
  const path = realPath(readEvent(event, 'worktree_path').worktree_path);
  if (entryAt(join(path, '.git'))) return removeTaskAt(path, path, onProgress).then(() => '');
  // A failure for a worktree that has gone would leave its session impossible to delete.
  const lost = readTasks().find(({ worktree }) => worktree.path === path);
  if (lost) {
    await removeTaskAt(path, lost.repo.path, onProgress).catch((error: unknown) =>
      onProgress({ type: 'notice', message: `${lost.name} was kept. ${messageOf(error)}` }),
    );
  }
  return '';
}

async function removeTaskAt(path: string, cwd: string, onProgress: OnProgress): Promise<void> {
  const repo = await openRepo(cwd);
  const task = tasksOf(repo).find(({ worktree }) => worktree.path === path);
  if (!task) {
    const hint = 'If it is a worktree that you no longer need, use `git worktree remove`.';
    throw new IsolateError('in_the_way', `${path} is not the folder of a task, and was left as it is.`, hint);
  }
  const { name } = task;
  if (task.worktree.ownership !== 'own' && isWorktreeOf(task.worktree, path)) {
    const message = `${name} was adopted, so its folder is not this session's to remove.`;
    throw new IsolateError('in_the_way', message, `\`isolate down ${name}\` releases its ports and databases.`);
  }
  const inUse = (why: string): IsolateError =>
    new IsolateError('in_the_way', `${name} ${why}.`, `Run \`isolate down ${name}\` when it is free.`);
  if ((await stateOf(task)) === 'creating') throw inUse('is still being created');
  const options = { cwd: repo.path, names: [name], onProgress };
  const [occupant] = await otherOccupants(task);
  if (occupant) {
    // Unsaved work is the better reason to give, and a dry run names it.
    await down({ ...options, dryRun: true });
    throw inUse(`is in use by ${occupant.name} (pid ${occupant.pid})`);
  }
  await down(options);
}

/** The processes whose cwd is in a task, apart from the session that is leaving, the dev servers, and what agents left running. */
async function otherOccupants(task: TaskRecord): Promise<SystemProcess[]> {
  const pidsInFolder = await pidsWithCwdIn(task.worktree.path);
  const table = await listProcesses();
  const callers = callersIn(table);
  // The client's other children are its MCP servers, and other people's hooks for this same event.
  const client = [...callers].find((pid) => String(pid) === process.env.CLAUDE_PID);
  const roles = new Map(processesOf(task, table).map(({ pid, role }) => [pid, role]));

  return table.filter(({ pid, variable }) => {
    if (!pidsInFolder.includes(pid) || callers.has(pid) || (client && callersIn(table, pid).has(client))) return false;
    const role = roles.get(pid);
    return !isServerRole(role) && !(role === 'exec' && variable('CLAUDECODE'));
  });
}
