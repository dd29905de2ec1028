// An install or a step that runs again may write over a person's edits, as `npm ci` and `cp app.example app.conf` do.

import fs from 'node:fs';
import { codeOf } from '../errors.js';
import { isInPackages } from '../resources/dependencies/disposable.js';
import { smallText } from '../resources/env/files.js';
import { keepsOwnLines } from '../resources/env/own-lines.js';
import { succeeds } from '../system/attempt.js';
import { randomId } from '../system/hash.js';
import { isCopiedTo, pathIn, type TreeEntry, treeEntry, walk } from '../system/tree.js';
import { adminFolder } from '../task/location.js';
import type { TaskContext } from '../task/tasks.js';
import { noteEdited } from './proof/edited.js';
import { unprovedFiles } from './proof/unproved.js';
import { inspectTask } from './remove.js';
import { discardPartial, discardSaved } from './saved/discard.js';
import { someOf } from './saved/overwritten.js';
import { listedLimit, readSaved, savedFolder, writeSaved } from './saved/record.js';
import { addToSave, parts, removeIfEmpty } from './saved/remains.js';
import { emptySave } from './saved/save.js';

/** A larger file is linked, since a copy would hold up every step. That keeps it from all but a write in place. */
const copiedBytes = 256 * 1024 * 1024;

/** Saves what a person has written `since`, with steps running `from`. Gives the function that keeps only what was then lost. */
export async function saveBeforeSteps(context: TaskContext, since = 0, from?: number): Promise<() => Promise<void>> {
  const { repo, task, progress } = context;
  const { path: checkout } = task.worktree;
  const gitDir = adminFolder(repo, task.worktree);
  const folders = { gitDir, linkedAs: gitDir };
  // The stage that is under way is not on record yet.
  const runs = (task.runs ?? []).concat(from ? { kind: 'setup', from, to: Infinity } : []);
  const isOld = ({ stats }: TreeEntry): boolean => stats.ctimeMs < since;
  // Packages are too many to look at for each step, and an install may be writing them.
  const skip = (entry: TreeEntry): boolean => (since > 0 && isInPackages(entry.path)) || isClosedToUs(checkout, entry);
  const found = await despiteVanishing(() => unprovedFiles({ repo, task: { ...task, runs } }, folders, isOld, skip));
  if (found.files.length + found.dependencies.length === 0) return async () => {};

  // No branch is about to be deleted.
  const findings = await inspectTask(context, { ...task.worktree, ownsBranch: false });
  const id = randomId(12);
  const blank = { ...emptySave(context, findings), id, worktrees: [] };
  try {
    await addToSave({ ...context, ...folders, blank }, found, ({ stats }) => stats.size > copiedBytes);
  } catch (error) {
    await discardPartial(repo, id);
    throw error;
  }

  function survives(folder: string, file: TreeEntry): boolean {
    const [copy, now] = [treeEntry(folder, file.bytes), treeEntry(checkout, file.bytes)];
    if (!copy || isCopiedTo(checkout, folder, copy)) return true;
    if (now?.stats.isSymbolicLink() || copy.stats.isSymbolicLink() || !now?.stats.isFile()) return false;
    if (file.path in task.envFiles)
      return keepsOwnLines(task, smallText(`${folder}/${file.path}`), smallText(`${checkout}/${file.path}`));
    if (Math.max(copy.stats.size, now.stats.size) > copiedBytes) return false;
    // A log that has only grown has lost nothing.
    const start = fs.readFileSync(pathIn(checkout, file)).subarray(0, copy.stats.size);
    return start.equals(fs.readFileSync(pathIn(folder, file)));
  }

  return async () => {
    const wasWritten = ({ bytes, stats }: TreeEntry): boolean =>
      treeEntry(checkout, bytes)?.stats.ctimeMs !== stats.ctimeMs;
    // A dependency's file that was lost is the install's from now on.
    const stillEdited = found.dependencies.filter((file) => survives(savedFolder(repo.id, id, 'dependencies'), file));
    const written = [...found.files, ...stillEdited].filter(wasWritten).map(({ path }) => path);
    noteEdited(task, written);
    const lost: string[] = [];
    for (const part of parts) {
      const folder = savedFolder(repo.id, id, part);
      for (const file of found[part]) {
        if (survives(folder, file)) fs.rmSync(pathIn(folder, file), { force: true });
        else lost.push(file.path);
      }
      for (const entry of [...walk(folder)].reverse())
        if (entry.stats.isDirectory()) removeIfEmpty(pathIn(folder, entry));
    }
    const saved = readSaved(repo.id, id);
    if (!saved) return;
    if (lost.length === 0) return discardSaved(repo, saved);
    writeSaved(repo.id, { ...saved, ignoredFiles: lost.slice(0, listedLimit) });
    progress.notice(
      `${someOf(lost)} changed while the install and steps ran. What was there before is kept for 14 days, in ${savedFolder(repo.id, id)}.`,
    );
  };
}

/** A server that runs in the task may delete a file between the listing and the read. */
function despiteVanishing<T>(look: () => Promise<T>, retries = 3): Promise<T> {
  return look().catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT' || retries === 0) throw error;
    return despiteVanishing(look, retries - 1);
  });
}

/** What another user owns and we may not read, such as a container's data, is no edit of our user's. */
function isClosedToUs(checkout: string, entry: TreeEntry): boolean {
  const { stats } = entry;
  if (stats.uid === process.getuid?.() || stats.isSymbolicLink()) return false;
  const mode = fs.constants.R_OK | (stats.isDirectory() ? fs.constants.X_OK : 0);
  return !succeeds(() => fs.accessSync(pathIn(checkout, entry), mode));
}
