import { explain, IsolateError, messageOf } from '../errors.js';
import { tickMs } from '../steps/runs.js';
import type { StepContext } from '../task/resource.js';
import type { TaskContext } from '../task/tasks.js';

/**
 * Has a person's edits saved before each step, which does not run if that fails. Gives the function to call once
 * steps have ended, however they did.
 */
export function keepEdits(context: TaskContext & Pick<StepContext, 'beforeStep'>): () => Promise<void> {
  const { task, progress } = context;
  const refuse = (cause: unknown): never => {
    const { code, message, hint } = explain(cause);
    const what = `The edits in ${task.name} could not be saved, so no step that might write over them was run`;
    throw new IsolateError(code, `${what}: ${message}`, hint, { cause });
  };
  const settlers: (() => Promise<void>)[] = [];
  const looks: number[] = [];
  let saving = Promise.resolve();
  let hasMigrated = false;
  context.beforeStep = (kind) => {
    // Database steps write over each other's dumps of the schema, so only the first of them looks.
    if (hasMigrated) return saving;
    hasMigrated = kind === 'migrate' || kind === 'seed';
    // A person may have gone on writing while the earlier steps ran.
    const [from, since] = [looks[0], looks.at(-1) ?? context.filledAt];
    looks.push(Date.now() - tickMs);
    saving = saving.then(async () => {
      const { saveBeforeSteps } = await import('./before-steps.js');
      settlers.push(await saveBeforeSteps(context, since, from).catch(refuse));
    });
    return saving;
  };
  return async () => {
    await Promise.allSettled([saving]);
    for (const settle of settlers.splice(0))
      await settle().catch((error: unknown) => {
        progress.notice(
          `The edits that were saved from ${task.name} could not be compared with it: ${messageOf(error)}`,
        );
      });
  };
}
