import { earlyValues, expand } from '../profile/references.js';
import { Progress } from '../progress.js';
import { includedFiles } from '../resources/env/include.js';
import { randomId } from '../system/hash.js';
import { newIdentity, pathFor, type TaskIdentity } from '../task/identity.js';
import { ifUnlocked, withLock } from '../task/locks.js';
import { openRepo } from '../task/open.js';
import { endBackground } from '../task/processes/background.js';
import { type KnownRepo, registerRepo, sourceCheckout } from '../task/repo.js';
import { readSpares, saveDatabaseSpec } from '../task/spares.js';
import { planBranch } from '../workspace/git/history/branch.js';
import { emptyTrash } from '../workspace/trash.js';
import { forgetDemand, recordDemand, sizeForDemand } from './demand.js';
import { discard, poolLock, refillPool, sweepSpares } from './pool.js';
import { sparesWanted } from './spec.js';

/** The job that `up` leaves to the background. */
export async function refill(cwd: string): Promise<void> {
  const progress = new Progress();
  const repo = await openMain(cwd);
  await ifUnlocked(poolLock(repo.id), () => fill(repo, progress));
  await sweepSpares(progress);
  await emptyTrash();
}

/** Spares follow the main checkout's profile, and never that of a task, which may be untrusted. */
export async function openMain(cwd: string | undefined): Promise<KnownRepo> {
  return registerRepo(await openRepo((await openRepo(cwd)).path));
}

/** What the next task is likely to be, and where it would begin. */
export async function nextTask(repo: KnownRepo, progress: Progress): Promise<{ spec: TaskIdentity; commit: string }> {
  const spec = await newIdentity(repo, `spare-${randomId(6)}`);
  const base = expand(spec.profile.worktree.base, earlyValues(spec));
  return { spec, commit: (await planBranch(repo, spec.name, base, progress)).start };
}

export async function fill(repo: KnownRepo, progress: Progress): Promise<void> {
  const { spec, commit } = await nextTask(repo, progress);
  const { profile } = spec;
  const source = await sourceCheckout(repo);
  const included = source ? await includedFiles(source, profile) : [];
  const request = { repo, spec, taskPath: pathFor(spec), commit, source, included, progress };
  const chosen = sparesWanted(profile);
  if (chosen !== undefined) {
    forgetDemand(repo.id);
    return refillPool(request, () => chosen);
  }
  const size = (): number => {
    recordDemand(repo.id);
    return sizeForDemand(repo.id) ?? 1;
  };
  await refillPool(request, size).finally(() => recordDemand(repo.id, { isFilled: true }));
}

/** Stops the refill, and discards every spare. */
export async function dropSpares(repo: KnownRepo, progress: Progress): Promise<void> {
  await endBackground(['refill', repo.path]);
  await withLock(poolLock(repo.id), async () => {
    for (const spare of readSpares(repo.id)) await discard(repo, spare, progress);
    saveDatabaseSpec(repo.id, undefined);
    forgetDemand(repo.id);
  });
}
