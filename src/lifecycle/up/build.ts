import { explain, TemporaryError } from '../../errors.js';
import { claimCheckout } from '../../spares/claim-checkout.js';
import { sparesWanted } from '../../spares/spec.js';
import { settleAll } from '../../system/async.js';
import { attempt } from '../../system/attempt.js';
import { memoized } from '../../system/memoized.js';
import type { Provision, Stage, UpContext } from '../../task/resource.js';
import { saveTask, type TaskContext } from '../../task/tasks.js';
import { placeWorktree } from '../../workspace/create.js';
import { editSaver, settleEdits } from '../../workspace/keep-edits.js';
import { workspaceProvisions } from '../../workspace/provide.js';
import { resources, withResources } from '../registry.js';

/** Makes all that the record names, and notes how that ended. */
export async function buildTask(context: TaskContext): Promise<void> {
  const { task } = context;
  try {
    await (task.worktree.untrusted ? placeWorktree(context) : provideAll(context));
  } catch (cause) {
    // A task that needed no work is as right as it was, and its commands must go on working.
    if (cause instanceof TemporaryError && task.state === 'ready') throw cause;
    const error = explain(cause);
    task.state = 'failed';
    task.failure = { code: error.code, message: error.message, hint: error.hint };
    // On a full disk the record stays as it was, and still names everything.
    attempt(() => saveTask(task));
    throw error;
  }
  task.state = 'ready';
  task.failure = undefined;
  saveTask(task);
}

/** Runs every provision as soon as the stages that it waits for are reached. */
async function provideAll(base: TaskContext): Promise<void> {
  const isNew = base.task.worktree.phase === 'planned';
  const takesSpares = isNew && sparesWanted(base.task.profile, base.progress) !== 0;
  const reached = (stage: Stage): Promise<unknown> =>
    settleAll(provisions.filter(({ leadsTo }) => leadsTo === stage).map(start));
  const context: UpContext = { ...withResources(base), isNew, takesSpares, reached };
  context.beforeStep = editSaver(context);
  const provisions = [
    ...workspaceProvisions(context, claimCheckout),
    ...resources.flatMap(({ provide }) => provide ?? []),
  ];

  const start = memoized(
    (provision: Provision): Promise<unknown> =>
      settleAll(provision.after.map(reached)).then(() => provision.run(context)),
  );
  await settleAll(provisions.map(start)).finally(() => settleEdits(context));
}
