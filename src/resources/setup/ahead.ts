// Runs `setup` steps in a spare to fill the cache, from which a task copies the outputs that fit its own commit.
import fs from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../errors.js';
import { replacedBy, restoreEntry } from '../../steps/cache/restore.js';
import { findRefusal, type Refusal, storeRefusal } from '../../steps/cache/store.js';
import { differences, filesAmong, folderStamp, listAll } from '../../steps/cache/watch.js';
import { succeeds } from '../../system/attempt.js';
import { fingerprint } from '../../system/inputs.js';
import { copyTree } from '../../system/tree.js';
import type { Checkout } from '../../task/record.js';
import type { StepContext } from '../../task/resource.js';
import { taskFolder } from '../../task/tasks.js';
import type { ListTracked } from '../dependencies/ecosystem.js';
import { type CachedStep, lookUp, nameOf } from './cached-steps.js';
import { isScratch, runAndStore } from './capture.js';
import { keyOf, surroundingsOf, whyUncacheable } from './keys.js';

export interface SetupAhead {
  /** The first step that was not prepared. Those after it were not either. */
  unprepared?: Refusal & { what: string };
  /** A step changed files that cannot be put back, so the spare must go. The next spare does not run that step. */
  isSpoiled: boolean;
}

/** How long a step that could not be cached is not tried again, unless its key changes. */
const retryAfterMs = 3600_000;

/**
 * Call it when every install is complete, while the spare has its env files and its fence. `context.task` has the whole
 * profile, and placeholders for values. The spare is left as it was found, but the caller must check its tracked files.
 */
export async function runSetupAhead(context: StepContext, listTracked: ListTracked): Promise<SetupAhead> {
  const { task, repo } = context;
  const [steps, checkout] = [task.profile.setup, task.worktree.path];
  if (steps.length === 0) return { isSpoiled: false };
  const surroundings = await surroundingsOf(context, await listTracked([]));
  const earlier: CachedStep['earlier'] = [];
  const outputs = steps.flatMap((step) => step.outputs ?? []).filter((output) => !output.startsWith('!'));
  let putBack: (() => boolean) | undefined;

  async function prepare(cached: CachedStep, name: string, isLast: boolean): Promise<Refusal | undefined> {
    const { key, step } = cached;
    let entry = lookUp(cached);
    const known = entry ? undefined : findRefusal(repo.id, key);
    if (known || (entry && isLast)) return known;
    putBack ??= await keepState(task, outputs, surroundings.tracked);
    if (!entry || !replacedBy(entry, checkout, surroundings.tracked) || !restoreEntry(entry, checkout)) {
      const refusal = await runAndStore(cached, { kind: 'setup', name, run: step.run }).catch(failure);
      if (refusal) storeRefusal(repo.id, key, refusal, retryAfterMs);
      if (refusal) return refusal;
      entry = lookUp(cached);
    }
    if (!entry) return { why: 'its result left the cache at once', remedy: 'Run `isolate warm` again.' };
    earlier.push({ outputs: step.outputs ?? [], digest: entry.digest });
    return undefined;
  }

  let unprepared: SetupAhead['unprepared'];
  for (const [index, step] of steps.entries()) {
    const what = nameOf(steps, index);
    let refusal = whyUncacheable(task, step);
    if (!refusal) {
      const { files, contents } = await fingerprint(checkout, step.inputs ?? []);
      const cached = { context, surroundings, step, files, earlier, key: keyOf(task, surroundings, index, contents) };
      const noInputs = { why: 'its `inputs` match no file of the base', remedy: 'Correct them, or commit the files.' };
      refusal = files.length === 0 ? noInputs : await prepare(cached, what, !steps[index + 1]?.outputs);
    }
    unprepared = refusal && { what, ...refusal };
    if (unprepared) break;
  }
  return { unprepared, isSpoiled: putBack?.() === false };
}

const failure = (error: unknown): Refusal => ({
  why: `it failed outside a task: ${messageOf(error).split('\n')[0]?.replace(/\.$/, '')}`,
  remedy: "If it needs a task's servers, put it after the steps that do not.",
});

/** Gives a function that undoes what steps have done since, and says whether it could. */
async function keepState(task: Checkout, outputs: string[], tracked: Set<string>): Promise<() => boolean> {
  const [checkout, backup] = [task.worktree.path, taskFolder(task, 'before-steps')];
  const before = listAll(checkout);
  const scratch = [...before].flatMap(([path, stamp]) => (stamp !== folderStamp && isScratch(path) ? path : []));
  const kept = new Set([...(await filesAmong(checkout, outputs)), ...scratch]);
  for (const path of kept) copyTree(checkout, backup, path);

  const undo = (): void => {
    // Watching the tracked files has changed their times, so only git can tell whether a step has changed one.
    const paths = differences(before, listAll(checkout)).filter((path) => kept.has(path) || !tracked.has(path));
    for (const path of paths) fs.rmSync(join(checkout, path), { recursive: true, force: true });
    for (const path of paths.filter((changed) => before.has(changed))) {
      if (before.get(path) === folderStamp) fs.mkdirSync(join(checkout, path), { recursive: true });
      else if (kept.has(path)) copyTree(backup, checkout, path);
      else throw new Error(`No copy of ${path} was kept.`);
    }
    fs.rmSync(backup, { recursive: true, force: true });
  };
  return () => succeeds(undo);
}
