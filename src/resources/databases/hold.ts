import { IsolateError } from '../../errors.js';
import { settleAll } from '../../system/async.js';
import { hasLostFolder } from '../../task/location.js';
import { requireTask, withTask } from '../../task/open.js';
import type { TaskRecord } from '../../task/record.js';
import { type ResourceContext, startResources } from '../../task/resource.js';
import { refuseNewerState } from '../../task/store.js';
import { saveTask } from '../../task/tasks.js';
import type { DatabaseContext, OfflineContext } from './context.js';

/**
 * Runs `work` on the databases of an existing task, as the only operation on it. A task that has failed is let in,
 * since its data may be the cause. Steps take a task out of use while they run, and here it comes back after them.
 */
export function holdTask<T>(
  opened: ResourceContext,
  work: (context: OfflineContext & ResourceContext) => Promise<T>,
): Promise<T> {
  refuseNewerState();
  const whileLocked = async (found: TaskRecord | undefined): Promise<T> => {
    const task = found ?? requireTask(opened.repo, opened.task.name);
    const { name, databases, state, worktree } = task;
    const isGone = state === 'removing' || hasLostFolder(worktree);
    if (isGone || worktree.phase === 'planned' || !databases) {
      const hint = isGone ? `Remove what is left with \`isolate down ${name}\`.` : `Run \`isolate up ${name}\`.`;
      throw new IsolateError('task_not_ready', `${name} has no databases to work on.`, hint);
    }
    // The steps of a command that was killed may still be running.
    if (state !== 'ready')
      await (await import('../../task/processes/end.js')).endProcesses(task, (role) => role === 'step');

    const context = { ...opened, task };
    let files: ReturnType<DatabaseContext['envFiles']> | undefined;
    const envFiles: DatabaseContext['envFiles'] = () => (files ??= readyForSteps(context));
    try {
      return await work({ ...context, databases, envFiles });
    } finally {
      if (task.state !== state) saveTask(Object.assign(task, { state }));
    }
  };
  return withTask(opened.repo, opened.task.name, whileLocked, opened.progress);
}

/** Most work needs no step, and then none of this is loaded. */
async function readyForSteps(context: ResourceContext): ReturnType<DatabaseContext['envFiles']> {
  const [{ envFileWriter }] = await settleAll([import('../env/provide.js'), startResources(context)]);
  return envFileWriter(context);
}
