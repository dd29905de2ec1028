import { dirname, join, relative } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { IsolateError } from '../../errors.js';
import { tickMs } from '../../steps/runs.js';
import { ownEnvironment } from '../../system/environment.js';
import { entryAt, readLine, realPath } from '../../system/files.js';
import { asFields, git, tryGit } from '../../system/git.js';
import { runProgram } from '../../system/program.js';
import { copyTree, removeTrees, walk } from '../../system/tree.js';
import { draftSuffix, writeWhole } from '../../system/write.js';
import { adminFolder, stagingFolder } from '../../task/location.js';
import { tagFor } from '../../task/processes/tags.js';
import { saveTask, type TaskContext } from '../../task/tasks.js';
import { relinkNested } from './nested.js';
import { readSaved, type SavedRecord, savedFolder } from './record.js';

/** What ties git's folder to one worktree, and so must not come from another. */
const ties = new Set(['HEAD', 'gitdir', 'commondir', 'locked', 'index.lock', 'HEAD.lock']);

/** The submodules that were not saved whole. Git clones one only into an empty folder. */
const toClone = ({ whole, submodules }: SavedRecord): string[] => (whole ? [] : submodules.map(({ path }) => path));

/** Fills the staging folder from a saved task, which is left as it is. */
export async function restoreInto({ repo, task }: TaskContext, id: string, checkOut: () => unknown): Promise<void> {
  const { worktree } = task;
  const saved = readSaved(repo.id, id);
  if (!saved) {
    const hint = `Remove what was begun: isolate down ${task.name}`;
    throw new IsolateError('task_not_found', `What was saved of ${task.name} has been discarded.`, hint);
  }
  const [staging, admin] = [stagingFolder(worktree), adminFolder(repo, worktree)];
  const savedState = savedFolder(repo.id, id, 'git');

  if (saved.whole || entryAt(savedState))
    copyTree(savedState, admin, '', { skip: (path) => ties.has(path) || path.endsWith(draftSuffix) });
  // Set after the copy, because a reftable brings the old HEAD with it.
  if (saved.detachedAt) await git(staging, ['update-ref', '--no-deref', 'HEAD', saved.detachedAt]);
  else await git(staging, ['symbolic-ref', 'HEAD', `refs/heads/${worktree.branch}`]);
  // Git adds a worktree only at a commit, so the branch was made for that.
  if (saved.unborn) await git(staging, ['update-ref', '-d', `refs/heads/${worktree.branch}`, saved.tip]);
  else if (saved.whole && !entryAt(join(admin, 'index'))) await git(staging, ['read-tree', 'HEAD']);
  // Of a folder that was deleted by hand, the index is all that is left.
  if (!saved.whole) await (entryAt(join(admin, 'index')) ? git(staging, ['checkout-index', '-a']) : checkOut());
  const later = toClone(saved);
  const files = savedFolder(repo.id, id, 'files');
  const env = { ...ownEnvironment(), ...tagFor(task, 'step') };
  // `cp` is far quicker, but would write through the links of a checkout. Should it fail, our own copy says why.
  const copy = saved.whole ? await runProgram('cp', ['-pRP', `${files}/.`, staging], { env }) : undefined;
  if (copy?.status !== 0) copyTree(files, staging, '', { skip: (path) => later.includes(path) });
  if (!saved.whole && saved.ignoredFiles.length > 0) await forgetSizes(staging);
  relinkNested(saved, worktree.path);
  // What was ours in them is still ours, and what was typed by hand is still the user's choice.
  task.envFiles = { ...saved.envFiles };
  task.blockKeys = saved.blockKeys;
  task.envCopies = saved.envCopies;
  saveTask(task);

  // A rebase returns to the task's branch, unless it began on a detached HEAD.
  for (const file of ['rebase-merge', 'rebase-apply'].map((folder) => join(admin, folder, 'head-name')))
    if (readLine(file) === `refs/heads/${saved.branch}`) writeWhole(file, `refs/heads/${worktree.branch}\n`);
  for (const submodule of saved.whole ? saved.submodules : []) {
    const [gitDir, checkout] = [join(admin, submodule.gitDir), join(worktree.path, submodule.path)];
    writeWhole(join(staging, submodule.path, '.git'), `gitdir: ${relative(checkout, gitDir)}\n`);
    await git(repo.path, ['config', '--file', join(gitDir, 'config'), 'core.worktree', relative(gitDir, checkout)]);
    // Or a switch that recurses would take the copied files for changed ones.
    const env = { GIT_DIR: gitDir, GIT_WORK_TREE: join(staging, submodule.path) };
    await tryGit(env.GIT_WORK_TREE, ['update-index', '-q', '--refresh'], { env });
  }
}

/** Gives the submodules their ignored files, once they have been cloned. */
export async function restoreInSubmodules({ repo, task: { worktree } }: TaskContext, id: string): Promise<void> {
  const saved = readSaved(repo.id, id);
  const files = savedFolder(repo.id, id, 'files');
  for (const path of saved ? toClone(saved) : []) {
    copyTree(files, worktree.path, path);
    if (entryAt(join(files, path)) && entryAt(join(worktree.path, path, '.git')))
      await forgetSizes(join(worktree.path, path));
  }
  // The install comes next, and what is written within a tick of its start passes for its output.
  await setTimeout(tickMs + 2);
}

/**
 * Git calls a file modified when its size is not the one in the index, and asks no clean filter. This enters the files
 * that were written over a checkout anew, with the same blobs and no size, so that git compares their contents.
 */
async function forgetSizes(checkout: string): Promise<void> {
  const changes = await git(checkout, ['diff-files', '-z', '--diff-filter=M', '--ignore-submodules']);
  const entries = [...changes.matchAll(/:(\d+) \d+ (\w+) \w+ M\0([^\0]+)/g)].map(
    ([, mode, blob, path]) => `${mode} ${blob}\t${path}`,
  );
  if (entries.length > 0) await git(checkout, ['update-index', '-z', '--index-info'], { input: asFields(entries) });
}

/** What is written sooner than this after an install or a new virtual environment may pass for part of it. */
const afterInstallMs = 150;

/** Puts what a person had done in the dependency folders on top of the new install. */
export async function restoreDependencies({ repo, task }: TaskContext, id: string): Promise<void> {
  const folder = savedFolder(repo.id, id, 'dependencies');
  if (!entryAt(folder)) return;
  await setTimeout(afterInstallMs);
  for (const { path } of walk(folder)) {
    // A clone takes the place of the package, whose files would otherwise show in it as untracked.
    const clone = join(task.worktree.path, dirname(path));
    if (path.endsWith('/.git') && realPath(clone) === clone && !entryAt(join(clone, '.git')))
      await removeTrees([clone]);
  }
  copyTree(folder, task.worktree.path, '', { touch: true });
}
