import { codeOf, explain, IsolateError } from '../errors.js';
import { endProcesses } from '../processes/end.js';
import { Progress } from '../progress.js';
import { isWorktreeOf } from '../resources/worktree/location.js';
import type { Job } from '../state/job.js';
import type { TaskRecord } from '../state/record.js';
import { type KnownRepo, registerRepo } from '../state/repo.js';
import { saveTask } from '../state/tasks.js';
import type { Task, TaskInfo, TaskOptions } from '../types.js';
import { buildTask } from './build.js';
import { describe } from './describe.js';
import { reportStale } from './health.js';
import { checkName, inventName } from './names.js';
import { currentTask, openRepo, taskNamed, withTask } from './open.js';
import { planTask, replanTask } from './plan.js';

export interface UpOptions extends TaskOptions {
  /** What a new branch starts from: `fresh`, `head` or a ref. */
  base?: string;
  branch?: string;
  /** Start its dev servers too. */
  start?: boolean;
}

/** Creates the task, or brings an existing one in line with its profile, lockfile and migrations. */
export async function up(options: UpOptions = {}): Promise<Task> {
  if (options.name !== undefined) checkName(options.name);
  const progress = new Progress(options.onProgress);
  const repo = await registerRepo(await openRepo(options.cwd));
  const name = options.name ?? currentTask(repo)?.name ?? (await inventName((name) => !!taskNamed(repo, name)));

  return withTask(repo, name, async (existing) => {
    const task = existing
      ? await resume(repo, existing, options, progress)
      : await planTask(repo, { name, base: options.base, branch: options.branch }, progress);
    return finish({ repo, task, progress }, options.start);
  });
}

/** Builds a planned task and hands it to the caller. @internal */
export async function finish(job: Job, start = false): Promise<Task> {
  await buildTask(job);
  if (start) await (await import('../processes/servers/start.js')).startServers(job, []);
  return disposable(await describe(job, await reportStale(job)));
}

async function resume(repo: KnownRepo, task: TaskRecord, options: UpOptions, progress: Progress): Promise<TaskRecord> {
  const { name, worktree } = task;
  if (options.branch !== undefined && options.branch !== worktree.branch) {
    const message = `${name} exists already, on the branch ${worktree.branch}.`;
    throw new IsolateError('usage', message, 'Choose another name, or switch branches inside the task.');
  }
  if (task.state === 'removing' || (worktree.device !== undefined && !isWorktreeOf(worktree, worktree.path))) {
    const what = task.state === 'removing' ? 'was being torn down' : `has lost its folder, ${worktree.path}`;
    const hint = `Finish that with \`isolate down ${name}\`, then run \`isolate up ${name}\` again.`;
    throw new IsolateError('task_not_ready', `${name} ${what}.`, hint);
  }
  if (options.base !== undefined) progress.notice(`${name} exists already, so --base was not used.`);
  // The steps of an `up` that was killed may still be running.
  if (task.state !== 'ready') await endProcesses(task, (role) => role === 'step');
  const planned = await replanTask(repo, task, progress);
  saveTask(planned);
  return planned;
}

function disposable(task: TaskInfo): Task {
  // Node 20 has the symbol, which is all that compiled `await using` needs.
  return Object.defineProperty(task as Task, Symbol.asyncDispose, {
    async value(): Promise<void> {
      const { down } = await import('./down.js');
      await down({ cwd: task.repo, names: [task.name], force: true }).catch((error: unknown) => {
        if (codeOf(error) !== 'task_not_found') throw explain(error);
      });
    },
  });
}
