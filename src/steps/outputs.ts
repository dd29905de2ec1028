// What steps made, and whether it is still there and up to date.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { ifPresent, namesIn } from '../system/files.js';
import { fingerprint, matching } from '../system/inputs.js';
import type { StepResult } from '../task/record.js';
import type { TaskContext } from '../task/tasks.js';

/** An empty folder holds nothing that a step made. */
function isPresent(checkout: string, path: string): boolean {
  const entry = ifPresent(() => statSync(join(checkout, path), { throwIfNoEntry: false }));
  return entry !== undefined && (!entry.isDirectory() || namesIn(join(checkout, path)).length > 0);
}

/** Those of the paths and patterns that have no file. */
export async function missingAmong(checkout: string, outputs: string[] = []): Promise<string[]> {
  const missing: string[] = [];
  for (const output of outputs.filter((path) => !path.startsWith('!') && !isPresent(checkout, path))) {
    if (!/[*?[{]/.test(output) || (await matching(checkout, [output])).length === 0) missing.push(output);
  }
  return missing;
}

export async function presentAmong(checkout: string, outputs: string[] = []): Promise<string[]> {
  const missing = await missingAmong(checkout, outputs);
  return outputs.filter((output) => !missing.includes(output));
}

/** Why a step's result no longer fits the checkout, if it does not. */
export async function whyStale(checkout: string, done: StepResult, what = 'inputs'): Promise<string | undefined> {
  const { inputs, contents, outputs } = done;
  if (inputs.length > 0 && (await fingerprint(checkout, inputs)).contents !== contents) return `its ${what} changed`;
  const [missing] = await missingAmong(checkout, outputs);
  return missing && `${missing} is missing`;
}

/** Gives the name of a part of the task if there is any reason to call it stale, with a notice for each. */
export function noteStale({ task, progress }: TaskContext, name: string, ...reasons: (string | undefined)[]): string[] {
  for (const why of reasons) if (why) progress.notice(`\`${name}\` is stale: ${why}. Run \`isolate up ${task.name}\`.`);
  return reasons.some(Boolean) ? [name] : [];
}

/** The declared outputs that a step has just made. Running it again would not bring the others. */
export async function keptOutputs(context: TaskContext, name: string, outputs: string[] = []): Promise<string[]> {
  const missing = await missingAmong(context.task.worktree.path, outputs);
  const hint = 'Correct its `outputs`, which are from the top of the task.';
  if (missing.length > 0) context.progress.notice(`${name} did not make ${missing.join(', ')}. ${hint}`);
  return outputs.filter((output) => !missing.includes(output));
}
