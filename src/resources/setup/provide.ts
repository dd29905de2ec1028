import { keptOutputs } from '../../steps/outputs.js';
import { forgetOthers, idsOf, isCurrent, measure, resultOf, runStep, unfinished } from '../../steps/step.js';
import { randomId } from '../../system/hash.js';
import type { UpContext } from '../../task/resource.js';
import { saveTask } from '../../task/tasks.js';
import { acceptOutputs } from '../dependencies/files.js';
import { profileVariables } from '../env/variables.js';
import { nameOf } from './cached-steps.js';

/** Runs each setup step that is behind its inputs, variables, outputs or an earlier step. */
export async function runSetup(context: UpContext): Promise<void> {
  const { task } = context;
  const [steps, results] = [task.profile.setup, task.steps.setup];
  const ids = idsOf(steps.map(({ run }) => run));
  forgetOthers(results, ids);
  const variables = [profileVariables(task), task.profile.envFiles];
  const earlier = Object.keys(task.steps.install)
    .sort()
    .flatMap((id) => task.steps.install[id] ?? []);
  const fromCache = usesCache(context) ? await (await import('./from-cache.js')).cachedSteps(context) : undefined;

  for (const [index, step] of steps.entries()) {
    const [name, id = ''] = [nameOf(steps, index), ids[index]];
    const after = earlier.map(({ runId }) => runId).join('');
    const measured = await measure(task, name, step);
    const now = resultOf(measured, { after, variables, outputs: step.outputs ?? [] });
    let done = results[id];
    if (done && (await isCurrent(task, done, now))) done.key = now.key;
    else {
      results[id] = unfinished();
      if (done) saveTask(task);
      // On its first try, turbo and Nx may skip what they have done in this task before.
      const command = { kind: 'setup', name, run: step.run, skipsBuildCaches: done !== undefined } as const;
      await (fromCache ? fromCache(index, measured, command) : runStep(context, command));
      await acceptOutputs(task, earlier);
      done = { ...now, outputs: await keptOutputs(context, name, step.outputs), runId: randomId(8) };
      results[id] = done;
      saveTask(task);
    }
    earlier.push(done);
  }
}

/** In a folder that has been worked in, a tool's own records of its last build would not fit cached outputs. */
function usesCache({ task: { worktree, profile }, isNew }: UpContext): boolean {
  const [first] = profile.setup;
  const isPristine = isNew && worktree.ownership === 'own' && !worktree.restores;
  return isPristine && !profile.container && first?.inputs !== undefined && first.outputs !== undefined;
}
