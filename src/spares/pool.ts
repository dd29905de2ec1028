import { dirname } from 'node:path';
import { codeOf, messageOf } from '../errors.js';
import type { Progress } from '../progress.js';
import { entryAt } from '../system/files.js';
import { ifUnlocked } from '../task/locks.js';
import { isInPlace, type KnownRepo, readRepoEntry, repoFolder, repoIds } from '../task/repo.js';
import { forgetSpare, isFresh, readDatabaseSpec, readSpares, type Spare, saveDatabaseSpec } from '../task/spares.js';
import { isUntrusted } from '../workspace/git/trust/untrusted-commits.js';
import { isPlainRepo } from './claim-checkout.js';
import { sizeForDemand } from './demand.js';
import { isUpToDate } from './fit.js';
import { discardCheckout, makeCheckout, type SpareRequest } from './make-checkout.js';
import { keyOf } from './spec.js';

/** Held by whoever makes or discards the spares of a repository. One that is not ready then has no other maker. */
export const poolLock = (repoId: string): string => repoFolder(repoId, 'stock.lock');

const loadDatabases = () => import('../resources/databases/spares.js');

/** Discards what no task could use, and makes spares until there are `size()` of each kind. */
export async function refillPool(request: SpareRequest, size: () => number): Promise<void> {
  const { repo, spec, taskPath, commit, progress } = request;
  const key = keyOf(repo, spec, taskPath);
  // A task with a container installs inside it. The base is untrusted while the main checkout is on a pull request.
  const hasCheckouts = isPlainRepo(repo) && !spec.profile.container && !(await isUntrusted(repo, commit));

  // Tasks take spares while we work, so the pool is counted again after each one that is made.
  for (let round = 0, count = size(); round <= 4 * count; round++, count = size()) {
    const wanted = Object.keys(spec.profile.databases).length > 0 ? readDatabaseSpec(repo.id) : undefined;
    const missing = { checkout: hasCheckouts ? count : 0, databases: wanted ? count : 0 };
    for (const spare of readSpares(repo.id)) {
      const fits =
        spare.kind === 'checkout'
          ? spare.key === key && (await isUpToDate(request, spare))
          : JSON.stringify(spare.spec) === JSON.stringify(wanted);
      if (fits && isFresh(spare) && missing[spare.kind] > 0) missing[spare.kind]--;
      else await discard(repo, spare, progress);
    }
    // The kinds take turns, so that the next task has one of each as soon as it can.
    if (wanted && missing.databases > 0 && missing.databases >= missing.checkout) {
      await progress
        .step('spare databases', async () => (await loadDatabases()).makeDatabases(repo.id, wanted, progress))
        .catch((error: unknown) => {
          // Its template may have been evicted. The next task says what is wanted now.
          progress.notice(`No spare databases were made: ${messageOf(error)}`);
          saveDatabaseSpec(repo.id, undefined);
        });
    } else if (missing.checkout > 0) await progress.step('spare checkout', () => makeCheckout(request));
    else return;
  }
}

/** A spare on a server that is out of reach keeps its record for a later try, and holds nothing else up. */
export async function discard(repo: Pick<KnownRepo, 'id' | 'gitDir'>, spare: Spare, progress: Progress): Promise<void> {
  if (spare.kind === 'checkout') return discardCheckout(repo, spare);
  try {
    await (await loadDatabases()).discardDatabases(repo.id, spare, progress);
  } catch (error) {
    // A built-in server that is gone, or cannot run, takes its databases along when it is removed.
    if (codeOf(error) === 'postgres_missing') forgetSpare(repo.id, spare);
    else progress.notice(`Spare databases were not dropped. ${messageOf(error)}`);
  }
}

/** Discards, in every repository, the spares that are too old, too many, unfinished, or have lost their repository. */
export async function sweepSpares(progress: Progress): Promise<void> {
  for (const id of repoIds().filter((repoId) => readSpares(repoId).length > 0)) {
    await ifUnlocked(poolLock(id), async () => {
      const gitDir = readRepoEntry(id)?.gitDir ?? '';
      const size = sizeForDemand(id) ?? Number.POSITIVE_INFINITY;
      const room = { checkout: size, databases: size };
      for (const spare of readSpares(id)) {
        const isWanted = isFresh(spare) && room[spare.kind]-- > 0;
        // A checkout that is away with its repository may only have moved, and is found again from there.
        const isAway = spare.kind === 'checkout' && !entryAt(dirname(spare.folder));
        if (isInPlace(id, gitDir) ? !isWanted : !isAway) await discard({ id, gitDir }, spare, progress);
      }
    }).catch((error: unknown) => progress.notice(messageOf(error)));
  }
}
