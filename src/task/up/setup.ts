import type { Job } from '../../state/job.js';
import { hash } from '../../system/hash.js';
import { markDone, measure, run } from '../steps.js';

/** Runs the setup steps that have not run, or whose inputs have changed. Says whether any did. */
export async function runSetup(job: Job): Promise<boolean> {
  const { task } = job;
  const steps = task.profile.setup;
  // A step is known by its command, so that adding another before it does not run it again.
  const marks = steps.map(({ run }, index) => {
    const repeats = steps.slice(0, index).filter((other) => other.run === run).length;
    return `setup ${hash([run, repeats], 8)}`;
  });
  for (const name of Object.keys(task.done))
    if (name.startsWith('setup ') && !marks.includes(name)) delete task.done[name];

  let hasRun = false;
  for (const [index, step] of steps.entries()) {
    const [name, mark = ''] = [steps.length > 1 ? `setup ${index + 1}` : 'setup', marks[index]];
    const before = await measure(task, name, step);
    if (task.done[mark]?.key === before.key) continue;
    delete task.done[mark];
    await run(job, name, { run: step.run });
    markDone(job, mark, before);
    hasRun = true;
  }
  return hasRun;
}
