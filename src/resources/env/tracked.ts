import { join } from 'node:path';
import { parse } from 'dotenv';
import type { Job } from '../../state/job.js';
import type { Variables } from '../../system/environment.js';
import { standInsFor } from './connections.js';
import { envText, innerTarget, isLocalEnvFile } from './files.js';
import { taskVariables } from './variables.js';

/** Tracked files are never changed, so their connections are overridden in the environment of commands. */
export function blockTrackedConnections({ task, progress }: Job, tracked: Set<string>): void {
  const own = taskVariables({ ...task, blocked: {} });
  const blocked: Variables = {};
  for (const path of [...tracked].filter(isLocalEnvFile)) {
    // A tracked link to an untracked file of the task gives that file's values, which are the task's.
    if (!tracked.has(innerTarget(task, path) ?? path)) continue;
    const variables = parse(envText(join(task.worktree.path, path)) ?? '');
    const standIns = standInsFor(variables, (key) => task.profile.shared.includes(key));
    const keys = Object.keys(standIns);
    if (keys.length === 0) continue;
    for (const [key, standIn] of Object.entries(standIns)) if (!(key in own)) blocked[key] = standIn;
    progress.notice(
      `${path} is tracked and holds ${keys.join(', ')}. Commands run through isolate get the task's value; others may reach the database that it names.`,
    );
  }
  task.blocked = blocked;
}
