import { basename, dirname, join, relative, resolve } from 'node:path';
import { attempt } from '../system/attempt.js';
import { entryAt, readLine } from '../system/files.js';
import type { TaskRecord, WorktreeRecord } from './record.js';

type GitDir = { gitDir: string };
type Place = { path: string };

/** Git's own folder for the worktree: its HEAD, index and submodules. */
export const adminFolder = (repo: GitDir, { admin }: WorktreeRecord): string => join(repo.gitDir, 'worktrees', admin);

/** Where the folder is put together, so that it is whole from its first moment at its own path. */
export const stagingFolder = ({ path, admin, ownership, mark }: WorktreeRecord): string =>
  // An adopted worktree is never staged, and its `admin` is often the name of its own folder.
  join(dirname(path), ownership === 'own' ? admin : `${admin}-${mark}`);

/** Where teardown takes its last look at the folder, out of reach of whoever writes to its path. */
export const leavingFolder = ({ path, admin }: WorktreeRecord): string => join(dirname(path), `.leaving-${admin}`);

/** Where the folder goes to be deleted, once what it held has been saved. */
export const trashFolder = ({ path, admin }: WorktreeRecord): string => join(dirname(path), `.trash-${admin}`);

/** The same for git's folder, half of which would stop other gits. */
export const adminTrash = (repo: GitDir, { admin }: WorktreeRecord): string =>
  join(repo.gitDir, 'isolate', `trash-${admin}`);

/** The git folder that a checkout's `.git` file names. */
export function linkedGitDir(checkout: string): string | undefined {
  const file = join(checkout, '.git');
  const target = entryAt(file)?.isFile() ? /^gitdir: (.+)/.exec(readLine(file) ?? '')?.[1] : undefined;
  return target && resolve(checkout, target);
}

/** A place for a file of ours that goes with the worktree, is out of `git status`, and is in the task's container too. */
export function inLinkedGitDir(checkout: string, name: string): string | undefined {
  const admin = linkedGitDir(checkout);
  return admin && join(admin, name);
}

/** Whether git's files show that a checkout is at this commit. Where refs are packed or in a reftable, they do not. */
export function isPlainlyAt({ gitDir }: GitDir, checkout: string, commit: string): boolean {
  const head = readLine(join(linkedGitDir(checkout) ?? gitDir, 'HEAD'));
  const ref = /^ref: (refs\/heads\/.+)/.exec(head ?? '')?.[1];
  return (ref ? attempt(() => readLine(join(gitDir, ref))) : head) === commit;
}

/** Git gives the name of a removed worktree to the next, so an adopted one is known by this file in git's folder. */
export const adoptionMark = (admin: string, mark: string): string => join(admin, `isolate-${mark}`);

/** Whether git's table still has the worktree. */
export function isListed(repo: GitDir, worktree: WorktreeRecord): boolean {
  const admin = adminFolder(repo, worktree);
  return (
    worktree.ownership !== 'abandoned' &&
    entryAt(worktree.mark ? adoptionMark(admin, worktree.mark) : admin) !== undefined
  );
}

/** The file of `git worktree lock`, which holds its reason. */
export const lockFile = (admin: string): string => join(admin, 'locked');

export const leavingReason = 'isolate is tearing it down';

/** The reason given to `git worktree lock`, which may be empty. Git's lock on one that it is adding is not one, nor is ours. */
export function lockOn(repo: GitDir, worktree: WorktreeRecord): string | undefined {
  const reason = worktree.phase === 'planned' ? undefined : readLine(lockFile(adminFolder(repo, worktree)));
  return reason === leavingReason ? undefined : reason;
}

/** Whether the folder is this task's worktree, and not something else that stands at its path. */
export function isWorktreeOf({ admin, ownership, mark }: WorktreeRecord, folder: string): boolean {
  const linked = entryAt(folder)?.isDirectory() ? linkedGitDir(folder) : undefined;
  if (ownership === 'abandoned' || linked === undefined || basename(linked) !== admin) return false;
  return !mark || entryAt(adoptionMark(linked, mark)) !== undefined;
}

export const hasFolder = (worktree: WorktreeRecord): boolean => isWorktreeOf(worktree, worktree.path);

/** Whether the folder was whole once, and is no longer at its path. */
export const hasLostFolder = (worktree: WorktreeRecord): boolean =>
  worktree.phase !== 'planned' && !hasFolder(worktree);

/** A teardown that was killed leaves the folder beside its path. */
const isAtOrLeaving = (worktree: WorktreeRecord): boolean =>
  [worktree.path, leavingFolder(worktree), trashFolder(worktree)].some((folder) => isWorktreeOf(worktree, folder));

const movedAlong = (repo: Place, task: TaskRecord, path: string): string =>
  resolve(repo.path, relative(task.repo.path, path));

/** Where the task's folder is now. It may have been moved by git, or along with the repository. */
function locate(repo: GitDir & Place, task: TaskRecord): string | undefined {
  const { worktree } = task;
  if (hasFolder(worktree)) return worktree.path;
  const admin = adminFolder(repo, worktree);
  const known = readLine(join(admin, 'gitdir'));
  return [...(known ? [dirname(resolve(admin, known))] : []), movedAlong(repo, task, worktree.path)].find(
    (path) => basename(path) !== basename(stagingFolder(worktree)) && isAtOrLeaving({ ...worktree, path }),
  );
}

/** Points the record at where things are now. Nothing on disk changes. */
export function resolveMovedPath(repo: GitDir & Place, task: TaskRecord): TaskRecord {
  const path = locate(repo, task) ?? task.worktree.path;
  const made = task.worktree.root;
  const root = entryAt(made) ? made : movedAlong(repo, task, made);
  return { ...task, repo: { ...task.repo, path: repo.path }, worktree: { ...task.worktree, path, root } };
}
