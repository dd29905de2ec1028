import type { Progress } from '../progress.js';
import { isFresh, readSpares, spellUnprepared } from '../task/spares.js';

/** Says, in a line for each, what a repository's spares leave to the task, and why. */
export function noteUnprepared(repoId: string, progress: Progress): void {
  const parts = readSpares(repoId).flatMap((spare) =>
    spare.kind === 'checkout' && isFresh(spare) ? spare.unprepared : [],
  );
  for (const part of parts) progress.notice(spellUnprepared(part));
}
