import { basename } from 'node:path';
import { Progress } from '../../progress.js';
import { blockedValue } from '../../resources/env/connections.js';
import { environmentFor } from '../../resources/env/inherited.js';
import { ensureFence } from '../../resources/fence/resource.js';
import { withFence } from '../../resources/fence/variables.js';
import { ownEnvironment, type Variables, without } from '../../system/environment.js';
import { quoteForShell } from '../../system/shell.js';
import { currentTask, repoAround, taskContext } from '../../task/open.js';
import { tagFor } from '../../task/processes/tags.js';
import type { Repo } from '../../task/repo.js';
import { noteActivity, readTasks } from '../../task/tasks.js';

/**
 * Shell code that gives one command of an agent the environment that `isolate exec` would, so what it leaves running
 * goes with the task. It takes no lock and starts nothing, since the command may be in a sandbox.
 */
export async function envHook(): Promise<string> {
  const repo = await repoAround();
  if (!repo) return '';
  const task = currentTask(repo);
  if (!task) return withoutRecord(repo);
  noteActivity(task);
  // An untrusted commit may have put programs in `node_modules/.bin`.
  const path = task.worktree.untrusted && { PATH: process.env.PATH ?? '' };
  if (!task.worktree.untrusted) await ensureFence(taskContext(repo, task, new Progress())).catch(() => {});
  return shellChanges(
    withFence(task, { ...environmentFor(task, undefined, true), ...path, ...tagFor(task, 'exec') }, 'exec'),
  );
}

/** Why the task in this checkout is not known, when that is because its record is damaged or of a newer version. */
export function unreadableRecord({ id, path, checkout }: Repo): string | undefined {
  if (id === undefined || checkout === undefined || checkout === path) return undefined;
  const problems: string[] = [];
  const isHere = (slug: string): boolean => slug === basename(checkout);
  readTasks(id, ({ message, hint }) => problems.push(`${message} ${hint}`), isHere);
  return problems[0];
}

/** The session's own connection URLs would outrank the task's env files, and lead to the parent's database. */
function withoutRecord(repo: Repo): string {
  const problem = unreadableRecord(repo);
  if (!problem) return '';
  const isConnection = (key: string): boolean => blockedValue(key, process.env[key] ?? '') !== undefined;
  return `${shellChanges(without(ownEnvironment(), isConnection))}echo ${quoteForShell(problem)} >&2`;
}

/** Shell code that turns our environment into `wanted`. */
export function shellChanges(wanted: Variables): string {
  const current = ownEnvironment();
  return Object.keys({ ...current, ...wanted })
    .filter((key) => /^[A-Za-z_]\w*$/.test(key) && current[key] !== wanted[key])
    .map((key) => (wanted[key] === undefined ? `unset ${key}\n` : `export ${key}=${quoteForShell(wanted[key])}\n`))
    .join('');
}
