import { recordSpare } from '../steps/runs.js';
import { isWithin } from '../system/files.js';
import type { Provision, UpContext } from '../task/resource.js';
import type { SpareCheckout } from '../task/spares.js';
import type { TaskContext } from '../task/tasks.js';
import { ensureHooks, placeSubmodules, placeWorktree, runPostCheckout } from './create.js';
import { noteUnpushed } from './git/history/branch.js';
import { settleEdits } from './keep-edits.js';

/** Fills an empty staging folder from a spare, if one fits. */
type Claim = (context: TaskContext, staging: string, admin: string) => Promise<SpareCheckout | undefined>;

const makesHooks = ({ installs }: SpareCheckout): boolean =>
  installs.some(({ git: { settings }, made }) =>
    settings.some(({ key, after }) => key === 'core.hookspath' && made.some((path) => isWithin(path, after))),
  );

/** The folder's part in one `up`. */
export function workspaceProvisions(context: UpContext, claim: Claim): Provision[] {
  const { repo, task, progress, isNew } = context;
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

  const runHook = async (): Promise<void> => {
    // An earlier `up` made the folder and stopped short of the hook, so a person may have worked in it since.
    if (task.worktree.phase !== 'complete' && context.filledAt === undefined) await context.beforeStep?.('setup');
    // In a task that is built from nothing, hooks that an install makes are not there yet.
    if (context.spare && makesHooks(context.spare)) task.worktree.phase = 'complete';
    else await runPostCheckout(context);
  };

  return [
    { after: [], leadsTo: 'begun', run: begin },
    { after: ['begun'], leadsTo: 'checkout', run: () => placed.then(() => placeSubmodules(context)) },
    { after: ['begun'], run: () => isNew && noteUnpushed(repo, task.worktree, progress) },
    { after: ['checkout', 'guarded'], leadsTo: 'hook', run: runHook },
    {
      after: [],
      leadsTo: 'stepsEnded',
      run: () => Promise.allSettled([context.reached('setup')]).then(() => settleEdits(context)),
    },
    { after: ['setup'], run: ensureHooks },
  ];
}
