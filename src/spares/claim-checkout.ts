import fs from 'node:fs';
import { join } from 'node:path';
import { includedFiles } from '../resources/env/include.js';
import { relocate } from '../steps/placeholders.js';
import { entryAt, isWithin } from '../system/files.js';
import { copyIndex } from '../task/git-index.js';
import { ifUnlocked, withLock } from '../task/locks.js';
import { type Repo, repoFolder, sourceCheckout } from '../task/repo.js';
import { forgetSpare, isFresh, readSpares, type SpareCheckout, saveSpare, spellUnprepared } from '../task/spares.js';
import type { TaskContext } from '../task/tasks.js';
import { type Fit, fitOf } from './fit.js';
import { applyGitChanges } from './git-changes.js';
import { keyOf } from './spec.js';
import { adoptSubmodules } from './submodules.js';

/** Held while a spare changes hands: to a task, or to the trash. */
export const handoverLock = (repoId: string, { id }: SpareCheckout): string =>
  repoFolder(repoId, `handover-${id}.lock`);

/** A task takes its sparse patterns and its own settings from the checkout that makes it, and a spare has neither. */
export function isPlainRepo({ gitDir }: Repo): boolean {
  return ['info/sparse-checkout', 'config.worktree'].every((name) => !entryAt(join(gitDir, name)));
}

/**
 * Puts a spare's files in the empty staging folder, and its index in git's folder for the task. Git's checkout
 * comes next, and changes whatever differs from the task's commit. Gives the spare, with the parts that were of use.
 */
export async function claimCheckout(
  context: TaskContext,
  staging: string,
  admin: string,
): Promise<SpareCheckout | undefined> {
  const { repo, task, progress } = context;
  const spares = readSpares(repo.id).filter((spare) => spare.kind === 'checkout' && isFresh(spare)) as SpareCheckout[];
  if (spares.length === 0 || !isPlainRepo({ ...repo, gitDir: admin })) return undefined;
  const { path, start } = task.worktree;
  const [key, source] = [keyOf(repo, task, path), await sourceCheckout(repo)];
  const included = context.included ?? (source ? await includedFiles(source, task.profile) : []);
  const wanted = { repo, spec: task, taskPath: path, commit: start, source, included };
  const noteStale = (why: string): void => progress.notice(`An install in the spare was not used, because ${why}.`);

  let why: string | undefined;
  /** Gives false for a spare that has gone or is of no use. */
  async function claim(spare: SpareCheckout): Promise<SpareCheckout | false> {
    const fit = isFresh(spare) ? await fitOf(wanted, spare) : undefined;
    why ??= fit?.why;
    // Its files alone save less than its installs would for the next task.
    if (!fit || (fit.why && fit.installs.length === 0)) return false;
    const taken = { ...spare, installs: fit.installs, submodules: fit.submodules };
    const isMoved = take(spare, staging, admin);
    const hasLeftovers = !isMoved || leaveBehind(spare, fit, staging);
    if (isMoved) await adoptSubmodules(taken, { staging, admin, path });
    if (!hasLeftovers) {
      fs.rmSync(spare.folder, { recursive: true, force: true });
      forgetSpare(repo.id, spare);
      // What is there and cannot be taken is left for the next refill to delete.
    } else if (entryAt(spare.folder)) saveSpare(repo.id, { ...spare, isReady: false });
    if (!isMoved) return false;

    const named = new Set(fit.installs.flatMap((install) => install.filesWithAbsolutePath));
    const left = [...named].filter((file) => entryAt(join(staging, file)));
    relocate(staging, left, spare.folder, path);
    for (const { git } of fit.installs) await applyGitChanges(repo, git, spare.folder, path);
    for (const part of spare.unprepared) progress.notice(spellUnprepared(part));
    if (fit.why) noteStale(fit.why);
    return taken;
  }

  // Tasks that are made at once each go for a spare of their own, and wait only when no other is left.
  const busy: SpareCheckout[] = [];
  for (const spare of spares.filter((spare) => spare.key === key)) {
    const taken = await ifUnlocked(handoverLock(repo.id, spare), () => claim(spare));
    if (taken) return taken;
    if (taken === undefined) busy.push(spare);
  }
  for (const spare of busy) {
    const taken = await withLock(handoverLock(repo.id, spare), () => claim(spare));
    if (taken) return taken;
  }
  if (why) noteStale(why);
  return undefined;
}

function take(spare: SpareCheckout, staging: string, admin: string): boolean {
  const [files, index, link] = [join(spare.folder, 'files'), join(spare.folder, 'index'), join(staging, '.git')];
  if (!entryAt(index) || entryAt(files)?.dev !== entryAt(staging)?.dev) return false;
  const expected = spare.installs.flatMap((install) => [...install.made, ...install.filesWithAbsolutePath]);
  if (expected.some((path) => !entryAt(join(files, path)))) return false;

  const linkText = fs.readFileSync(link);
  fs.unlinkSync(link);
  try {
    fs.renameSync(files, staging);
  } catch {
    // Two mounts of one disk look alike, and yet nothing can be moved between them.
    return false;
  } finally {
    fs.writeFileSync(link, linkText);
  }
  copyIndex(index, join(admin, 'index'));
  return true;
}

/** Puts back what the task must make for itself, since deleting it takes time. Says whether there was any. */
function leaveBehind(spare: SpareCheckout, fit: Fit, staging: string): boolean {
  const made = spare.installs.filter((install) => !fit.installs.includes(install)).flatMap(({ made }) => made);
  const moved = spare.submodules.filter((submodule) => !fit.submodules.includes(submodule)).map(({ path }) => path);
  const outermost = moved.filter((path) => !moved.some((other) => other !== path && isWithin(other, path)));
  for (const [index, path] of [...made, ...outermost].entries()) {
    if (entryAt(join(staging, path))) fs.renameSync(join(staging, path), join(spare.folder, `left-${index}`));
  }
  for (const path of outermost) fs.mkdirSync(join(staging, path), { recursive: true });
  return made.length + moved.length > 0;
}
