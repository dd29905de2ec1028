import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { entryAt, namesIn } from '../../system/files.js';
import { git } from '../../system/git.js';
import { removeTrees } from '../../system/tree.js';
import { type KnownRepo, repoFolder } from '../../task/repo.js';
import { readTasks } from '../../task/tasks.js';
import { unlockNested } from './nested.js';
import { isFormerPin, isStrandedPin, unpin } from './pins.js';
import { inTwoWeeks, type SavedRecord, savedFolder, writeSaved } from './record.js';

/** Deletes a saved task. `keep` names the refs that must outlive it. */
export async function discardSaved(
  repo: KnownRepo,
  saved: SavedRecord,
  keep?: (ref: string) => boolean,
  remove = removeTrees,
): Promise<void> {
  // The refs go while the record still names them, so that the same command finishes a discard that was interrupted.
  for (const { gitDir, ref } of saved.pins.filter(({ gitDir }) => gitDir !== '.')) {
    const folder = join(repo.gitDir, gitDir);
    if (entryAt(folder)) await git(folder, ['update-ref', '-d', ref]);
  }
  await unpin(repo, saved.id, keep);
  unlockNested(repo, saved);
  await discardFiles(repo, saved, remove);
}

/** Deletes a save whose task is back, except for the refs that `keep` names and those of its former commits. */
export async function discardRecovered(
  repo: KnownRepo,
  saved: SavedRecord,
  keep: (ref: string) => boolean,
  remove: typeof removeTrees,
): Promise<void> {
  if (!saved.pins.some(({ ref }) => isFormerPin(ref))) return discardSaved(repo, saved, keep, remove);
  // The record stays, out of sight, to say when they go.
  writeSaved(repo.id, { ...saved, recovered: true, bytes: 0, expiresAt: inTwoWeeks(Date.parse(saved.savedAt)) });
  await unpin(repo, saved.id, (ref) => isFormerPin(ref) || keep(ref));
  unlockNested(repo, saved);
  for (const part of namesIn(savedFolder(repo.id, saved.id)).filter((name) => name !== 'saved.json'))
    await remove([savedFolder(repo.id, saved.id, part)]);
}

export async function discardFiles(repo: KnownRepo, { id }: SavedRecord, remove = removeTrees): Promise<void> {
  // Without its record, what is left of the files is never offered as whole.
  rmSync(savedFolder(repo.id, id, 'saved.json'), { force: true });
  await remove([savedFolder(repo.id, id)]);
}

/** Deletes a save if making it fails halfway, while the task still has all that was to go in it. */
export function wholeOrNothing(repo: KnownRepo, id: string, make: () => Promise<void>): Promise<void> {
  return make().catch(async (error: unknown) => {
    // Half a copy would keep a full disk full.
    await removeTrees([savedFolder(repo.id, id)]);
    await unpin(repo, id);
    throw error;
  });
}

/** Deletes what an interrupted save or discard left. A save that is still being made has a task. */
export async function discardUnfinished(repo: KnownRepo): Promise<void> {
  const isUnfinished = (id: string): boolean => !entryAt(savedFolder(repo.id, id, 'saved.json'));
  for (const id of namesIn(repoFolder(repo.id, 'saved')).filter(isUnfinished)) {
    // The task is looked for first: its save is whole before it goes.
    if (readTasks(repo.id).some((task) => id.startsWith(task.id)) || !isUnfinished(id)) continue;
    await unpin(repo, id, isStrandedPin);
    await removeTrees([savedFolder(repo.id, id)]);
  }
}
