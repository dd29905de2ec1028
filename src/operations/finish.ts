import { codeOf, explain } from '../errors.js';
import { inspectServers } from '../processes/servers/inspect.js';
import type { Job } from '../state/job.js';
import { describe } from '../task/describe.js';
import { reclaimSoon } from '../task/down/reclaim.js';
import { reportStale } from '../task/health.js';
import { serve } from '../task/servers.js';
import { buildTask } from '../task/up/build.js';
import type { Task, TaskInfo } from '../types.js';

export interface Built {
  job: Job;
  made: Task;
}

/** Starts the dev servers of a task that was just built, once its lock has been let go. */
export async function withServers({ job, made }: Built): Promise<Task> {
  if (job.task.worktree.untrusted) return made;
  await serve(job);
  return Object.assign(made, { processes: await inspectServers(job.task) });
}

/** Builds a planned task and hands it to the caller. */
export async function finish(job: Job): Promise<Task> {
  await buildTask(job);
  reclaimSoon(job.repo);
  const { name, worktree } = job.task;
  if (worktree.untrusted) {
    job.progress.notice(
      `${name} has commits that are on no branch of origin, so it got its files and nothing more. Read them, then run \`isolate up ${name} --trust\`.`,
    );
  }
  return disposable(await describe(job, await reportStale(job)));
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
