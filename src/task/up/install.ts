import { join } from 'node:path';
import { installStep } from '../../resources/dependencies/install.js';
import { detectProject } from '../../resources/dependencies/managers.js';
import { acceptInstall, discardProvisional } from '../../resources/dependencies/provisional.js';
import { pnpmSetting, storeVariables } from '../../resources/dependencies/settings.js';
import { valuesOf } from '../../resources/env/values.js';
import type { Job } from '../../state/job.js';
import type { SpareCheckout } from '../../state/spares.js';
import type { Variables } from '../../system/environment.js';
import { entryAt } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import { fingerprint } from '../../system/inputs.js';
import { type Measured, markDone, run } from '../steps.js';

/**
 * Installs when the lockfile, the command, the store or Node has changed, or the packages have gone. Says whether
 * it ran anything. `done` is the install that came with a spare.
 */
export async function installDependencies(job: Job, done?: SpareCheckout['install']): Promise<boolean> {
  const { task } = job;
  const step = installStep(task);
  if (!step) {
    delete task.done.dependencies;
    return false;
  }
  const measureNow = async (): Promise<Measured> => {
    const found = await fingerprint(task.worktree.path, step.inputs);
    const installed = ['', '.pnpm', '.package-lock.json'].map(
      (part) => !!entryAt(join(task.worktree.path, 'node_modules', part)),
    );
    const settings = [
      storeVariables(task, valuesOf(task)),
      task.profile.container ? task.docker?.image : process.versions.modules,
    ];
    return { ...found, step, key: hash([step.run, found.contents, settings, installed]) };
  };
  const before = await measureNow();
  if (task.done.dependencies?.key === before.key) return false;
  delete task.done.dependencies;
  const isDone = done?.contents === before.contents;
  const runsCommand = !isDone || done.isPending;
  if (!isDone) await discardProvisional(task.worktree.path);
  const [name, command] = isDone ? ['install scripts', 'pnpm rebuild --recursive --pending'] : ['install', step.run];
  if (runsCommand) await run(job, name, { run: command, env: unattended(command, task.worktree.path) });
  acceptInstall(task.worktree.path);
  markDone(job, 'dependencies', runsCommand ? await measureNow() : before);
  return runsCommand;
}

/** pnpm asks before it replaces a node_modules, and with no terminal it gives up. npm warns of that setting. */
function unattended(command: string, checkout: string): Variables {
  // A pnpm project's own install script runs pnpm without naming it here.
  const runsPnpm = /\bpnpm\b/.test(command) || detectProject(checkout)?.manager === 'pnpm';
  return runsPnpm ? pnpmSetting('confirm_modules_purge', 'false') : {};
}
