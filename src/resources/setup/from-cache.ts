import { replacedBy, restoreEntry } from '../../steps/cache/restore.js';
import type { Digest } from '../../steps/cache/store.js';
import { digestOf, filesAmong } from '../../steps/cache/watch.js';
import type { StepCommand } from '../../steps/run.js';
import { recordRun } from '../../steps/runs.js';
import { type Measured, runStep } from '../../steps/step.js';
import { attempt } from '../../system/attempt.js';
import { trackedFiles } from '../../task/git-index.js';
import type { UpContext } from '../../task/resource.js';
import { isInPackages } from '../dependencies/disposable.js';
import { type CachedStep, lookUp } from './cached-steps.js';
import { hasEditedEnv, keyOf, surroundingsOf, whyUncacheable } from './keys.js';

/** Gives a task what a step makes, if need be by its command. It is called for each step, in order. */
export type StepMaker = (index: number, measured: Measured, command: StepCommand) => Promise<void>;

/** For a task whose folder this `up` has made, and which so holds nothing but its commit and its installs. */
export async function cachedSteps(context: UpContext): Promise<StepMaker> {
  const { task } = context;
  const steps = task.profile.setup;
  const surroundings = await surroundingsOf(context, await trackedFiles(task));
  const earlier: CachedStep['earlier'] = [];
  // A spare's run is the better proof: no server answers it, and its values are nowhere by chance.
  const isLeftToSpares =
    context.takesSpares && !context.spare?.unprepared.some(({ what }) => !what.startsWith('setup'));
  let stores =
    !isLeftToSpares && task.endpoints.length === 0 && !task.profile.compose && !task.worktree.pullRequestHead;

  return async (index, { files, contents }, command) => {
    const step = steps[index];
    if (!step?.outputs || earlier.length < index || whyUncacheable(task, step) || hasEditedEnv(task))
      return runStep(context, command);
    const key = keyOf(task, surroundings, index, contents);
    const cached = { context, surroundings, step, files, key, earlier };
    let digest = await restore(context, cached, command.name);
    if (!digest) {
      if (stores) stores = !(await (await import('./capture.js')).runAndStore(cached, command));
      else await runStep(context, command);
      const { path } = task.worktree;
      const made = steps[index + 1]?.outputs && (await filesAmong(path, step.outputs));
      digest = made && attempt(() => digestOf(path, made));
    }
    if (digest) earlier.push({ outputs: step.outputs, digest });
  };
}

async function restore(context: UpContext, cached: CachedStep, name: string): Promise<Digest | undefined> {
  const { task, progress } = context;
  const entry = lookUp(cached);
  const replaced = entry && replacedBy(entry, task.worktree.path, cached.surroundings.tracked);
  if (!entry || !replaced) return undefined;
  // The save is slow, and can matter only for a file that is replaced. A new task's packages are never in it.
  if (!replaced.every(isInPackages)) await context.beforeStep?.('setup');
  // On record at once, so that the save before a later step knows these files.
  const isWhole = await recordRun(task, 'setup', () =>
    progress.step(`${name} from the cache`, async () => restoreEntry(entry, task.worktree.path)),
  );
  return isWhole ? entry.digest : undefined;
}
