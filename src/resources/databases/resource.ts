import { noteStale, whyStale } from '../../steps/outputs.js';
import { settleAll } from '../../system/async.js';
import { namesIn } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import { databaseName, databaseUrls, partsOf } from '../../task/databases.js';
import type { TaskRecord } from '../../task/record.js';
import { repoFolder } from '../../task/repo.js';
import type { Resource } from '../../task/resource.js';
import { engineOf, engines } from './engines/index.js';

/** The task's databases, and the templates and test runs of its repository. */
export const databases: Resource = {
  async plan({ task, previous, progress }) {
    if (previous && task.databases && hash(previous.postgres) !== hash(task.profile.postgres)) {
      progress.notice(`${task.name} stays on the Postgres server that it began on. The new setting is for new tasks.`);
    }
    if (Object.keys(task.profile.databases).length > 0) task.databases = await engines[0].plan(task, progress);
  },
  provide: [
    {
      // The server starts, and copies are made, before the stages that `migrate` waits for.
      after: ['begun'],
      async run(context) {
        const { databases } = context.task;
        if (databases) await (await import('./provide.js')).provideDatabases(context, databases);
      },
    },
  ],
  start: ({ task: { databases }, progress }) =>
    databases && engineOf(databases.server).start(databases.server, progress),
  summarise: (task) => ({ databases: describeEach(task, (url) => ({ name: partsOf(url).name })) }),
  inspect: ({ task }) => ({ databases: describeEach(task, (url) => ({ name: partsOf(url).name, url })) }),
  async stale(context) {
    const { steps, worktree } = context.task;
    const stale: string[] = [];
    for (const [key, done] of Object.entries(steps.migrate))
      stale.push(...noteStale(context, `databases.${key}`, await whyStale(worktree.path, done, 'migration files')));
    return stale;
  },
  checkProject: (project) => engines[0].check(project),
  preload: ({ databases }) => databases && Promise.all([import('./release.js'), engineOf(databases.server).preload()]),
  preview: ({ task: { databases } }) =>
    databases && { databases: databases.keys.map((key) => databaseName(databases, key)) },
  async release(context) {
    const { databases } = context.task;
    await context.folderRemoved;
    return databases && { databases: await (await import('./release.js')).releaseDatabases(context, databases) };
  },
  async prune(repoId, progress, which) {
    if (['templates', 'runs', 'copies'].every((kind) => namesIn(repoFolder(repoId, kind)).length === 0)) return;
    await (await import('./eviction.js')).pruneCaches(repoId, progress, which === 'all');
  },
  collect: async () => void (await settleAll(engines.map((engine) => engine.collect()))),
  shutDown: async () =>
    (await settleAll(engines.map((engine) => engine.shutDown()))).reduce((sum, count) => sum + count),
};

const describeEach = <T>(task: TaskRecord, describe: (url: string) => T): Record<string, T> =>
  Object.fromEntries(Object.entries(databaseUrls(task)).map(([key, url]) => [key, describe(url)]));
