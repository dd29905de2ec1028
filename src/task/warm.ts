import { sparesWanted } from '../caches/spares/pattern.js';
import { stockLock } from '../caches/spares/stock.js';
import { emptyTrash } from '../caches/trash.js';
import { Progress } from '../progress.js';
import { withLock } from '../state/locks.js';
import type { KnownRepo } from '../state/repo.js';
import { describeSpares, readWish } from '../state/spares.js';
import { randomId } from '../system/hash.js';
import type { Options, Spares } from '../types.js';
import { down } from './down.js';
import { profileFor } from './profile.js';
import { discard } from './recover.js';
import { fill, openMain } from './spares.js';
import { up } from './up.js';

/** Fills the spares, and waits until they are ready. */
export async function warm(options: Options = {}): Promise<{ spares: Spares; notices: string[] }> {
  const progress = new Progress(options.onProgress);
  const repo = await openMain(options.cwd);
  const { profile } = await profileFor(repo);
  const isCached = Object.values(profile.databases).some(({ migrate }) => migrate?.inputs);
  if (sparesWanted(profile) === 0) progress.notice('Spares are turned off, so none were made.');
  else if (isCached && profile.postgres.server !== 'task' && !readWish(repo.id)) await rehearse(repo, options);
  await withLock(stockLock(repo.id), () => fill(repo, progress));
  await emptyTrash();
  return { spares: describeSpares([repo.id]), notices: progress.notices };
}

/** Migrations need a whole task around them, so the first templates come from one that is made and torn down. */
async function rehearse(repo: KnownRepo, { onProgress }: Options): Promise<void> {
  const [cwd, name] = [repo.path, `warm-${randomId(6)}`];
  try {
    await up({ cwd, name, onProgress });
  } finally {
    const { tasks } = await down({ cwd, names: [name], force: true }).catch(() => ({ tasks: [] }));
    // Nobody has worked in it.
    if (tasks[0]?.saved) await discard({ cwd, name });
  }
}
