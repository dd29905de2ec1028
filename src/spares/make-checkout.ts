import fs from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import * as z from 'zod/mini';
import { IsolateError } from '../errors.js';
import type { Progress } from '../progress.js';
import { placeholderCheckout, scanForPlace } from '../steps/placeholders.js';
import { entryAt, isWithin } from '../system/files.js';
import { fields, git, withSettings } from '../system/git.js';
import { hash, randomId } from '../system/hash.js';
import { listProcesses } from '../system/process-table.js';
import { copyIndex } from '../task/git-index.js';
import { withLock } from '../task/locks.js';
import { endAll } from '../task/processes/end.js';
import { tagVariable } from '../task/processes/tags.js';
import { type KnownRepo, repoFolder, repoLock } from '../task/repo.js';
import { forgetSpare, type SpareCheckout, saveSpare, type Unprepared, unpreparedSchema } from '../task/spares.js';
import { tryState, writeState } from '../task/store.js';
import { throwAway } from '../workspace/trash.js';
import { handoverLock } from './claim-checkout.js';
import type { Wanted } from './fit.js';
import { prepare, Spoiled } from './prepare.js';
import { createScratchGit, scratchAdmin } from './scratch-git.js';
import { keyOf, spareCheckout, spareEnvironment } from './spec.js';
import { moveFolder } from './submodules.js';

const leastFreeBytes = 2 * 1024 ** 3;

export interface SpareRequest extends Wanted {
  repo: KnownRepo;
  progress: Progress;
}

/** What earlier spares have shown: a port that no package has by chance, and what is unfit for one `key` and commit. */
const findingsSchema = z.object({ port: z.optional(z.number()), key: z.string(), unfit: z.array(unpreparedSchema) });

interface Attempt {
  port: number | undefined;
  leftOut: Unprepared[];
  hasFailed: boolean;
}

/** Makes a checkout that git has no entry for, with no branch, no env file and no included file. */
export async function makeCheckout(request: SpareRequest): Promise<void> {
  const { repo, spec, taskPath, commit } = request;
  const [file, key] = [repoFolder(repo.id, 'ahead.json'), hash([keyOf(repo, spec, taskPath), commit])];
  const known = tryState(file, findingsSchema);
  const unfit = known?.key === key ? known.unfit : [];
  const attempt: Attempt = { port: known?.port, leftOut: [...unfit], hasFailed: false };
  for (;;) {
    const error = await tryToMake(request, attempt).catch((cause: unknown) => cause);
    if (!error) break;
    if (!(error instanceof Spoiled)) throw error;
    const { message: why, remedy, details } = error.unfit;
    // The number may be in a package by chance, which one more try will show.
    if (details.port && attempt.port === known?.port && details.port !== attempt.port) attempt.port = details.port;
    else {
      attempt.leftOut.push({ what: error.what, why, remedy });
      attempt.hasFailed ||= details.isFailure === true;
      if (!details.isFailure && error.what !== 'setup') unfit.push({ what: error.what, why, remedy });
    }
  }
  if (known || unfit.length > 0 || attempt.port) writeState(file, { port: attempt.port, key, unfit }, { flush: false });
}

/** The id of the checkout in which its commands run. Its logs, its fence and its git folder are where a task's would be. */
const checkoutIdOf = (spare: SpareCheckout): string => hash(spare.id, 12);
const ownFilesOf = (repoId: string, spare: SpareCheckout): string => repoFolder(repoId, 'files', checkoutIdOf(spare));

