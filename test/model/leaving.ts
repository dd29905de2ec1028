import { expect } from 'vitest';
import { exists, read } from '../support/sandbox.js';
import { branchesOf, hasStaged, ignoredFilesOf, isDirty, isInMain } from './portrait.js';

/** Whether a plain `down` must refuse. */
export function holdsWork({ folder, portrait, isForeign }) {
  if (isForeign || folder === 'removed') return false;
  return folder === 'deleted' ? hasStaged(portrait) || portrait.merging !== null : isDirty(portrait);
}

/** What `recover` will have to give back. */
function keepsOf(checkout) {
  if (holdsWork(checkout)) return checkout.folder === 'present' ? 'all files' : 'index';
  const hasIgnored = checkout.folder === 'present' && Object.keys(ignoredFilesOf(checkout.portrait)).length > 0;
  return hasIgnored && !checkout.isForeign ? 'ignored files' : 'commits';
}

/** Takes a task out of the model, and puts in its place what must outlive it. */
export async function forgetTask(model, world, checkout, saved = undefined) {
  const { task, path, portrait, index, isForeign } = checkout;
  const keeps = keepsOf(checkout);
  if (keeps !== 'commits') expect(saved, `No work is lost: ${keeps} of ${task.name}`).toBeTruthy();
  if (saved) model.saved.push({ id: saved.id, name: task.name, branch: saved.branch, portrait, index, keeps });
  for (const commit of checkout.detachedCommits) model.commits.add(commit);
  checkout.task = undefined;
  model.hasTornDown = true;
  if (!isForeign || checkout.folder === 'removed') model.checkouts.splice(model.checkouts.indexOf(checkout), 1);
  if (isForeign) {
    for (const file of ['.env', '.env.local'].filter((file) => exists(path, file))) {
      expect(read(path, file), `Nothing is left behind: ${file}`).not.toContain(task.url);
    }
    return;
  }

  const tip = model.branches[task.branch];
  if (!tip || task.ownsBranch === false) return;
  const isInUse = model.checkouts.some((other) => other.folder !== 'removed' && other.portrait.branch === task.branch);
  const isSpent = task.ownsBranch && !isInUse && (await isInMain(world, tip));
  // Whether another branch may go is left to the check that no commit is lost.
  if (isSpent || !(task.branch in (await branchesOf(world)))) delete model.branches[task.branch];
}

/** Some commands hand a task whose worktree git has removed to a worker. Its record goes last, and the audit follows. */
export async function settleRemoved(model, world) {
  for (const checkout of model.checkouts.filter(({ folder }) => folder === 'removed')) {
    const [slug] = checkout.task.host.split('.');
    if (!exists(world.stateOfRepo(), 'tasks', `${slug}.json`)) await forgetTask(model, world, checkout);
  }
}
