import { type CacheRecord, saveRecord } from '../../../caches/database-records.js';
import { dropRun, reclaimRuns } from '../../../caches/runs.js';
import { IsolateError } from '../../../errors.js';
import { Progress } from '../../../progress.js';
import { type Source, sealing, sizeOf } from '../../../resources/postgres/databases.js';
import { disconnect } from '../../../resources/postgres/disconnect.js';
import { openServer } from '../../../resources/postgres/server.js';
import { randomId } from '../../../system/hash.js';
import { assemble } from '../../../task/databases/assemble.js';
import { chooseKey } from '../../../task/databases/choose.js';
import { holdTask } from '../../../task/databases/hold.js';
import { type Recipe, withRecipe } from '../../../task/databases/recipe.js';
import { ensureOwner, ownerOf, type Site } from '../../../task/databases/site.js';
import { currentTask, jobFor, openRepo } from '../../../task/open.js';
import type { Options } from '../../../types.js';

/** The databases that one test process asks for. Its session holds the run's lock, which shows that it is alive. */
export interface Run {
  record: CacheRecord;
  site: Site;
  recipe: Recipe;
  /** What the clones are copies of. It is the run's own, so it needs no lock and no change of owner. */
  base: Source;
}

export async function beginRun(wanted: string | undefined, { cwd, onProgress }: Options): Promise<Run> {
  const progress = new Progress(onProgress);
  const repo = await openRepo(cwd);
  const task = currentTask(repo);
  const name = `isolate_run_${randomId(12)}`;
  if (task) {
    chooseKey(task, wanted);
    return holdTask(jobFor(repo, task, progress), (place) => begin(place, name, wanted, task.id));
  }
  const { standInForTask } = await import('./checkout.js');
  return begin(await standInForTask(repo, name, progress), name, wanted).catch((error: unknown) => {
    if (!(error instanceof IsolateError)) throw error;
    // There is no task to resume.
    throw new IsolateError(error.code, error.message, error.hint.replace(/resume with `.*?`/, 'run the tests again'));
  });
}

async function begin(place: Omit<Site, 'server'>, name: string, wanted?: string, task?: string): Promise<Run> {
  const { job, postgres } = place;
  const key = chooseKey(job.task, wanted ?? ('test' in job.task.profile.databases ? 'test' : undefined));
  const server = await openServer(postgres.server, job.progress);
  const site = { ...place, server };
  const record = { name, server: postgres.server, task, owner: ownerOf(site) };
  try {
    await reclaimRuns(server, job.repo.id);
    await server.admin.lock(name);
    saveRecord(job.repo.id, 'runs', record);
    await ensureOwner(site);
    return await withRecipe(site, key, async (recipe) => {
      const base = `${name}_${randomId(6)}_${key}`;
      await assemble(site, recipe, { name: base });
      await server.admin.run(sealing(base));
      // A step may have left a session behind.
      await disconnect(server.admin, [base]);
      const source = { name: base, role: record.owner, bytes: await sizeOf(server, base) };
      return { record, site, recipe, base: source };
    });
  } catch (error) {
    await endRun({ record, site });
    throw error;
  }
}

/** What cannot be dropped now keeps its record, and the next run reclaims it. */
export async function endRun({ record, site: { job, server } }: Pick<Run, 'record' | 'site'>): Promise<void> {
  await dropRun(server, job.repo.id, record)
    // When this run began, the server may still have been at work for one that was killed.
    .then(() => reclaimRuns(server, job.repo.id))
    .catch(() => {});
  await server.admin.close();
}
