import { IsolateError } from '../errors.js';
import type { Command } from '../processes/launch.js';
import { referencesIn, textsIn } from '../profile/references.js';
import type { Step } from '../profile/schema.js';
import { valuesOf } from '../resources/env/values.js';
import type { Job } from '../state/job.js';
import type { TaskRecord } from '../state/record.js';
import { saveTask } from '../state/tasks.js';
import { hash } from '../system/hash.js';
import { type Fingerprint, fingerprint } from '../system/inputs.js';

/** Takes the task out of use, on disk, before something about it changes. */
export function beginWork({ task }: Job): void {
  if (task.state !== 'ready') return;
  task.state = 'creating';
  saveTask(task);
}

export async function run(job: Job, name: string, command: Omit<Command, 'role'>): Promise<void> {
  beginWork(job);
  const { runStep } = await import('../processes/step.js');
  await runStep(job, name, command);
}

/** A step as it stands now. */
export interface Measured extends Fingerprint {
  step: Step;
  /** Covers the command, the values that it names other than databases, and its inputs. */
  key: string;
}

export async function measure(task: TaskRecord, name: string, step: Step): Promise<Measured> {
  const found = await fingerprint(task.worktree.path, step.inputs ?? []);
  if (step.inputs && found.files.length === 0) {
    const { placeOf } = await import('../profile/load.js');
    const [path = []] =
      [...textsIn(task.profile)].find(([at, text]) => at.at(-2) === 'inputs' && text === step.inputs?.[0]) ?? [];
    throw new IsolateError(
      'invalid_profile',
      `${placeOf(task.profileFile, path)}The inputs of ${name} (${step.inputs.join(', ')}) match no file in ${task.worktree.path}.`,
      'Correct them, or commit the files: a task has only what is in its branch.',
    );
  }
  const values = valuesOf(task);
  const named = referencesIn(step.run).filter((reference) => !reference.startsWith('databases.'));
  return { ...found, step, key: hash([step.run, named.map((reference) => values[reference]), found.contents]) };
}

export function markDone({ task }: Job, name: string, { key, step, contents }: Measured): void {
  const mark = { key, inputs: step.inputs ?? [], contents };
  if (JSON.stringify(task.done[name]) === JSON.stringify(mark)) return;
  task.done[name] = mark;
  saveTask(task);
}
