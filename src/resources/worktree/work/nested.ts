// A worktree inside a saved task has left its path, so git would prune its index and its HEAD. A lock keeps them.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { SavedRecord } from '../../../state/saved.js';
import { readLine } from '../../../system/files.js';
import { writeWhole } from '../../../system/write.js';

const reason = 'it is in a task that isolate has saved: ';
const lockIn = (gitDir: string): string => join(gitDir, 'locked');

const lockedBy = ({ id, worktrees = [] }: SavedRecord): NonNullable<SavedRecord['worktrees']> =>
  worktrees.filter(({ gitDir }) => readLine(lockIn(gitDir)) === reason + id);

export function lockNested({ id, worktrees = [] }: SavedRecord): void {
  for (const { gitDir } of worktrees) {
    if ((readLine(lockIn(gitDir)) ?? reason).startsWith(reason)) writeWhole(lockIn(gitDir), reason + id);
  }
}

/** Tells git where they are now, since a recovered task may have another folder. */
export function relinkNested(saved: SavedRecord, folder: string): void {
  for (const { path, gitDir } of lockedBy(saved)) writeWhole(join(gitDir, 'gitdir'), `${join(folder, path, '.git')}\n`);
}

export function unlockNested(saved: SavedRecord): void {
  for (const { gitDir } of lockedBy(saved)) rmSync(lockIn(gitDir));
}
