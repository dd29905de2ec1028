import { explain, IsolateError, messageOf } from '../errors.js';
import { tickMs } from '../steps/runs.js';
import { hasFolder } from '../task/location.js';
import type { StepKind } from '../task/resource.js';
import { saveTask, type TaskContext } from '../task/tasks.js';

/** Gives the hook that has a person's edits saved before each step, which does not run if that fails. */
export function editSaver(context: TaskContext): (kind: StepKind) => unknown {
  const looks: number[] = [];
  let saving: Promise<void> | undefined;
  let hasMigrated = false;
  return (kind) => {
    // Database steps write over each other's dumps of the schema, so only the first of them looks.
    if (hasMigrated) return saving;
    hasMigrated = kind === 'migrate' || kind === 'seed';
    // A person may have gone on writing while the earlier steps ran. What was saved for those is settled before a
    // database step, which therefore looks at everything again.
    const [from, since] = [looks[0], (hasMigrated ? undefined : looks.at(-1)) ?? context.filledAt];
    looks.push(Date.now() - tickMs);
    saving = import('./before-steps.js')
      .then(({ saveBeforeSteps }) => saveBeforeSteps(context, since, from))
      .catch((cause: unknown) => {
        const { code, message, hint } = explain(cause);
        const what = `The edits in ${context.task.name} could not be saved, so no step that might write over them was run`;
        throw new IsolateError(code, `${what}: ${message}`, hint, { cause });
      });
    return saving;
  };
}

/** Runs `work`, whose steps are not those of an `up`, with a person's edits saved from them. */
export const savingEdits = <C extends TaskContext, T>(context: C, work: (context: C) => Promise<T>): Promise<T> =>
  work({ ...context, beforeStep: editSaver(context) }).finally(() => settleEdits(context));

/** Once steps have ended, even those of a command that was killed, drops the saved edits that they left alone. */
export async function settleEdits(context: TaskContext): Promise<void> {
  const { task, progress } = context;
  if (!task.stepSaves || !hasFolder(task.worktree)) return;
  try {
    for (const id of task.stepSaves) await (await import('./before-steps.js')).keepWhatWasLost(context, id);
    saveTask(Object.assign(task, { stepSaves: undefined }));
  } catch (error) {
    progress.notice(`The edits that were saved from ${task.name} could not be compared with it: ${messageOf(error)}`);
  }
}
