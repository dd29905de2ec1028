import { join } from 'node:path';
import type { WorktreeRecord } from '../../state/record.js';
import type { Repo } from '../../state/repo.js';
import { entryAt, readLine } from '../../system/files.js';
import { askGit, commitOf, git, lines } from '../../system/git.js';
import { defaultBranchRefs, readRefs } from './branch.js';
import { adminFolder, currentBranch } from './location.js';

/** Where a worktree stands in history. */
export interface History {
  /** The branch that is checked out, or that a rebase would return to, and its commit. */
  branch: string;
  tip: string | undefined;
  detachedAt: string | undefined;
  /** Commits made on a detached HEAD that no ref has. */
  stranded: string[];
  /** What becomes of the branch that we created. Undefined when there is none to delete. */
  ownBranch: { tip: string; fate: 'keep' | 'delete' | 'delete squashed' } | undefined;
}

/** Commits that git makes for us must not depend on the user's name being set, or ask for their key. */
export const ourIdentity = {
  GIT_AUTHOR_NAME: 'isolate',
  GIT_AUTHOR_EMAIL: 'isolate@localhost',
  GIT_COMMITTER_NAME: 'isolate',
  GIT_COMMITTER_EMAIL: 'isolate@localhost',
};

export async function historyOf(repo: Repo, worktree: WorktreeRecord): Promise<History> {
  const admin = adminFolder(repo, worktree);
  const current = currentBranch(repo, worktree);
  const rebased = ['rebase-merge', 'rebase-apply'].map((folder) => readLine(join(admin, folder, 'head-name')));
  const branch = current ?? /^refs\/heads\/(.+)/.exec(rebased.find(Boolean) ?? '')?.[1] ?? worktree.branch;
  const head = current === null ? readLine(join(admin, 'HEAD')) : undefined;
  const detachedAt = head && (await commitOf(repo.path, head));
  const [tip, stranded, ownBranch] = await Promise.all([
    commitOf(repo.path, `refs/heads/${branch}`),
    strandedCommits(repo, admin, detachedAt),
    worktree.ownsBranch ? judgeBranch(repo, worktree) : undefined,
  ]);
  return { branch, tip, detachedAt, stranded, ownBranch };
}

/** Only the worktree's own HEAD, reflog and refs know of these, and they go with it. */
async function strandedCommits(repo: Repo, admin: string, detachedAt: string | undefined): Promise<string[]> {
  const reflog = readLine(join(admin, 'logs/HEAD')) ?? '';
  const left = [...reflog.matchAll(/^([0-9a-f]+) .*\tcheckout: moving from [0-9a-f]{40,} to /gm)];
  const ownRefs = entryAt(join(admin, 'refs/worktree'))
    ? lines(await git(admin, ['for-each-ref', '--format=%(objectname)', 'refs/worktree']))
    : [];
  const candidates = [...new Set([detachedAt ?? [], ownRefs, left.flatMap(([, commit]) => commit ?? [])].flat())];
  if (candidates.length === 0) return [];
  const search = ['rev-list', '--ignore-missing', '--stdin', '--not', '--branches', '--tags', '--remotes'];
  const unreachable = new Set(lines(await git(repo.path, search, { input: `${candidates.join('\n')}\n` })));
  return candidates.filter((commit) => unreachable.has(commit));
}

/** Our branch may go when it has nothing new, or when what it has is merged. */
export async function judgeBranch(repo: Repo, worktree: WorktreeRecord): Promise<History['ownBranch']> {
  const own = `refs/heads/${worktree.branch}`;
  const bases = worktree.base?.startsWith('refs/') ? [worktree.base] : [];
  const wanted = [...defaultBranchRefs, 'refs/heads/main', 'refs/heads/master', ...bases];
  const refs = await readRefs(repo, [own, ...wanted]);
  const tip = refs.find(({ name }) => name === own)?.commit;
  if (!tip) return undefined;
  const targets = new Set(refs.filter(({ name }) => name !== own && wanted.includes(name)).map(({ commit }) => commit));
  const hasNothingBeyond = async (others: string[]): Promise<boolean> =>
    (await git(repo.path, ['rev-list', '--max-count=1', tip, '--not', ...others])) === '';

  if (targets.has(tip) || (await hasNothingBeyond([...targets]))) return { tip, fate: 'delete' };
  const otherRefs = [`--exclude=${worktree.branch}`, '--branches', '--tags', '--remotes'];
  if (tip === worktree.start && (await hasNothingBeyond(otherRefs))) return { tip, fate: 'delete' };
  for (const target of targets) if (await isSquashedInto(repo, tip, target)) return { tip, fate: 'delete squashed' };
  return { tip, fate: 'keep' };
}

/** Whether the target has the branch's changes as other commits: all in one, or one for each. */
async function isSquashedInto(repo: Repo, tip: string, target: string): Promise<boolean> {
  const fork = await askGit(repo.path, ['merge-base', tip, target]);
  if (!fork || fork === target) return false;
  const isApplied = async (commit: string): Promise<boolean> => {
    const marks = lines(await git(repo.path, ['cherry', target, commit, fork]));
    return marks.length > 0 && marks.every((line) => line.startsWith('-'));
  };
  const squash = ['commit-tree', '--no-gpg-sign', '-m', 'Squash', '-p', fork, `${tip}^{tree}`];
  if (await isApplied(await git(repo.path, squash, { env: ourIdentity }))) return true;
  // `git cherry` passes over merges, which may hold changes of their own.
  return (await git(repo.path, ['rev-list', '--merges', '--max-count=1', `${fork}..${tip}`])) === '' && isApplied(tip);
}
