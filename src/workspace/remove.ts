import { renameSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isLitter } from '../resources/dependencies/disposable.js';
import { isUntouchedEnvFile, smallText } from '../resources/env/files.js';
import { settleAll } from '../system/async.js';
import { entryAt, namesIn } from '../system/files.js';
import { inGitDir, tryGit } from '../system/git.js';
import {
  adminFolder,
  adminTrash,
  hasFolder,
  isWorktreeOf,
  leavingFolder,
  lockOn,
  trashFolder,
} from '../task/location.js';
import { withLock } from '../task/locks.js';
import type { WorktreeRecord } from '../task/record.js';
import { repoLock } from '../task/repo.js';
import type { TaskContext } from '../task/tasks.js';
import { seemsUnmounted } from './absence.js';
import { releaseAdopted } from './adopted.js';
import { contentsOf, noContents, operationsIn, submoduleAt, type WorktreeContents } from './git/contents.js';
import { type BranchState, branchStateOf, judgeBranch } from './git/history/commits.js';
import { enableGitHooks } from './git/trust/git-hooks.js';

/** What a task holds, in its files and in git. */
export interface Findings {
  contents: WorktreeContents;
  refs: BranchState;
}

/** The one check before a worktree is removed: what would be lost with it. */
export async function inspectTask(context: TaskContext, worktree = context.task.worktree): Promise<Findings> {
  const [contents, refs] = await settleAll([inspectFiles(context), branchStateOf(context.repo, worktree)]);
  return { contents, refs };
}

/** The names that git and we use in its folder for a worktree. Agents keep notes there, out of sight of `git status`. */
const usualInGitFolder =
  /^(index|gitdir|commondir|locked|config\.worktree|logs|refs|reftable|modules|info|sequencer|lfs|git-crypt)$|^(sharedindex\.|rebase-|fsmonitor-|isolate-)|\.lock$/;
const gitStateFile =
  /^(\w*HEAD|\w+_EDITMSG|(MERGE|BISECT|NOTES_MERGE)_[A-Z_]+|SQUASH_MSG|AUTO_MERGE|EDIT_DESCRIPTION)$/;
const usualInClone = /^(config|description|branches|hooks|objects|packed-refs|shallow|rr-cache|gc\.(log|pid))$/;

async function inspectFiles({ repo, task }: TaskContext): Promise<WorktreeContents> {
  const { worktree } = task;
  const admin = adminFolder(repo, worktree);
  const contents = await (hasFolder(worktree) ? ownContents({ repo, task }) : contentsWithoutFolder(admin, worktree));
  // A submodule that was removed, or is not on this branch, leaves its repository in git's folder.
  const clones = repositoriesIn(join(admin, 'modules'));
  for (const gitDir of clones) {
    if (contents.submodules.some((submodule) => submodule.gitDir === gitDir)) continue;
    contents.submodules.push(await submoduleAt(null, gitDir));
  }
  if (contents.ignoredFiles.length > 0) {
    const { isOurs, isOutput } = await (await import('./proof/made-by-up.js')).madeByUp({ repo, task });
    const isOutputFile = (path: string): boolean => {
      const stats = entryAt(join(worktree.path, path));
      // A folder in this list is a repository.
      return stats !== undefined && !stats.isDirectory() && isOutput(path, stats);
    };
    const outputs = new Set(contents.ignoredFiles.filter(isOutputFile));
    contents.disposable = [...contents.disposable, ...outputs];
    contents.ignoredFiles = contents.ignoredFiles.filter((path) => !outputs.has(path) && !isOurs(path));
  }

  // A hook that came from a template or from Git LFS is in the main checkout's clone too.
  const isOwnHook = (path: string): boolean =>
    !path.endsWith('.sample') && smallText(join(repo.gitDir, path)) !== smallText(join(admin, path));
  contents.inGitFolder = [admin, ...clones].flatMap((gitDir) =>
    namesIn(gitDir)
      .filter((name) => !usualInGitFolder.test(name) && !gitStateFile.test(name) && !isLitter(name))
      .filter((name) => gitDir === admin || !usualInClone.test(name))
      .concat(namesIn(join(gitDir, 'hooks')).map((name) => `hooks/${name}`))
      .map((name) => relative(admin, join(gitDir, name)))
      .filter((path) => !/\/hooks\/[^/]+$/.test(path) || isOwnHook(path)),
  );
  const lock = lockOn(repo, worktree);
  if (lock !== undefined) contents.work.push(`the worktree is locked${lock && ` (${lock})`}`);
  return contents;
}

