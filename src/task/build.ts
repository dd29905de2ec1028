import { explain } from '../errors.js';
import { tagFor } from '../processes/tags.js';
import { blockedNotice } from '../resources/env/connections.js';
import { furnishFiles } from '../resources/env/furnish.js';
import { includedFiles } from '../resources/env/include.js';
import { environmentFor, inheritedStandIns } from '../resources/env/inherited.js';
import { noteUnpushed } from '../resources/worktree/branch.js';
import { ensureHooks, ensureWorktree } from '../resources/worktree/create.js';
import type { Job } from '../state/job.js';
import { sourceCheckout } from '../state/repo.js';
import { saveTask } from '../state/tasks.js';
import { together } from '../system/async.js';
import { provideServices } from './services.js';
import { installDependencies, runSetup } from './steps.js';

/** Makes all that the record names. Each stage does only what is still missing, so this also resumes and repairs. */
export async function buildTask(job: Job): Promise<void> {
  const { task } = job;
  try {
    await pipeline(job);
  } catch (cause) {
    const error = explain(cause);
    task.state = 'failed';
    task.failure = { code: error.code, message: error.message, hint: error.hint };
    try {
      saveTask(task);
    } catch {
      // On a full disk the record stays as it was, and still names everything.
    }
    throw error;
  }
  task.state = 'ready';
  task.failure = undefined;
  saveTask(task);
}

async function pipeline(job: Job): Promise<void> {
  const { repo, task, progress } = job;
  if (task.worktree.untrusted) return ensureWorktree(job, tagFor(task, 'step'));
  const isNew = task.worktree.device === undefined;
  const source = await sourceCheckout(repo);
  const blocked = Object.keys(inheritedStandIns(task));
  if (blocked.length > 0) progress.notice(blockedNotice(blocked, 'your environment'));

  const worktree = ensureWorktree(job, { ...environmentFor(task), ...tagFor(task, 'step') });
  const included = (
    source && source !== task.worktree.path ? includedFiles(source, task.profile) : Promise.resolve([])
  ).then((paths) => ({ source, paths }));
  const checkedOut = together([worktree, included]).then(([, files]) => furnishFiles(job, files));
  const services = provideServices(job, checkedOut, () => installed);
  const installed: Promise<void> = together([checkedOut, services.container]).then(() => installDependencies(job));
  const stepped = together([installed, services.all]).then(() => runSetup(job));
  // An install script or a step may make an env file of its own, even one that goes on to fail.
  const mended = Promise.allSettled([stepped]).then(async () => {
    await checkedOut;
    const [envFiles] = await together([furnishFiles(job, await included), ensureHooks(job, source)]);
    return envFiles;
  });
  const setUp = together([stepped, mended]).then(([, envFiles]) => envFiles);

  const { postgres } = task;
  const databases =
    postgres &&
    import('./databases/provide.js').then(({ provideDatabases }) =>
      provideDatabases(job, postgres, { checkedOut, setUp }),
    );

  await together([setUp, databases, isNew && noteUnpushed(repo, task.worktree, progress)]);
}
