import { noteStale } from '../../steps/outputs.js';
import { recordRun } from '../../steps/runs.js';
import { settleAll } from '../../system/async.js';
import type { Resource } from '../../task/resource.js';

/** The packages that the profile's installs put in the task. */
export const dependencies: Resource = {
  provide: [
    {
      after: ['begun'],
      leadsTo: 'packages',
      async run(context) {
        // The code loads while git is busy.
        const runner = context.isNew && !context.spare?.installs.length && import('../../steps/run.js');
        const [{ installDependencies }] = await settleAll([
          import('./provide.js'),
          context.reached('files'),
          context.reached('runtime'),
          runner,
        ]);
        await recordRun(context.task, 'install', () => installDependencies(context));
      },
    },
  ],
  async stale(context) {
    const { steps, worktree } = context.task;
    const { whyInstallIsStale } = await import('./files.js');
    const reasons = await settleAll(Object.values(steps.install).map((done) => whyInstallIsStale(worktree.path, done)));
    return noteStale(context, 'dependencies', ...reasons);
  },
  async checkProject({ profile, checkout }) {
    const { ecosystems } = await import('./ecosystems/index.js');
    return checkout ? ecosystems.flatMap(({ check }) => check?.(profile, checkout) ?? []) : [];
  },
};
