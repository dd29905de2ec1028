import { join } from 'node:path';
import { entryAt, namesIn, pathsIn, readLine } from '../../../system/files.js';
import { asLines, git, inGitDir, lines } from '../../../system/git.js';
import { defaultBranchRefs } from './branch.js';
import { ask, hasReftable } from './git-folder.js';
import { commitsMadeIn, leftDetached, type Move, movesOf } from './reflog.js';

/** What one git folder alone knows of history, and so what goes with it. */
export interface Head {
  /** Undefined on a detached HEAD, and when the folder is gone. */
  branch: string | undefined;
  detachedAt: string | undefined;
  /** Each commit at which a detached HEAD was left, and those of the worktree's private refs. */
  left: string[];
  moves: Move[];
}

/** Reads git's files where it can, because git will not open a folder that a crash has left half made. */
export async function checkedOutIn(gitDir: string): Promise<Pick<Head, 'branch' | 'detachedAt'>> {
  const head = hasReftable(gitDir)
    ? ((await ask(gitDir, 'symbolic-ref', '--quiet', 'HEAD')) ?? (await ask(gitDir, 'rev-parse', 'HEAD')))
    : readLine(join(gitDir, 'HEAD'))?.replace('ref: ', '');
  return {
    // That name is a placeholder, in a folder whose reftable has yet to be written.
    branch: head?.match(/^refs\/heads\/(?!\.invalid$)(.+)/)?.[1],
    detachedAt: head?.match(/^(?!0+$)[0-9a-f]{40,}$/)?.[0],
  };
}

/** The branch that a rebase under way would return to. */
export function rebasedBranch(gitDir: string): string | undefined {
  const names = ['rebase-merge', 'rebase-apply'].map((folder) => readLine(join(gitDir, folder, 'head-name')));
  return names.find(Boolean)?.match(/^refs\/heads\/(.+)/)?.[1];
}

/** Git keeps a branch for the worktree that rebases or bisects it, though that one's HEAD is detached meanwhile. */
export function isHeldByOperation(gitDir: string, branch: string, except?: string): boolean {
  return [gitDir, ...pathsIn(join(gitDir, 'worktrees'))].some(
    (folder) => folder !== except && [rebasedBranch(folder), readLine(join(folder, 'BISECT_START'))].includes(branch),
  );
}

export async function headOf(gitDir: string): Promise<Head> {
  const hasOwnRefs = hasReftable(gitDir) || entryAt(join(gitDir, 'refs/worktree'));
  const ownRefs = hasOwnRefs ? await ask(gitDir, 'for-each-ref', '--format=%(objectname)', 'refs/worktree') : '';
  const moves = await movesOf(gitDir);
  return { ...(await checkedOutIn(gitDir)), left: [...leftDetached(moves), ...lines(ownRefs)], moves };
}

/** Whether a submodule or a nested repository has commits that its remotes lack. */
export async function hasUnpushed(gitDir: string): Promise<boolean> {
  // Tags come with a clone, and may stand on commits that no branch has.
  return remotesLack(gitDir, (await headOf(gitDir)).left, ['--exclude=refs/tags/*', '--all']);
}

/** The same for commits that only its reflog or a tag of its own holds. A clone packs the tags that it brings. */
export async function hasUnpushedAside(gitDir: string): Promise<boolean> {
  const tags = namesIn(join(gitDir, 'refs/tags')).map((name) => `refs/tags/${name}`);
  const folders = tags.filter((tag) => entryAt(join(gitDir, tag))?.isDirectory()).map((tag) => `--glob=${tag}`);
  const commits = [...commitsMadeIn(await movesOf(gitDir)), ...tags];
  return commits.length > 0 && remotesLack(gitDir, commits, folders);
}

/** Whether a commit was made in it that origin's default branch lacks. Any other branch may be deleted or overwritten. */
export async function hasUnmerged(gitDir: string): Promise<boolean> {
  const commits = commitsMadeIn(await movesOf(gitDir));
  return commits.length > 0 && remotesLack(gitDir, commits, [], defaultBranchRefs);
}

async function remotesLack(
  gitDir: string,
  commits: string[],
  refs: string[],
  holders = ['--remotes'],
): Promise<boolean> {
  const search = ['rev-list', '--max-count=1', '--ignore-missing', '--stdin', ...refs, '--not', ...holders, '--'];
  return (await git(gitDir, search, { ...inGitDir(gitDir), input: asLines(commits) })) !== '';
}
