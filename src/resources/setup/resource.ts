import { noteStale, whyStale } from '../../steps/outputs.js';
import { recordRun } from '../../steps/runs.js';
import { settleAll } from '../../system/async.js';
import { namesIn } from '../../system/files.js';
import { repoFolder } from '../../task/repo.js';
import type { Resource } from '../../task/resource.js';

/** What the profile's `setup` steps make. */
export const setup: Resource = {
  provide: [
    {
      after: ['packages', 'services'],
      leadsTo: 'setup',
      async run(context) {
        const { task } = context;
        if (task.profile.setup.length === 0) task.steps.setup = {};
        else await recordRun(task, 'setup', async () => (await import('./provide.js')).runSetup(context));
      },
    },
  ],
  async stale(context) {
    const { steps, worktree } = context.task;
    const reasons = await settleAll(Object.values(steps.setup).map((done) => whyStale(worktree.path, done)));
    return noteStale(context, 'setup', ...reasons);
  },
  async prune(repoId, _, which) {
    if (namesIn(repoFolder(repoId, 'outputs')).length === 0) return;
    (await import('../../steps/cache/store.js')).pruneEntries(repoId, which);
  },
};