/** A submodule's name may have slashes, and its own submodules are under its `modules`. */
function repositoriesIn(folder: string): string[] {
  if (entryAt(join(folder, 'HEAD'))?.isFile()) return [folder, ...repositoriesIn(join(folder, 'modules'))];
  return namesIn(folder).flatMap((name) => repositoriesIn(join(folder, name)));
}

/** Git's folder outlives a worktree that was deleted by hand, and may hold the only copy of something. */
async function contentsWithoutFolder(admin: string, worktree: WorktreeRecord): Promise<WorktreeContents> {
  const { phase, path } = worktree;
  const contents = noContents();
  if (phase === 'planned' || !entryAt(admin)) return contents;
  if (seemsUnmounted(worktree)) contents.work.push(`the disk that held ${path} seems not to be mounted`);
  if (entryAt(path)?.isDirectory() && namesIn(path).length > 0)
    contents.work.push(`${path} has lost its link to git, and will be left where it is`);

  const { status } = await tryGit(admin, ['diff-index', '--cached', '--quiet', 'HEAD'], { env: { GIT_DIR: admin } });
  if (status !== 0) contents.work.push('staged changes');
  // One may have stashed the changes that the folder had.
  contents.work.push(...(await operationsIn(admin)));
  return contents;
}

/** Moves the folder that was set aside to the trash, takes it out of git's table, and says whether our branch went too. */
export async function removeWorktree(context: TaskContext, { ownBranch }: BranchState): Promise<boolean> {
  const { repo, task } = context;
  const { worktree } = task;
  if (worktree.ownership !== 'own') {
    if (worktree.mark) releaseAdopted(context, worktree.mark);
    return false;
  }
  const admin = adminFolder(repo, worktree);
  // With `core.fsmonitor`, git leaves a daemon for each worktree, which would outlive its folder.
  if (entryAt(join(admin, 'fsmonitor--daemon'))) await tryGit(admin, ['fsmonitor--daemon', 'stop'], inGitDir(admin));
  const aside = leavingFolder(worktree);
  if (isWorktreeOf(worktree, aside)) renameSync(aside, trashFolder(worktree));
  return withLock(repoLock(repo), async () => {
    // Only our own entry: `git worktree prune` would also drop those of worktrees on an unmounted disk.
    if (entryAt(admin)) renameSync(admin, adminTrash(repo, worktree));
    if (worktree.untrusted) await enableGitHooks(repo, worktree);
    if (!ownBranch || ownBranch.fate === 'keep') return false;
    // Judged again under the lock, since another task's branch may have been what held these commits.
    const now = await judgeBranch(repo, worktree);
    if (now?.tip !== ownBranch.tip || now.fate !== ownBranch.fate) return false;
    // Git refuses when the branch is checked out elsewhere, and then it stays.
    return (await tryGit(repo.path, ['branch', '-D', '--', worktree.branch])).status === 0;
  });
}

/** What the folder holds, without the env files that are as we wrote them. */
export const ownContents = ({ repo, task }: Pick<TaskContext, 'repo' | 'task'>): Promise<WorktreeContents> =>
  contentsOf(task.worktree.path, adminFolder(repo, task.worktree), (path) => isUntouchedEnvFile(task, path));
