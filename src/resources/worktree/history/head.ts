import { join } from 'node:path';
import { entryAt, readLine } from '../../../system/files.js';
import { git, inGitDir, lines } from '../../../system/git.js';
import { ask, hasReftable } from './git-folder.js';
import { leftDetached } from './reflog.js';

/** What one git folder alone knows of history, and so what goes with it. */
export interface Head {
  /** Undefined on a detached HEAD, and when the folder is gone. */
  branch: string | undefined;
  detachedAt: string | undefined;
  /** Each commit at which a detached HEAD was left, and those of the worktree's private refs. */
  left: string[];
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

export async function headOf(gitDir: string): Promise<Head> {
  const hasOwnRefs = hasReftable(gitDir) || entryAt(join(gitDir, 'refs/worktree'));
  const ownRefs = hasOwnRefs ? await ask(gitDir, 'for-each-ref', '--format=%(objectname)', 'refs/worktree') : '';
  return { ...(await checkedOutIn(gitDir)), left: [...(await leftDetached(gitDir)), ...lines(ownRefs)] };
}

/** Whether a submodule or a nested repository has commits that its remotes lack. */
export async function hasUnpushed(gitDir: string): Promise<boolean> {
  const input = (await headOf(gitDir)).left.map((commit) => `${commit}\n`).join('');
  // Tags come with a clone, and may stand on commits that no branch has.
  const own = ['--ignore-missing', '--stdin', '--exclude=refs/tags/*', '--all'];
  const search = ['rev-list', '--max-count=1', ...own, '--not', '--remotes'];
  return (await git(gitDir, search, { ...inGitDir(gitDir), input })) !== '';
}
