import { mkdirSync, renameSync, rmSync, statfsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { IsolateError, messageOf } from '../errors.js';
import type { Progress } from '../progress.js';
import { installAhead } from '../resources/dependencies/ahead.js';
import { UnfitInstall } from '../resources/dependencies/ecosystem.js';
import { scanCheckout } from '../resources/dependencies/relocate.js';
import { copyPackageSettings } from '../resources/env/include.js';
import { entryAt, isWithin } from '../system/files.js';
import { fields, git, withSettings } from '../system/git.js';
import { randomId } from '../system/hash.js';
import { withLock } from '../task/locks.js';
import { type KnownRepo, repoLock } from '../task/repo.js';
import { forgetSpare, type SpareCheckout, saveSpare } from '../task/spares.js';
import { throwAway } from '../workspace/trash.js';
import { handoverLock } from './claim-checkout.js';
import { keyOf, type SpareSpec, spareCheckout, spareEnvironment } from './spec.js';

const leastFreeBytes = 2 * 1024 ** 3;

export interface SpareRequest {
  repo: KnownRepo;
  spec: SpareSpec;
  /** Where a task of this spec would be. */
  taskPath: string;
  commit: string;
  /** The main checkout, and its files that a task gets a copy of. */
  source: string | undefined;
  included: string[];
  /** False when the install needs included files other than the package manager's settings. */
  mayInstall: boolean;
  progress: Progress;
}

/** Makes a checkout that git has no entry for, with no branch, no env file and no included file. */
export async function makeCheckout(request: SpareRequest, withInstall = request.mayInstall): Promise<void> {
  const { repo, spec, taskPath, commit, source, included, progress } = request;
  const id = randomId(12);
  // Inside the main checkout, its tools would find the spare. Git's folder is the nearest place that they skip.
  const parent = !repo.bare && isWithin(repo.path, taskPath) ? join(repo.gitDir, 'isolate') : dirname(taskPath);
  const folder = join(parent, `.spare-${id}`);
  const files = join(folder, 'files');
  const fromGitDir = relative(repo.gitDir, folder);
  const unfinished = { id, createdAt: new Date().toISOString(), isReady: false, bytes: 0 };
  const key = keyOf(repo, spec, taskPath);
  const spare: SpareCheckout = { kind: 'checkout', ...unfinished, folder, fromGitDir, commit, key };
  saveSpare(repo.id, spare);

  const checkout = spareCheckout(spec, files);
  const gitPaths = { GIT_DIR: repo.gitDir, GIT_WORK_TREE: files, GIT_INDEX_FILE: join(folder, 'index') };
  const env = { ...spareEnvironment(checkout), ...gitPaths };
  const settings = withSettings('core.splitIndex=false', 'core.fsmonitor=false', 'core.untrackedCache=false');
  const inSpare = (...args: string[]): Promise<string> => git(files, [...settings, ...args], { env });
  try {
    await withLock(repoLock(repo), async () => mkdirSync(files, { recursive: true }));
    checkRoom(folder);
    await inSpare('read-tree', '--reset', '-u', '--no-recurse-submodules', commit);
    const listTracked = async (pathspecs: string[]) => fields(await inSpare('ls-files', '-z', '--', ...pathspecs));
    const copiedSettings = withInstall && source ? copyPackageSettings(source, files, included) : [];
    const installed = withInstall ? await installAhead(checkout, spareEnvironment(checkout), listTracked) : undefined;
    // They hold tokens, and a task makes its own copies, which may be newer.
    for (const path of copiedSettings) rmSync(join(files, path));
    const contents = installed ?? { bytes: scanCheckout(files, Date.now()).bytes };

    // Git reads every file again that is from the same second as the index.
    await setTimeout(1020 - (Date.now() % 1000));
    await inSpare('update-index', '-q', '--refresh');
    if ((await inSpare('diff-files', '--name-only')) !== '') throw new UnfitInstall('it changes tracked files');
    saveSpare(repo.id, { ...spare, ...contents, isReady: true });
  } catch (error) {
    await discardCheckout(repo, spare);
    if (!(error instanceof UnfitInstall) || !withInstall) throw error;
    progress.notice(`The install cannot be done ahead of time (${messageOf(error)}), so spares hold only the files.`);
    await makeCheckout(request, false);
  }
}

function checkRoom(folder: string): void {
  const { bavail, bsize } = statfsSync(folder);
  if (bavail * bsize >= leastFreeBytes) return;
  const message = `Less than 2 GB is free in ${dirname(folder)}, so no spare is made.`;
  throw new IsolateError('disk_full', message, 'Free some space.');
}

/** Takes a spare out of reach at once. The caller sees to the trash. */
export async function discardCheckout(repo: Pick<KnownRepo, 'id' | 'gitDir'>, spare: SpareCheckout): Promise<void> {
  const folder = entryAt(dirname(spare.folder)) ? spare.folder : resolve(repo.gitDir, spare.fromGitDir);
  const trash = `${folder}-trash`;
  await withLock(handoverLock(repo.id), async () => entryAt(folder) && renameSync(folder, trash));
  await throwAway({ folders: [trash], root: dirname(trash), lock: repoLock(repo) });
  forgetSpare(repo.id, spare);
}
