import { IsolateError } from '../../../errors.js';
import { Progress } from '../../../progress.js';
import { randomId } from '../../../system/hash.js';
import { currentTask, openRepo, taskContext } from '../../../task/open.js';
import { isTask } from '../../../task/record.js';
import type { Resource, ResourceContext } from '../../../task/resource.js';
import type { Options } from '../../../types.js';
import { assemble } from '../assemble.js';
import { type CacheRecord, saveRecord } from '../cache-records.js';
import { chooseKey } from '../choose.js';
import { type DatabaseContext, ensureOwner, type OfflineContext, ownerOf } from '../context.js';
import type { Source } from '../engine.js';
import { connect } from '../engines/index.js';
import { dropRun, reclaimRuns } from '../eviction.js';
import { holdTask } from '../hold.js';
import { type Recipe, withRecipe } from '../recipe.js';

/** The databases that one test process asks for. Its session holds the run's lock, which shows that it is alive. */
export interface Run {
  record: CacheRecord;
  context: DatabaseContext;
  recipe: Recipe;
  /** What the clones are copies of. It is the run's own, so it needs no lock and no change of owner. */
  base: Source;
}

type HeldTask = OfflineContext & ResourceContext;

export async function beginRun(
  wanted: string | undefined,
  { cwd, onProgress }: Options,
  resources: Resource[],
  savingEdits: (context: HeldTask, work: (context: HeldTask) => Promise<Run>) => Promise<Run>,
): Promise<Run> {
  const progress = new Progress(onProgress);
  const repo = await openRepo(cwd);
  const task = currentTask(repo);
  const name = `isolate_run_${randomId(12)}`;
  if (task) {
    chooseKey(task, wanted);
    return holdTask({ ...taskContext(repo, task, progress), resources }, (held) =>
      savingEdits(held, (offline) => begin(offline, name, wanted)),
    );
  }
  const { contextOutsideTask } = await import('./checkout.js');
  return begin(await contextOutsideTask(repo, name, progress, resources), name, wanted).catch((error: unknown) => {
    if (!(error instanceof IsolateError)) throw error;
    // There is no task to resume.
    throw new IsolateError(error.code, error.message, error.hint.replace(/resume with `.*?`/, 'run the tests again'));
  });
}

async function begin(offline: OfflineContext, name: string, wanted: string | undefined): Promise<Run> {
  const { databases } = offline;
  const key = chooseKey(offline.task, wanted ?? ('test' in offline.task.profile.databases ? 'test' : undefined));
  const server = await connect(databases.server, offline.progress);
  const context = { ...offline, server };
  const task = isTask(context.task) ? context.task.id : undefined;
  const record = { name, server: databases.server, task, owner: ownerOf(context) };
  try {
    await reclaimRuns(server, context.repo.id);
    await server.admin.lock(name);
    saveRecord(context.repo.id, 'runs', record);
    await ensureOwner(context);
    return await withRecipe(context, key, async (recipe) => {
      const base = `${name}_${randomId(6)}_${key}`;
      await assemble(context, recipe, { name: base });
      await server.seal(base);
      const source = { name: base, role: record.owner, bytes: await server.sizeOf(base) };
      return { record, context, recipe, base: source };
    });
  } catch (error) {
    await endRun({ record, context });
    throw error;
  }
}

/** What cannot be dropped now keeps its record, and the next run reclaims it. */
export async function endRun({ record, context: { repo, server } }: Pick<Run, 'record' | 'context'>): Promise<void> {
  await dropRun(server, repo.id, record)
    // When this run began, the server may still have been at work for one that was killed.
    .then(() => reclaimRuns(server, repo.id))
    .catch(() => {});
  await server.admin.close();
}
