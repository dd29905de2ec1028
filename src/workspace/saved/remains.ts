// What is left of a task's folder once it has gone to the trash. No file of it is deleted unseen.
import fs from 'node:fs';
import { tolerating } from '../../errors.js';
import { isCache, isInPackages } from '../../resources/dependencies/disposable.js';
import { entryAt, ifPresent } from '../../system/files.js';
import { tryGit } from '../../system/git.js';
import { filesBeingWritten } from '../../system/open-files.js';
import { copyEntry, entriesIn, holdsData, isCopiedTo, makeParents, pathIn, type TreeEntry } from '../../system/tree.js';
import type { TaskContext } from '../../task/tasks.js';
import { indexesOf } from '../proof/tracked.js';
import { type Unproved, unprovedFiles } from '../proof/unproved.js';
import { pinPrefix } from './pins.js';
import { inTwoWeeks, listedLimit, readSaved, type SavedRecord, savedFolder, writeSaved } from './record.js';

export interface Remains extends Pick<TaskContext, 'repo' | 'task'> {
  /** The save that it gets, should it have none and need one. */
  blank: SavedRecord;
}

export const parts = ['files', 'dependencies'] as const;

function savedFinder({ repo, task, blank }: Remains): (file: TreeEntry) => boolean {
  // Files that have no record may be swept away as half a save.
  const saved = readSaved(repo.id, blank.id);
  const folders =
    saved && !saved.recovered ? parts.map((part) => savedFolder(repo.id, blank.id, part)).filter(entryAt) : [];
  return (file) => folders.some((folder) => isCopiedTo(folder, task.worktree.path, file));
}

/** Adds to the task's save each file that nothing would make again. `link` is for a folder that nothing will change. */
export async function saveUnproved(remains: Remains, link: boolean, admin: string, linkedAs?: string): Promise<void> {
  const indexes = await indexesOf(remains.task.worktree.path, admin, linkedAs);
  await addToSave(remains, await unprovedFiles(remains, indexes, savedFinder(remains)), () => link);
}

export async function addToSave(
  { repo, task, blank }: Remains,
  found: Unproved,
  mayLink: (file: TreeEntry) => boolean,
): Promise<void> {
  const all = [...found.files, ...found.dependencies];
  if (all.length === 0) return;
  const known = readSaved(repo.id, blank.id);
  const ref = `${pinPrefix(blank.id)}/head`;
  const fresh = { ...blank, expiresAt: inTwoWeeks(), pins: [...(known?.pins ?? []), { gitDir: '.', ref }] };
  const saved = known && !known.recovered ? known : fresh;
  const ignoredFiles = [...new Set([...saved.ignoredFiles, ...all.map(({ path }) => path)])].slice(0, listedLimit);
  // The record comes first here. Until the files have followed, they are in the trash, for which `recover` waits.
  writeSaved(repo.id, { ...saved, ignoredFiles, bytes: undefined });
  // The files are worth having even if the repository has gone.
  if (saved.pins.some((pin) => pin.ref === ref))
    await tryGit(repo.gitDir, ['update-ref', ref, saved.detachedAt ?? saved.tip]);
  for (const part of parts) {
    const folder = savedFolder(repo.id, blank.id, part);
    for (const file of found[part]) {
      makeParents(folder, file.bytes);
      ifPresent(() => copyEntry(task.worktree.path, folder, file, { link: mayLink(file) }));
    }
  }
}

/**
 * Deletes the folder one file at a time, because a program whose cwd is in it may still write. What has changed since
 * `provedAt` is saved, and a file that is open for writing stays. Says whether the folder has gone.
 */
export async function deleteRemains(remains: Remains, provedAt: number, { onlySaves = false } = {}): Promise<boolean> {
  const checkout = remains.task.worktree.path;
  // Deleting one hard link moves the ctime of the others.
  const linked = new Set<number>();
  const isLate = ({ stats }: TreeEntry): boolean => {
    if (stats.nlink > 1) linked.add(stats.ino);
    return (linked.has(stats.ino) ? stats.mtimeMs : stats.ctimeMs) >= provedAt && stats.ctimeMs >= provedAt;
  };

  for (let attempt = 0; attempt < (onlySaves ? 1 : 5) && entryAt(checkout); attempt++) {
    const open = filesBeingWritten(checkout);
    const isSaved = savedFinder(remains);
    const late: Unproved = { files: [], dependencies: [] };
    const empty = (folder: Buffer, wasMovedIn: boolean): void => {
      for (const entry of entriesIn(checkout, folder)) {
        const { path, stats } = entry;
        // Some tools make their folders read-only.
        if (stats.isDirectory() && (stats.mode & 0o700) !== 0o700) fs.chmodSync(pathIn(checkout, entry), 0o700);
        if (stats.isDirectory())
          empty(entry.bytes, wasMovedIn || (stats.ctimeMs >= provedAt && stats.mtimeMs < provedAt));
        else if (holdsData(entry) && (isLate(entry) || wasMovedIn) && !isCache(path) && !isSaved(entry))
          late[isInPackages(path) ? 'dependencies' : 'files'].push(entry);
        else if (!onlySaves && (!open.has(path) || isCache(path)))
          ifPresent(() => fs.unlinkSync(pathIn(checkout, entry)));
      }
      if (!onlySaves) removeIfEmpty(pathIn(checkout, { bytes: folder }));
    };
    empty(Buffer.alloc(0), false);
    await addToSave(remains, late, () => true);
  }
  return !entryAt(checkout);
}

export const removeIfEmpty = (folder: Buffer): void => tolerating(['ENOTEMPTY', 'ENOENT'], () => fs.rmdirSync(folder));
