import { explain, IsolateError, messageOf } from '../errors.js';
import { recordSpare, tickMs } from '../steps/runs.js';
import { sourceCheckout } from '../task/repo.js';
import type { Provision, UpContext } from '../task/resource.js';
import type { SpareCheckout } from '../task/spares.js';
import type { TaskContext } from '../task/tasks.js';
import { ensureHooks, placeSubmodules, placeWorktree, runPostCheckout } from './create.js';
import { noteUnpushed } from './git/history/branch.js';

/** Fills an empty staging folder from a spare, if one fits. */
type Claim = (context: TaskContext, staging: string, admin: string) => Promise<SpareCheckout | undefined>;

/** The folder's part in one `up`. */
export function workspaceProvisions(context: UpContext, claim: Claim): Provision[] {
  const { repo, task, progress, isNew } = context;
  const settleEdits = keepEdits(context);
  let placed: Promise<void>;

  // Everything waits for the checkout, so the rest begins only once git is busy with that.
  const begin = (): Promise<void> =>
    new Promise((resolve, reject) => {
      placed = placeWorktree(context, async (staging, admin) => {
        if (context.takesSpares && !task.profile.container) context.spare = await claim(context, staging, admin);
        if (context.spare) recordSpare(task, context.spare, admin);
        setImmediate(resolve);
      });
      placed.then(resolve, reject);
    });

  return [
    { after: [], leadsTo: 'begun', run: begin },
    { after: ['begun'], leadsTo: 'checkout', run: () => placed.then(() => placeSubmodules(context)) },
    { after: ['begun'], run: () => isNew && noteUnpushed(repo, task.worktree, progress) },
    { after: ['checkout', 'guarded'], leadsTo: 'hook', run: runPostCheckout },
    { after: [], leadsTo: 'stepsEnded', run: () => Promise.allSettled([context.reached('setup')]).then(settleEdits) },
    { after: ['setup'], run: async () => ensureHooks(context, await sourceCheckout(repo)) },
  ];
}

/**
 * Has a person's edits saved before each install or `setup` step, which does not run if that fails. Gives the
 * function to call once the steps have ended, however they did.
 */
function keepEdits(context: UpContext): () => Promise<void> {
  const { task, progress } = context;
  const refuse = (cause: unknown): never => {
    const { code, message, hint } = explain(cause);
    const what = `The edits in ${task.name} could not be saved, so no step that might write over them was run`;
    throw new IsolateError(code, `${what}: ${message}`, hint, { cause });
  };
  const settlers: (() => Promise<void>)[] = [];
  const looks: number[] = [];
  let saving = Promise.resolve();
  context.beforeStep = (kind) => {
    if (kind !== 'install' && kind !== 'setup') return undefined;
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
    for (const settle of settlers)
      await settle().catch((error: unknown) => {
        progress.notice(
          `The edits that were saved from ${task.name} could not be compared with it: ${messageOf(error)}`,
        );
      });
  };
}
