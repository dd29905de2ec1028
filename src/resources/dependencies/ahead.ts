import { join } from 'node:path';
import { attempt } from '../../system/attempt.js';
import type { Variables } from '../../system/environment.js';
import { entryAt } from '../../system/files.js';
import type { Checkout } from '../../task/record.js';
import type { SpareCheckout } from '../../task/spares.js';
import { type ListTracked, UnfitInstall } from './ecosystem.js';
import { ecosystems } from './ecosystems/index.js';
import { digestOf, installFiles } from './files.js';
import { installsOf } from './install.js';
import { scanCheckout } from './relocate.js';
import { copyInPlace, findSharing } from './sharing.js';

type Installed = Pick<SpareCheckout, 'bytes' | 'install'> | undefined;

/** Installs in a spare, where that gives what an install in the task would. */
export async function installAhead(checkout: Checkout, env: Variables, listTracked: ListTracked): Promise<Installed> {
  const { path } = checkout.worktree;
  // An install whose command or folder names a task's values cannot be planned here. The task reports any mistake.
  const installs = attempt(() => installsOf(checkout)) ?? [];
  const [install] = installs;
  if (install?.cwd !== '.' || install.inputs || entryAt(join(path, '.gitmodules'))) return undefined;
  const { inputs } = await installFiles(path, install, installs, listTracked);
  const startedAt = Date.now();
  const { ahead } = ecosystems.find(({ installers }) => installers.test(install.run)) ?? {};
  const installed = await ahead?.install(checkout, { install, inputs, env, listTracked });
  if (!installed) return undefined;
  if (install.isPrivate) copyInPlace(path, findSharing(path).files);
  const { bytes, files, filesWithAbsolutePath, unrelocatablePath } = scanCheckout(path, startedAt);
  if (unrelocatablePath) throw new UnfitInstall(`${unrelocatablePath} is tied to where it was installed`);
  const { readsOf, ...rest } = installed;
  const contents = digestOf(path, inputs);
  return { bytes, install: { ...rest, filesWithAbsolutePath, reads: readsOf(files), contents } };
}
