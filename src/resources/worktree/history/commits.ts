import { join } from 'node:path';
import type { WorktreeRecord } from '../../../state/record.js';
import type { Repo } from '../../../state/repo.js';
import { readLine } from '../../../system/files.js';
import { commitOf, git, lines } from '../../../system/git.js';
import { adminFolder } from '../location.js';
import { mergeTargets, readRefs } from './branch.js';
import { type Head, headOf } from './head.js';
import { commitsMadeOn } from './reflog.js';
import { isSquashedInto } from './squash.js';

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

export async function historyOf(repo: Repo, worktree: WorktreeRecord): Promise<History> {
  if (worktree.adopted) {
    return { branch: worktree.branch, tip: undefined, detachedAt: undefined, stranded: [], ownBranch: undefined };
  }
  const admin = adminFolder(repo, worktree);
  const head = await headOf(admin);
  const rebased = ['rebase-merge', 'rebase-apply'].map((folder) => readLine(join(admin, folder, 'head-name')));
  const branch = head.branch ?? /^refs\/heads\/(.+)/.exec(rebased.find(Boolean) ?? '')?.[1] ?? worktree.branch;
  const [tip, stranded, ownBranch] = await Promise.all([
    commitOf(repo.path, `refs/heads/${branch}`),
    strandedCommits(repo, head),
    worktree.ownsBranch ? judgeBranch(repo, worktree) : undefined,
  ]);
  return { branch, tip, detachedAt: head.detachedAt, stranded, ownBranch };
}

/** Only the worktree's own HEAD, reflog and refs know of these, and they go with it. */
async function strandedCommits(repo: Repo, { detachedAt, left }: Head): Promise<string[]> {
  const candidates = [...new Set(detachedAt ? [detachedAt, ...left] : left)];
  if (candidates.length === 0) return [];
  const search = ['rev-list', '--ignore-missing', '--stdin', '--not', '--branches', '--tags', '--remotes'];
  const unreachable = new Set(lines(await git(repo.path, search, { input: `${candidates.join('\n')}\n` })));
  return candidates.filter((commit) => unreachable.has(commit));
}

/** Our branch may go when it has nothing new, or when what it has is merged. */
export async function judgeBranch(repo: Repo, worktree: WorktreeRecord): Promise<History['ownBranch']> {
  const own = `refs/heads/${worktree.branch}`;
  const wanted = mergeTargets(worktree.base);
  const refs = await readRefs(repo, [own, ...wanted]);
  const tip = refs.find(({ name }) => name === own)?.commit;
  if (!tip) return undefined;
  const targets = new Set(refs.filter(({ name }) => name !== own && wanted.includes(name)).map(({ commit }) => commit));
  const hasNothingBeyond = async (others: string[]): Promise<boolean> =>
    (await git(repo.path, ['rev-list', '--max-count=1', tip, '--not', ...others])) === '';

  // The author of a pull request has its commits. One that was made here may be dropped by a forced push.
  if (tip === worktree.pullRequestHead && (await commitsMadeOn(repo, own)).length === 0) return { tip, fate: 'delete' };
  if (targets.has(tip) || (await hasNothingBeyond([...targets]))) return { tip, fate: 'delete' };
  const otherRefs = [`--exclude=${worktree.branch}`, '--branches', '--tags', '--remotes'];
  if (tip === worktree.start && (await hasNothingBeyond(otherRefs))) return { tip, fate: 'delete' };
  for (const target of targets) if (await isSquashedInto(repo, tip, target)) return { tip, fate: 'delete squashed' };
  return { tip, fate: 'keep' };
}

export async function commitsBeyond(repo: Repo, commit: string, others: string[]): Promise<string[]> {
  const input = [commit, ...others.map((other) => `^${other}`), ''].join('\n');
  return lines(await git(repo.path, ['rev-list', '--ignore-missing', '--stdin'], { input }));
}
