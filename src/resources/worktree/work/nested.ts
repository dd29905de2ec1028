// A worktree inside a saved task has left its path, so git would prune its index and its HEAD. A lock keeps them.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { KnownRepo } from '../../../state/repo.js';
import { readAllSaved, type SavedRecord } from '../../../state/saved.js';
import { entryAt, readLine } from '../../../system/files.js';
import { writeWhole } from '../../../system/write.js';

const reason = 'it is in a task that isolate has saved';
const lockIn = (gitDir: string): string => join(gitDir, 'locked');
const hasOurLock = ({ gitDir }: { gitDir: string }): boolean => readLine(lockIn(gitDir)) === reason;

export function lockNested({ worktrees = [] }: SavedRecord): void {
  for (const { gitDir } of worktrees) if (!entryAt(lockIn(gitDir))) writeWhole(lockIn(gitDir), reason);
}

/** Tells git where they are now, since a recovered task may have another folder. */
export function relinkNested({ worktrees = [] }: SavedRecord, folder: string): void {
  for (const { path, gitDir } of worktrees.filter(hasOurLock)) {
    writeWhole(join(gitDir, 'gitdir'), `${join(folder, path, '.git')}\n`);
  }
}

export function unlockNested(repo: KnownRepo, { id, worktrees = [] }: SavedRecord): void {
  for (const { gitDir } of worktrees.filter(hasOurLock)) {
    const needsIt = (other: SavedRecord): boolean =>
      other.id !== id && other.worktrees?.some((nested) => nested.gitDir === gitDir) === true;
    if (!readAllSaved(repo.id, () => {}).some(needsIt)) rmSync(lockIn(gitDir));
  }
}
