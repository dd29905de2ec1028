import fs from 'node:fs';
import { join } from 'node:path';
import { lockfileNames, pathPattern } from '../resources/dependencies/ecosystems/index.js';
import { hasSameValues, wouldNotice } from '../resources/dependencies/reads.js';
import { relocate } from '../resources/dependencies/relocate.js';
import { environmentFor } from '../resources/env/inherited.js';
import { entryAt } from '../system/files.js';
import { fields, tryGit } from '../system/git.js';
import { copyIndex } from '../task/git-index.js';
import { withLock } from '../task/locks.js';
import { type Repo, repoFolder } from '../task/repo.js';
import { forgetSpare, isFresh, readSpares, type SpareCheckout, saveSpare } from '../task/spares.js';
import type { TaskContext } from '../task/tasks.js';
import { keyOf } from './spec.js';

/** Held while a spare changes hands: to a task, or to the trash. */
export const handoverLock = (repoId: string): string => repoFolder(repoId, 'handover.lock');

/** Files whose change reaches beyond themselves: into how other files are checked out, or into the install. */
const farReaching = [/(^|\/)\.(gitattributes|gitmodules|tool-versions)[^/]*$/, pathPattern('farReaching')];

/** Whether a checkout of `commit` can be had by changing some files of the spare's, which beats starting over. */
export async function canReach(repo: Repo, spare: SpareCheckout, commit: string): Promise<boolean> {
  if (spare.commit === commit) return true;
  if (spare.install?.copiesSource) return false;
  const { status, stdout } = await tryGit(repo.path, ['diff-tree', '-r', '-z', '--name-status', spare.commit, commit]);
  const named = [...lockfileNames, ...(spare.install?.commands ?? [])];
  const isFarReaching = (path: string): boolean =>
    farReaching.some((files) => files.test(path)) || named.includes(path);
  const reads = spare.install?.reads;
  const changes = fields(stdout);
  const matters = (path: string, index: number): boolean =>
    index % 2 === 1 && (isFarReaching(path) || (!!reads && wouldNotice(reads, changes[index - 1] ?? '', path)));
  return status === 0 && !changes.some(matters);
}

/** A task takes its sparse patterns and its own settings from the checkout that makes it, and a spare has neither. */
export function isPlainRepo({ gitDir }: Repo): boolean {
  return ['info/sparse-checkout', 'config.worktree'].every((name) => !entryAt(join(gitDir, name)));
}

/**
 * Puts a spare's files in the empty staging folder, and its index in git's folder for the task. Git's checkout
 * comes next, and changes whatever differs from the task's commit.
 */
export async function claimCheckout(
  { repo, task }: TaskContext,
  staging: string,
  admin: string,
): Promise<SpareCheckout | undefined> {
  const spares = readSpares(repo.id).filter((spare) => spare.kind === 'checkout' && isFresh(spare)) as SpareCheckout[];
  if (spares.length === 0 || !isPlainRepo({ ...repo, gitDir: admin })) return undefined;
  const key = keyOf(repo, task, task.worktree.path);
  for (const spare of spares) {
    if (spare.key !== key || !hasSameValues(spare, () => environmentFor(task))) continue;
    if (!(await canReach(repo, spare, task.worktree.start))) continue;
    const isTaken = await withLock(handoverLock(repo.id), async () => {
      if (take(repo.id, spare, staging, admin)) return true;
      // One that is there and cannot be taken is left for the next refill to replace.
      if (entryAt(spare.folder)) saveSpare(repo.id, { ...spare, isReady: false });
      return false;
    });
    if (isTaken) {
      relocate(staging, spare.install?.filesWithAbsolutePath ?? [], join(spare.folder, 'files'), task.worktree.path);
      return spare;
    }
  }
  return undefined;
}

function take(repoId: string, spare: SpareCheckout, staging: string, admin: string): boolean {
  const [files, index, link] = [join(spare.folder, 'files'), join(spare.folder, 'index'), join(staging, '.git')];
  if (!entryAt(index) || entryAt(files)?.dev !== entryAt(staging)?.dev) return false;
  if (spare.install?.filesWithAbsolutePath.some((path) => !entryAt(join(files, path)))) return false;

  const linkText = fs.readFileSync(link);
  fs.unlinkSync(link);
  try {
    fs.renameSync(files, staging);
  } catch {
    // Two mounts of one disk look alike, and yet nothing can be moved between them.
    return false;
  } finally {
    fs.writeFileSync(link, linkText);
  }
  copyIndex(index, join(admin, 'index'));
  fs.rmSync(spare.folder, { recursive: true, force: true });
  forgetSpare(repoId, spare);
  return true;
}
