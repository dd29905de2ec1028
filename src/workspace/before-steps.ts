// An install or a step that runs again may write over a person's edits, as `npm ci` and `cp app.example app.conf` do.

import fs from 'node:fs';
import { codeOf } from '../errors.js';
import { isInPackages } from '../resources/dependencies/disposable.js';
import { isUntouchedEnvFile, smallText } from '../resources/env/files.js';
import { keepsOwnLines } from '../resources/env/own-lines.js';
import { tickMs } from '../steps/runs.js';
import { succeeds } from '../system/attempt.js';
import { randomId } from '../system/hash.js';
import { holdsData, isCopiedTo, pathIn, type TreeEntry, treeEntry, walk } from '../system/tree.js';
import { adminFolder } from '../task/location.js';
import type { TaskRecord } from '../task/record.js';
import { saveTask, type TaskContext } from '../task/tasks.js';
import { noteEdited } from './proof/edited.js';
import { indexesOf, withoutStaged } from './proof/tracked.js';
import { unprovedFiles } from './proof/unproved.js';
import { inspectTask } from './remove.js';
import { discardSaved, wholeOrNothing } from './saved/discard.js';
import { someOf } from './saved/overwritten.js';
import { listedLimit, readSaved, savedFolder, writeSaved } from './saved/record.js';
import { addToSave, parts, removeIfEmpty } from './saved/remains.js';
import { emptySave } from './saved/save.js';

/** A larger file is linked, since a copy would hold up every step. That keeps it from all but a write in place. */
const isLarge = ({ stats }: Pick<TreeEntry, 'stats'>): boolean => stats.size > 256 * 1024 * 1024;

/** Saves what a person has written `since`, with steps running `from`. */
export async function saveBeforeSteps(context: TaskContext, since = 0, from?: number): Promise<void> {
  const { repo, task } = context;
  const { path: checkout } = task.worktree;
  // The stage that is under way is not on record yet.
  const runs = (task.runs ?? []).concat(from ? { kind: 'setup', from, to: Infinity } : []);
  const isOld = ({ stats }: TreeEntry): boolean => stats.ctimeMs < since;
  // Packages are too many to look at for each step, and an install may be writing them.
  const skip = (entry: TreeEntry): boolean => (since > 0 && isInPackages(entry.path)) || isClosedToUs(checkout, entry);
  const needsNoSave = (path: string, entry: TreeEntry): boolean =>
    path === '.git' || skip(entry) || (holdsData(entry) && (isOld(entry) || isUntouchedEnvFile(task, path)));
  // In a new folder there is mostly nothing, and then git need not be asked.
  if (since > 0 && ![...walk(checkout, '', needsNoSave)].some(holdsData)) return;
  const indexes = await Promise.all((await indexesOf(checkout, adminFolder(repo, task.worktree))).map(withoutStaged));
  const found = await despiteVanishing(() => unprovedFiles({ repo, task: { ...task, runs } }, indexes, isOld, skip));
  if (found.files.length + found.dependencies.length === 0) return;

  // No branch is about to be deleted.
  const findings = await inspectTask(context, { ...task.worktree, ownsBranch: false });
  const id = randomId(12);
  const blank = { ...emptySave(context, findings), id, worktrees: [] };
  task.stepSaves = [...(task.stepSaves ?? []), id];
  saveTask(task);
  await wholeOrNothing(repo, id, () => addToSave({ repo, task, blank }, found, isLarge));
}

/** Keeps, of a save from before some steps, only the files whose contents the task has lost since. */
export async function keepWhatWasLost({ repo, task, progress }: TaskContext, id: string): Promise<void> {
  const saved = readSaved(repo.id, id);
  if (!saved) return;
  const wasWritten = ({ bytes }: TreeEntry): boolean =>
    (treeEntry(task.worktree.path, bytes)?.stats.ctimeMs ?? 0) >= Date.parse(saved.savedAt) - tickMs;
  const lost: string[] = [];
  for (const part of parts) {
    const folder = savedFolder(repo.id, id, part);
    const entries = [...walk(folder)].reverse();
    const copies = entries.filter(holdsData);
    const kept = new Set(copies.filter((copy) => survives(task, folder, copy)));
    // A dependency's file that was lost is the install's from now on.
    const edited = (part === 'files' ? copies : [...kept]).filter(wasWritten).map(({ path }) => path);
    noteEdited(task, edited);
    for (const entry of entries) {
      if (kept.has(entry)) fs.rmSync(pathIn(folder, entry), { force: true });
      else if (holdsData(entry)) lost.push(entry.path);
      else removeIfEmpty(pathIn(folder, entry));
    }
  }
  if (lost.length === 0) return discardSaved(repo, saved);
  writeSaved(repo.id, { ...saved, ignoredFiles: lost.sort().slice(0, listedLimit) });
  progress.notice(
    `${someOf(lost)} changed while the install and steps ran. What was there before is kept for 14 days, in ${savedFolder(repo.id, id)}.`,
  );
}

function survives(task: TaskRecord, folder: string, copy: TreeEntry): boolean {
  const { path: checkout } = task.worktree;
  if (isCopiedTo(checkout, folder, copy)) return true;
  const now = treeEntry(checkout, copy.bytes)?.stats;
  if (!now?.isFile() || copy.stats.isSymbolicLink()) return false;
  if (copy.path in task.envFiles)
    return keepsOwnLines(task, smallText(`${folder}/${copy.path}`), smallText(`${checkout}/${copy.path}`));
  if (isLarge(copy) || isLarge({ stats: now })) return false;
  // A log that has only grown has lost nothing.
  const start = fs.readFileSync(pathIn(checkout, copy)).subarray(0, copy.stats.size);
  return start.equals(fs.readFileSync(pathIn(folder, copy)));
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
