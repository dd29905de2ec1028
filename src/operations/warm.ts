import { join } from 'node:path';
import { Progress } from '../progress.js';
import { isEnvFile } from '../resources/env/files.js';
import { includedFiles } from '../resources/env/include.js';
import { discard as discardSpare, poolLock } from '../spares/pool.js';
import { fill, nextTask, openMain } from '../spares/refill.js';
import { sparesWanted } from '../spares/spec.js';
import { noteUnprepared } from '../spares/unprepared.js';
import type { TaskIdentity } from '../task/identity.js';
import { withLock } from '../task/locks.js';
import { taskNamed } from '../task/open.js';
import { type KnownRepo, sourceCheckout } from '../task/repo.js';
import { describeSpares, isDatabaseSpecFor, readSpares } from '../task/spares.js';
import type { Options, Spares } from '../types.js';
import { emptyTrash } from '../workspace/trash.js';
import { down } from './down.js';
import { discard } from './recover.js';
import { up } from './up.js';

/** Fills the spares, and waits until they are ready. */
export async function warm(options: Options = {}): Promise<{ spares: Spares; notices: string[] }> {
  const progress = new Progress(options.onProgress);
  const repo = await openMain(options.cwd);
  const { spec, commit } = await nextTask(repo, progress);
  const { profile } = spec;
  const isCached = Object.values(profile.databases).some(({ migrate }) => migrate?.inputs);
  if (sparesWanted(profile, progress) === 0) progress.notice('Spares are turned off, so none were made.');
  else if (isCached && profile.postgres.server !== 'task' && (await needsTemplates(repo, spec, commit)))
    await buildTemplates(repo, options);
  await withLock(poolLock(repo.id), async () => {
    // The cause may have been mended since.
    for (const spare of readSpares(repo.id))
      if (spare.kind === 'checkout' && spare.hasFailed) await discardSpare(repo, spare, progress);
    await fill(repo, progress);
  });
  noteUnprepared(repo.id, progress);
  await emptyTrash();
  return { spares: describeSpares([repo.id]), notices: progress.notices };
}

async function needsTemplates(
  repo: KnownRepo,
  { profile, profileFile }: TaskIdentity,
  commit: string,
): Promise<boolean> {
  const source = await sourceCheckout(repo);
  const included = source ? (await includedFiles(source, profile)).map((path) => join(source, path)) : [];
  const settings = [profileFile ?? [], included.filter(isEnvFile)].flat();
  return !isDatabaseSpecFor(repo.id, commit, settings) || taskNamed(repo, templateTaskOf(repo)) !== undefined;
}

/** Always the same, so that the next `warm` takes away one that was interrupted. */
const templateTaskOf = (repo: KnownRepo): string => `warm-${repo.id.slice(0, 6)}`;

/** Migrations need a whole task around them, so the templates come from one that is made and torn down. */
async function buildTemplates(repo: KnownRepo, { onProgress }: Options): Promise<void> {
  const [cwd, name] = [repo.path, templateTaskOf(repo)];
  try {
    await up({ cwd, name, onProgress });
  } finally {
    const { tasks } = await down({ cwd, names: [name], force: true }).catch(() => ({ tasks: [] }));
    // What its steps made is nobody's work.
    if (tasks[0]?.saved?.expiresAt) await discard({ cwd, name });
  }
}
