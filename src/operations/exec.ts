import { resolve } from 'node:path';
import { IsolateError } from '../errors.js';
import { reportStale, wake, withResources } from '../lifecycle/registry.js';
import { chooseKey } from '../resources/databases/choose.js';
import { launchOf } from '../steps/launch.js';
import { realPath } from '../system/files.js';
import { runInForeground } from '../system/foreground.js';
import { databaseUrls } from '../task/databases.js';
import type { Role } from '../task/processes/tags.js';
import { openReadyTask } from '../task/ready.js';
import type { CommandResult, TaskOptions } from '../types.js';

export interface ExecOptions extends TaskOptions {
  /** A program and its arguments. No shell reads them. */
  command: string[];
  /** Run on the machine, and not in the task's container. */
  host?: boolean;
  /** The key of the database that every database variable then points at. */
  database?: string;
  /** Default: `capture`, which collects the output in the result. `stderr` leaves stdout to the caller. */
  stdio?: 'inherit' | 'stderr' | 'capture';
  /** The command's input, when its output is captured. */
  input?: string;
}

/** Runs a command in the task, with the task's variables over the caller's. */
export async function exec(options: ExecOptions): Promise<CommandResult> {
  if (options.command.length > 0) return runIn(options, 'exec');
  throw new IsolateError('usage', 'No command was given.', 'Put it after "--": isolate exec <task> -- npm test');
}

/** Runs the user's shell in the task, on the caller's terminal. */
export function shell(options: Omit<ExecOptions, 'command' | 'input'> = {}): Promise<CommandResult> {
  return runIn({ stdio: 'inherit', ...options, command: [process.env.SHELL || '/bin/sh'] }, 'shell');
}

async function runIn(options: ExecOptions, role: Role): Promise<CommandResult> {
  const context = await openReadyTask(options);
  const key = options.database === undefined ? undefined : chooseKey(context.task, options.database);
  await Promise.all([wake(context, options), reportStale(context)]);
  // A caller who is in the task already stays in the same folder of it.
  const cwd = context.repo.checkout === context.task.worktree.path ? realPath(resolve(options.cwd ?? '.')) : undefined;
  const viewpoint = { database: key && databaseUrls(context.task)[key], inside: !options.host };
  const launch = await launchOf(withResources(context), { run: options.command, role, cwd, viewpoint });
  return runInForeground(launch, options.stdio ?? 'capture', options.input);
}
