import { join } from 'node:path';
import { entryAt, namesIn, readLine } from '../../../system/files.js';
import { askGit, git, inGitDir, lines } from '../../../system/git.js';

/** What one git folder alone knows of history, and so what goes with it. */
export interface Head {
  /** Undefined on a detached HEAD, and when the folder is gone. */
  branch: string | undefined;
  detachedAt: string | undefined;
  /** Each commit at which a detached HEAD was left, and those of the worktree's private refs. */
  left: string[];
}

const ask = (gitDir: string, ...args: string[]): Promise<string | undefined> => askGit(gitDir, args, inGitDir(gitDir));

const hasReftable = (gitDir: string): boolean => namesIn(join(gitDir, 'reftable')).length > 1;

/** Whether git has left this file or folder. In a reftable, some of them are refs. */
export async function hasMarker(gitDir: string, name: string): Promise<boolean> {
  if (entryAt(join(gitDir, name))) return true;
  if (!name.endsWith('_HEAD') || !hasReftable(gitDir)) return false;
  return (await ask(gitDir, 'rev-parse', '--quiet', '--verify', name)) !== undefined;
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

/** Where HEAD has been, newest first, and what took it there. */
async function movesOf(gitDir: string): Promise<{ commit: string; reason: string }[]> {
  const asInFile = [
    'log',
    '--walk-reflogs',
    '--no-show-signature',
    '--format=0 %H %x09%gs',
    '--ignore-missing',
    'HEAD',
  ];
  const entries = hasReftable(gitDir)
    ? lines(await ask(gitDir, ...asInFile))
    : lines(readLine(join(gitDir, 'logs/HEAD'))).reverse();
  return entries.map((entry) => ({ commit: entry.split(' ')[1] ?? '', reason: entry.split('\t')[1] ?? '' }));
}

async function leftDetached(gitDir: string): Promise<string[]> {
  const moves = (await movesOf(gitDir))
    .map((move, index, all) => ({ ...move, from: all[index + 1]?.commit }))
    .reverse();
  const named = moves.flatMap(({ reason }) => /^checkout: moving from ([0-9a-f]{40,}) to /.exec(reason)?.[1] ?? []);
  // A rebase, and a switch that recurses into a submodule, do not say whether what they left was a branch.
  const unnamed = moves.flatMap(({ commit, reason, from }) =>
    from && from !== commit && /^(|(rebase|pull)[^:]*: checkout .*)$/.test(reason) ? from : [],
  );
  if (unnamed.length === 0) return named;
  const onBranches = new Set(lines(await ask(gitDir, 'rev-list', '--walk-reflogs', '--branches')));
  return [...named, ...unnamed.filter((commit) => !onBranches.has(commit))];
}

/** Whether a submodule or a nested repository has commits that its remotes lack. */
export async function hasUnpushed(gitDir: string): Promise<boolean> {
  const input = (await headOf(gitDir)).left.map((commit) => `${commit}\n`).join('');
  // Tags come with a clone, and may stand on commits that no branch has.
  const own = ['--ignore-missing', '--stdin', '--exclude=refs/tags/*', '--all'];
  const search = ['rev-list', '--max-count=1', ...own, '--not', '--remotes'];
  return (await git(gitDir, search, { ...inGitDir(gitDir), input })) !== '';
}
