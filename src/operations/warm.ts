import { sparesWanted } from '../caches/spares/pattern.js';
import { stockLock } from '../caches/spares/stock.js';
import { emptyTrash } from '../caches/trash.js';
import { Progress } from '../progress.js';
import { withLock } from '../state/locks.js';
import type { KnownRepo } from '../state/repo.js';
import { describeSpares, isWishFor } from '../state/spares.js';
import { taskNamed } from '../task/open.js';
import { fill, nextTask, openMain } from '../task/spares.js';
import type { Options, Spares } from '../types.js';
import { down } from './down.js';
import { discard } from './recover.js';
import { up } from './up.js';

/** Fills the spares, and waits until they are ready. */
export async function warm(options: Options = {}): Promise<{ spares: Spares; notices: string[] }> {
  const progress = new Progress(options.onProgress);
  const repo = await openMain(options.cwd);
  const { pattern, commit } = await nextTask(repo, progress);
  const { profile } = pattern;
  const isCached = Object.values(profile.databases).some(({ migrate }) => migrate?.inputs);
  const needsRehearsal = !isWishFor(repo.id, commit) || taskNamed(repo, rehearsalOf(repo));
  if (sparesWanted(profile, progress) === 0) progress.notice('Spares are turned off, so none were made.');
  else if (isCached && profile.postgres.server !== 'task' && needsRehearsal) await rehearse(repo, options);
  await withLock(stockLock(repo.id), () => fill(repo, progress));
  await emptyTrash();
  return { spares: describeSpares([repo.id]), notices: progress.notices };
}

/** Always the same, so that the next `warm` takes away one that was interrupted. */
const rehearsalOf = (repo: KnownRepo): string => `warm-${repo.id.slice(0, 6)}`;

/** Migrations need a whole task around them, so the templates come from one that is made and torn down. */
async function rehearse(repo: KnownRepo, { onProgress }: Options): Promise<void> {
  const [cwd, name] = [repo.path, rehearsalOf(repo)];
  try {
    await up({ cwd, name, onProgress });
  } finally {
    const { tasks } = await down({ cwd, names: [name], force: true }).catch(() => ({ tasks: [] }));
    // What its steps made is nobody's work.
    if (tasks[0]?.saved?.expiresAt) await discard({ cwd, name });
  }
}
