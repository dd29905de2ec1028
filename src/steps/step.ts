import { IsolateError } from '../errors.js';
import { referencesIn, textsIn } from '../profile/references.js';
import type { Step } from '../profile/schema.js';
import { hash } from '../system/hash.js';
import { type Fingerprint, fingerprint } from '../system/inputs.js';
import { type Checkout, isTask, type StepResult, type TaskRecord } from '../task/record.js';
import type { StepContext } from '../task/resource.js';
import { type CheckoutContext, saveTask } from '../task/tasks.js';
import { valuesOf } from '../task/values.js';
import { missingAmong } from './outputs.js';
import type { StepCommand } from './run.js';

/** Takes the task out of use, on disk, before something about it changes. */
export function beginWork({ task }: CheckoutContext): void {
  if (!isTask(task) || task.state !== 'ready') return;
  task.state = 'creating';
  saveTask(task);
}

export async function runStep(context: StepContext, command: StepCommand): Promise<void> {
  await context.beforeStep?.(command.kind);
  beginWork(context);
  await (await import('./run.js')).runLogged(context, { skipsBuildCaches: true, ...command });
}

/** A step with the present state of its inputs. */
export interface Measured extends Fingerprint {
  step: Step;
  /** Covers the command, the values that it names other than databases, and its inputs. */
  key: string;
}

export async function measure(task: Checkout, name: string, step: Step): Promise<Measured> {
  const found = await fingerprint(task.worktree.path, step.inputs ?? []);
  if (step.inputs && found.files.length === 0) {
    const { locationOf } = await import('../profile/load.js');
    const [path = []] =
      [...textsIn(task.profile)].find(([at, text]) => at.at(-2) === 'inputs' && text === step.inputs?.[0]) ?? [];
    throw new IsolateError(
      'invalid_profile',
      `${locationOf(task.profileFile, path)}The inputs of ${name} (${step.inputs.join(', ')}) match no file in ${task.worktree.path}.`,
      'Correct them, or commit the files: a task has only what is in its branch.',
    );
  }
  const values = valuesOf(task);
  const named = referencesIn(step.run).filter((reference) => !reference.startsWith('databases.'));
  return { ...found, step, key: hash([step.run, named.map((reference) => values[reference]), found.contents]) };
}

/** A step's id comes from its text, not its index, so that it keeps its result when others are added or removed. */
export const idsOf = (identities: string[]): string[] =>
  identities.map((identity, index) =>
    hash([identity, identities.slice(0, index).filter((other) => other === identity).length], 8),
  );

/** Forgets the steps of one kind that the profile no longer has. */
export function forgetOthers(results: Record<string, StepResult>, ids: string[]): void {
  for (const id of Object.keys(results)) if (!ids.includes(id)) delete results[id];
}

/** A step that has only just been measured, with the other things that its result depends on. */
export function resultOf({ key, step, contents }: Measured, parts: Record<string, unknown> = {}): StepResult {
  const hashes = Object.entries(parts).map(([name, value]) => [name, hash(value)]);
  return { ...unfinished(), key: { step: key, ...Object.fromEntries(hashes) }, inputs: step.inputs ?? [], contents };
}

/** For a step that has begun. A run that is killed must not pass for the one before it. */
export const unfinished = (): StepResult => ({ key: { step: '' }, inputs: [], contents: '', outputs: [], runId: '' });

/** Whether an earlier result is what the step would give `now`. */
export async function isCurrent(task: TaskRecord, done: StepResult | undefined, now: StepResult): Promise<boolean> {
  if (!done || Object.entries(done.key).some(([part, value]) => now.key[part] !== value)) return false;
  const { path } = task.worktree;
  const contents =
    String(done.inputs) === String(now.inputs) ? now.contents : (await fingerprint(path, done.inputs)).contents;
  return contents === done.contents && (await missingAmong(path, done.outputs)).length === 0;
}
