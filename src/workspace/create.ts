import { cpSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, isAbsolute, join, relative } from 'node:path';
import { IsolateError } from '../errors.js';
import { copyPackageSettings, includedFiles } from '../resources/env/include.js';
import { environmentFor } from '../resources/env/inherited.js';
import { withFence } from '../resources/fence/variables.js';
import type { Variables } from '../system/environment.js';
import { entryAt, isWithin, namesIn } from '../system/files.js';
import { askGit, commitOf, git, tryGit } from '../system/git.js';
import { addExcludes } from '../task/excludes.js';
import { adminFolder, hasFolder, stagingFolder } from '../task/location.js';
import { withLock } from '../task/locks.js';
import { tagFor } from '../task/processes/tags.js';
import type { TaskRecord } from '../task/record.js';
import { repoLock, sourceCheckout } from '../task/repo.js';
import { saveTask, type TaskContext } from '../task/tasks.js';
import { diskOf } from './absence.js';
import { linkGitCryptKeys } from './git/git-crypt.js';
import { isLeftOut, setUpstream } from './git/history/narrow-clone.js';
import { relink } from './git/links.js';
import { disableGitHooks } from './git/trust/git-hooks.js';
import { restoreInSubmodules, restoreInto } from './saved/restore.js';
import { initSubmodules } from './submodules.js';

export function checkPathIsFree(path: string): void {
  const entry = entryAt(path);
  if (!entry || (entry.isDirectory() && namesIn(path).length === 0)) return;
  const message = `${path} already exists, and is not this task's worktree.`;
  throw new IsolateError('in_the_way', message, 'Move that away, or give a new task another name.');
}

/** Makes the index and the files those of a commit, and runs no hook. */
const readTree = ['read-tree', '--reset', '-u', '--no-recurse-submodules'];

/** May fill the new, empty checkout from a cache. Git then writes only the files that differ. */
type Prefill = (staging: string, admin: string) => Promise<void>;

/** Puts the worktree's files at its path, unless they are there. */
export async function placeWorktree(context: TaskContext, prefill?: Prefill): Promise<void> {
  const { repo, task, progress } = context;
  const { worktree } = task;
  if (worktree.ownership !== 'own') return;
  if (!hasFolder(worktree))
    await progress.step('checkout', () => checkOut(context, checkoutEnvironment(task), prefill));
  relink(repo, worktree);
  linkGitCryptKeys(repo, adminFolder(repo, worktree));
  if (worktree.phase === 'complete') return;
  Object.assign(worktree, { phase: 'checkedOut', disk: diskOf(worktree.path) });
  saveTask(task);
}

export async function placeSubmodules(context: TaskContext): Promise<void> {
  const { worktree } = context.task;
  if (worktree.phase === 'complete') return;
  if (entryAt(join(worktree.path, '.gitmodules'))) await initSubmodules(context, checkoutEnvironment(context.task));
  if (worktree.restores) await restoreInSubmodules(context, worktree.restores);
}

/** Git runs this hook for a checkout of its own, and would not for ours. */
export async function runPostCheckout({ repo, task, progress, included }: TaskContext): Promise<void> {
  const { worktree } = task;
  if (worktree.phase === 'complete') return;
  // The hook often installs, and a private package must not be asked of the public registry.
  const source = await sourceCheckout(repo);
  if (source) copyPackageSettings(source, worktree.path, included ?? (await includedFiles(source, task.profile)));
  const fromNothing = ['0'.repeat(worktree.start.length), worktree.start, '1'];
  const hook = ['hook', 'run', '--ignore-missing', 'post-checkout', '--', ...fromNothing];
  const { status, stderr } = await tryGit(worktree.path, hook, { env: checkoutEnvironment(task) });
  if (status !== 0) progress.notice(`The repository's post-checkout hook failed: ${stderr.trim()}`);
  worktree.phase = 'complete';
}

async function checkOut(context: TaskContext, env: Variables, prefill?: Prefill): Promise<void> {
  const { repo, task } = context;
  const { worktree } = task;
  const [staging, admin] = [stagingFolder(worktree), adminFolder(repo, worktree)];
  checkPathIsFree(worktree.path);
  if (!repo.bare && isWithin(repo.path, worktree.path)) {
    await addExcludes(context, [relative(repo.path, worktree.path), relative(repo.path, staging)]);
  }
  // An earlier attempt may have left these unfinished. Nobody has been told their paths, so they hold no work.
  for (const folder of [staging, admin]) await rm(folder, { recursive: true, force: true, maxRetries: 3 });

  // Only the entry in git's table needs the lock. The files, which take the time, come after.
  await withLock(repoLock(repo), async () => {
    if (worktree.untrusted) await disableGitHooks(repo, worktree);
    const add = ['worktree', 'add', '--quiet', '--no-checkout'];
    const { branch, tracks, base, start } = worktree;
    // Git refuses to track a branch that it does not fetch.
    const isUnfetched = tracks && base === `refs/remotes/origin/${branch}` && (await isLeftOut(repo, branch));
    const tracking = tracks && !isUnfetched ? '--track' : '--no-track';
    const create = ['-b', branch, tracking, staging, tracks && base ? base : start];
    if (!worktree.ownsBranch || (await tryGit(repo.path, [...add, ...create], { env })).status !== 0) {
      // The branch is the user's, or an earlier attempt made it.
      const exists = await commitOf(repo.path, `refs/heads/${branch}`);
      await git(repo.path, [...add, ...(exists ? [staging, branch] : create)], { env });
    }
    if (isUnfetched) await setUpstream(repo, branch);
  });
  linkGitCryptKeys(repo, admin);
  const checkOutFiles = (): Promise<string> => git(staging, ['-c', 'checkout.workers=0', ...readTree, 'HEAD'], { env });
  if (!worktree.restores) await prefill?.(staging, admin);
  await (worktree.restores ? restoreInto(context, worktree.restores, checkOutFiles) : checkOutFiles());
  context.filledAt = Date.now();
  renameSync(staging, worktree.path);
}

/** husky keeps the hooks in an ignored folder, and its installer gives up when another has git's config open. */
export async function ensureHooks({ repo, task: { worktree } }: TaskContext): Promise<void> {
  const source = await sourceCheckout(repo);
  const hooks = await askGit(worktree.path, ['config', '--type=path', 'core.hooksPath']);
  if (!source || !hooks || isAbsolute(hooks)) return;
  const [from, to] = [join(source, hooks), join(worktree.path, hooks)];
  if (entryAt(to) || !entryAt(from) || !entryAt(dirname(to)) || !isWithin(worktree.path, to)) return;
  if ((await git(source, ['ls-files', '--', hooks])) === '') cpSync(from, to, { recursive: true });
}

/** For git's hooks and filters, which run for the task as its steps do. An untrusted checkout gets only the tag. */
export const checkoutEnvironment = (task: TaskRecord): Variables => ({
  ...(!task.worktree.untrusted && withFence(task, environmentFor(task), 'step')),
  ...tagFor(task, 'step'),
});