async function tryToMake(request: SpareRequest, { port, leftOut, hasFailed }: Attempt): Promise<void> {
  const { repo, spec, taskPath, commit } = request;
  const id = randomId(12);
  // Inside the main checkout, its tools would find the spare. Git's folder is the nearest place that they skip.
  const parent = !repo.bare && isWithin(repo.path, taskPath) ? join(repo.gitDir, 'isolate') : dirname(taskPath);
  // It is built right there, beside the tasks, so that a relative path out of it is the same as from a task.
  const folder = join(parent, `.spare-${id}`);
  const unfinished = { id, createdAt: new Date().toISOString(), isReady: false, bytes: 0 };
  const place = { folder, fromGitDir: relative(repo.gitDir, folder), commit, key: keyOf(repo, spec, taskPath) };
  const spare: SpareCheckout = {
    kind: 'checkout',
    ...unfinished,
    ...place,
    installs: [],
    submodules: [],
    unprepared: [],
  };
  saveSpare(repo.id, spare);

  const checkout = placeholderCheckout(spec, { id: checkoutIdOf(spare), path: folder, port });
  const index = join(ownFilesOf(repo.id, spare), 'index');
  const gitPaths = { GIT_DIR: repo.gitDir, GIT_WORK_TREE: folder, GIT_INDEX_FILE: index };
  const env = { ...spareEnvironment(spareCheckout(spec, folder)), ...gitPaths };
  const settings = withSettings('core.splitIndex=false', 'core.fsmonitor=false', 'core.untrackedCache=false');
  const inSpare = (...args: string[]): Promise<string> => git(folder, [...settings, ...args], { env });
  const listTracked = async (pathspecs: string[]) => fields(await inSpare('ls-files', '-z', '--', ...pathspecs));
  async function changedFile(): Promise<string | undefined> {
    await inSpare('update-index', '-q', '--ignore-submodules', '--refresh');
    return fields(await inSpare('diff-files', '-z', '--name-only', '--ignore-submodules=untracked'))[0];
  }
  // It begins with the worker's tag, so that what runs in a spare ends with the worker.
  const tag = `${process.env[tagVariable] ?? 'spare'}/${id}`;
  try {
    await withLock(repoLock(repo), async () => fs.mkdirSync(folder, { recursive: true }));
    const { mode } = fs.statSync(folder);
    fs.chmodSync(folder, mode & ~0o077);
    fs.mkdirSync(dirname(index), { recursive: true, mode: 0o700 });
    checkRoom(folder);
    await inSpare('read-tree', '--reset', '-u', '--no-recurse-submodules', commit);
    await createScratchGit(repo, checkout, commit, index);
    const preparation = { ...request, checkout, tag, listTracked, changedFile, leftOut };
    const prepared = await prepare(preparation).finally(() => endLeftovers(tag));
    const { bytes } = scanForPlace(checkout, { since: Number.POSITIVE_INFINITY });

    // Git reads every file again that is from the same second as the index.
    await setTimeout(1020 - (Date.now() % 1000));
    await inSpare('update-index', '-q', '--refresh');
    for (const install of prepared.installs) {
      const isThere = (path: string): boolean => entryAt(join(folder, path)) !== undefined;
      install.made = install.made.filter(isThere);
      install.filesWithAbsolutePath = install.filesWithAbsolutePath.filter(isThere);
    }
    // A task takes the time of its index for the end of all that ran here.
    fs.utimesSync(index, new Date(), new Date());
    wrap(folder, mode);
    copyIndex(index, join(folder, 'index'));
    if (prepared.submodules.length > 0) moveFolder(join(scratchAdmin(checkout), 'modules'), join(folder, 'modules'));
    fs.rmSync(ownFilesOf(repo.id, spare), { recursive: true, force: true });
    saveSpare(repo.id, { ...spare, ...prepared, bytes, hasFailed, isReady: true });
  } catch (error) {
    await discardCheckout(repo, spare);
    throw error;
  }
}

/** A script may leave a daemon behind, as turbo does, which would go on writing in the task. */
const endLeftovers = (tag: string): Promise<number> =>
  endAll('a spare', async () =>
    (await listProcesses()).filter((entry) => entry.variable(tagVariable) === tag).map(({ pid }) => pid),
  );

/** Moves the checkout down to `files`, by way of the one other name that `discardCheckout` knows. */
function wrap(folder: string, mode: number): void {
  fs.rmSync(join(folder, '.git'));
  fs.mkdirSync(`${folder}-trash`, { mode: 0o700 });
  fs.renameSync(folder, join(`${folder}-trash`, 'files'));
  fs.renameSync(`${folder}-trash`, folder);
  fs.chmodSync(join(folder, 'files'), mode);
}

function checkRoom(folder: string): void {
  const { bavail, bsize } = fs.statfsSync(folder);
  if (bavail * bsize >= leastFreeBytes) return;
  const message = `Less than 2 GB is free in ${dirname(folder)}, so no spare is made.`;
  throw new IsolateError('disk_full', message, 'Free some space.');
}

/** Takes a spare out of reach at once. The caller sees to the trash. */
export async function discardCheckout(repo: Pick<KnownRepo, 'id' | 'gitDir'>, spare: SpareCheckout): Promise<void> {
  const folder = entryAt(dirname(spare.folder)) ? spare.folder : resolve(repo.gitDir, spare.fromGitDir);
  const trash = `${folder}-trash`;
  await withLock(handoverLock(repo.id, spare), async () => entryAt(folder) && fs.renameSync(folder, trash));
  await throwAway({ folders: [trash], root: dirname(trash), lock: repoLock(repo) });
  fs.rmSync(ownFilesOf(repo.id, spare), { recursive: true, force: true });
  forgetSpare(repo.id, spare);
}
