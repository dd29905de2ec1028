import { IsolateError } from '../../errors.js';
import type { EnvFiles } from '../../resources/env/files.js';
import { hasLostFolder } from '../../resources/worktree/location.js';
import type { Job } from '../../state/job.js';
import type { TaskRecord } from '../../state/record.js';
import { refuseNewerState } from '../../state/store.js';
import { saveTask } from '../../state/tasks.js';
import { requireTask, withTask } from '../open.js';
import type { Site } from './site.js';

/**
 * Runs `work` on the databases of an existing task, as the only operation on it. A task that has failed is let in,
 * since its data may be the cause. Steps take a task out of use while they run, and here it comes back after them.
 */
export function holdTask<T>(opened: Job, work: (place: Omit<Site, 'server'>) => Promise<T>): Promise<T> {
  refuseNewerState();
  const held = async (found: TaskRecord | undefined): Promise<T> => {
    const task = found ?? requireTask(opened.repo, opened.task.name);
    const { name, postgres, state, worktree } = task;
    const isGone = state === 'removing' || hasLostFolder(worktree);
    if (isGone || worktree.device === undefined || !postgres) {
      const hint = isGone ? `Remove what is left with \`isolate down ${name}\`.` : `Run \`isolate up ${name}\`.`;
      throw new IsolateError('task_not_ready', `${name} has no databases to work on.`, hint);
    }
    // The steps of a command that was killed may still be running.
    if (state !== 'ready') await (await import('../../processes/end.js')).endProcesses(task, (role) => role === 'step');

    const job = { ...opened, task };
    let files: Promise<EnvFiles> | undefined;
    const envFiles = (): Promise<EnvFiles> => {
      files ??= readyForSteps(job);
      return files;
    };
    try {
      return await work({ job, postgres, envFiles });
    } finally {
      if (task.state !== state) saveTask(Object.assign(task, { state }));
    }
  };
  return withTask(opened.repo, opened.task.name, held, opened.progress);
}

/** Most work needs no step, and then none of this is loaded. */
async function readyForSteps(job: Job): Promise<EnvFiles> {
  const [{ wake }, { furnishFiles }] = await Promise.all([
    import('../wake.js'),
    import('../../resources/env/furnish.js'),
  ]);
  await wake(job);
  return furnishFiles(job, { source: undefined, paths: [] });
}
