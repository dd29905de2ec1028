import { messageOf } from '../../errors.js';
import type { Progress } from '../../progress.js';
import { discardSaved } from '../../resources/worktree/work/save.js';
import type { KnownRepo } from '../../state/repo.js';
import { readAllSaved, type SavedRecord } from '../../state/saved.js';
import type { SavedTask } from '../../types.js';

export function describeSaved({
  id,
  name,
  branch,
  savedAt,
  expiresAt,
  work,
  ignoredFiles,
  pins,
}: SavedRecord): SavedTask {
  const refs = pins.filter(({ gitDir }) => gitDir === '.').map(({ ref }) => ref);
  return { id, name, branch, savedAt, expiresAt, work, ignoredFiles, refs };
}

/** What can be recovered, newest first. What has had its fourteen days is discarded on the way. */
export async function currentSaved(repo: KnownRepo, progress: Progress): Promise<SavedRecord[]> {
  const all = readAllSaved(repo.id, (error) => progress.notice(messageOf(error)));
  const hasExpired = ({ expiresAt }: SavedRecord): boolean => expiresAt !== null && Date.parse(expiresAt) < Date.now();
  for (const saved of all.filter(hasExpired)) await discardSaved(repo, saved);
  return all.filter((saved) => !hasExpired(saved));
}
