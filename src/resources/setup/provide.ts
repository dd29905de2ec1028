import { keptOutputs } from '../../steps/outputs.js';
import { forgetOthers, idsOf, isCurrent, measure, resultOf, runStep, unfinished } from '../../steps/step.js';
import { randomId } from '../../system/hash.js';
import type { ResourceContext } from '../../task/resource.js';
import { saveTask } from '../../task/tasks.js';
import { acceptOutputs } from '../dependencies/files.js';
import { profileVariables } from '../env/variables.js';

/** Runs each setup step that is behind its inputs, variables, outputs or an earlier step. */
export async function runSetup(context: ResourceContext): Promise<void> {
  const { task } = context;
  const [steps, results] = [task.profile.setup, task.steps.setup];
  const ids = idsOf(steps.map(({ run }) => run));
  forgetOthers(results, ids);
  const variables = [profileVariables(task), task.profile.envFiles];
  const earlier = Object.keys(task.steps.install)
    .sort()
    .flatMap((id) => task.steps.install[id] ?? []);

  for (const [index, step] of steps.entries()) {
    const [name, id = ''] = [steps.length > 1 ? `setup ${index + 1}` : 'setup', ids[index]];
    const after = earlier.map(({ runId }) => runId).join('');
    const now = resultOf(await measure(task, name, step), { after, variables, outputs: step.outputs ?? [] });
    let done = results[id];
    if (done && (await isCurrent(task, done, now))) done.key = now.key;
    else {
      results[id] = unfinished();
      if (done) saveTask(task);
      // On its first try, turbo and Nx may skip what they have done in this task before.
      await runStep(context, { kind: 'setup', name, run: step.run, skipsBuildCaches: done !== undefined });
      await acceptOutputs(task, earlier);
      done = { ...now, outputs: await keptOutputs(context, name, step.outputs), runId: randomId(8) };
      results[id] = done;
      saveTask(task);
    }
    earlier.push(done);
  }
}
