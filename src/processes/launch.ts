import { join, resolve } from 'node:path';
import { expand, expandAll } from '../profile/references.js';
import { bindReferences } from '../profile/shell.js';
import { environmentFor } from '../resources/env/inherited.js';
import { type Viewpoint, valuesOf } from '../resources/env/values.js';
import type { TaskRecord } from '../state/record.js';
import type { Variables } from '../system/environment.js';
import { type Role, tagFor } from './tags.js';

/** Something to run in a task. */
export interface Command {
  /** A shell command from the profile, or a program and its arguments. */
  run: string | string[];
  role: Role;
  /** From the top of the task. */
  cwd?: string;
  /** More variables, which may hold references. */
  env?: Variables;
  viewpoint?: Viewpoint;
}

/** What to spawn. */
export interface Launch {
  file: string;
  args: string[];
  cwd: string;
  env: Variables;
}

/** The one place that decides how a command runs in a task. */
export function launchOf(task: TaskRecord, command: Command): Launch {
  const { run, role, viewpoint } = command;
  const values = valuesOf(task, viewpoint);
  const cwd = resolve(task.worktree.path, expand(command.cwd ?? '.', values));
  const own = environmentFor(task, viewpoint);
  const env = {
    ...own,
    ...(cwd !== task.worktree.path && { PATH: `${join(cwd, 'node_modules/.bin')}:${own.PATH}` }),
    PWD: cwd,
    ...expandAll(command.env ?? {}, values),
    ...tagFor(task, role),
  };
  if (typeof run !== 'string') return { file: run[0] ?? '', args: run.slice(1), cwd, env };
  const { script, variables } = bindReferences(run, values);
  return { file: '/bin/sh', args: ['-c', script], cwd, env: { ...env, ...variables } };
}
