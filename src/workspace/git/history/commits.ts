import { join } from 'node:path';
import { readLine } from '../../../system/files.js';
import { asLines, commitOf, git, lines } from '../../../system/git.js';
import { adminFolder } from '../../../task/location.js';
import type { WorktreeRecord } from '../../../task/record.js';
import type { Repo } from '../../../task/repo.js';
import { hasCommitsBeyond, mergeTargets, readRefs } from './branch.js';
import { type Head, headOf, rebasedBranch } from './head.js';
import { commitsMadeIn, commitsMadeOn, movesOf } from './reflog.js';
import { isAnySquashed } from './squash.js';

/** Where a worktree stands in history. */
export interface BranchState {
  /** The branch that is checked out, or that a rebase would return to, and its commit. */
  branch: string;
  tip: string | undefined;
  detachedAt: string | undefined;
  /** Commits made on a detached HEAD that no ref has. */
  stranded: string[];
  /** The other commits that it has been at, and that the default branch lacks. */
  former: string[];
  /** Whether the branch that is checked out has no commit yet, as after `git switch --orphan`. */
  unborn: boolean;
  /** What becomes of the branch that we created. Undefined when there is none to delete. */
  ownBranch: { tip: string; fate: 'keep' | 'delete' | 'delete squashed' } | undefined;
}

const lastingRefs = ['--branches', '--tags'];
const everyRef = [...lastingRefs, '--remotes'];

export async function branchStateOf(repo: Repo, worktree: WorktreeRecord): Promise<BranchState> {
  const admin = adminFolder(repo, worktree);
  const head = await headOf(admin);
  const branch = head.branch ?? rebasedBranch(admin) ?? worktree.branch;
  const isOwn = worktree.ownsBranch && branch === worktree.branch;
  const [otherTip, stranded, ownBranch] = await Promise.all([
    isOwn ? undefined : commitOf(repo.path, `refs/heads/${branch}`),
    // Only the worktree's own HEAD, reflog and refs know of these, and they go with it.
    tipsBeyond(repo, head.detachedAt ? [head.detachedAt, ...head.left] : head.left, everyRef),
    worktree.ownsBranch ? judgeBranch(repo, worktree) : undefined,
  ]);
  const tip = otherTip ?? (isOwn ? ownBranch?.tip : undefined);
  const former = await formerCommits(repo, worktree, head, { tip, stranded, ownBranch });
  const unborn = head.branch !== undefined && tip === undefined && worktree.phase !== 'planned';
  return { branch, tip, detachedAt: head.detachedAt, stranded, former, unborn, ownBranch };
}

async function formerCommits(
  repo: Repo,
  worktree: WorktreeRecord,
  head: Head,
  { tip, stranded, ownBranch }: Pick<BranchState, 'tip' | 'stranded' | 'ownBranch'>,
): Promise<string[]> {
  const moves = [...head.moves, ...(ownBranch ? await movesOf(repo.gitDir, `refs/heads/${worktree.branch}`) : [])];
  const made = [...commitsMadeIn(moves), ...(ownBranch?.fate === 'delete squashed' ? [ownBranch.tip] : [])];
  // A recovered task starts at the commits of the task that it was, whose reflogs have gone.
  // The move that gave it a detached HEAD back has no reason.
  if (worktree.restores)
    made.push(worktree.start, ...head.moves.flatMap(({ commit, reason }) => (reason ? [] : commit)));
  // What a pull request has dropped is its author's.
  if (worktree.pullRequestHead && made.length === 0) return [];
  const original = lines(readLine(join(adminFolder(repo, worktree), 'ORIG_HEAD')));
  const visited = [...moves.map(({ commit }) => commit), ...original];
  const others = visited.filter((commit) => !made.includes(commit));
  const movedTo = others.filter((commit) => commit !== worktree.start);
  const leftStart = others.filter((commit) => commit === worktree.start && commit !== tip);
  // Only the default branch answers for a commit. Any other ref may be deleted or overwritten the next minute.
  const holders = [...mergeTargets(null), ...stranded];
  const found = await Promise.all([
    tipsBeyond(repo, made, holders),
    // A tool may make a commit and then move to it, so only what the task started with is surely not its own.
    tipsBeyond(repo, movedTo, [...holders, ...made, worktree.start]),
    tipsBeyond(repo, leftStart, [...everyRef, ...stranded, ...made]),
  ]);
  return found.flat();
}

/** The fewest of `commits` that hold all of them which `holders` lack. */
async function tipsBeyond(repo: Repo, commits: string[], holders: string[]): Promise<string[]> {
  const candidates = [...new Set(commits)].filter((commit) => !/^0*$/.test(commit));
  if (candidates.length === 0) return [];
  const search = ['rev-list', '--parents', '--ignore-missing', '--stdin', '--not', ...holders, '--'];
  const output = await git(repo.path, search, { input: asLines(candidates) });
  const found = lines(output).map((line) => line.split(' '));
  const lacking = new Set(found.map(([commit]) => commit));
  const parents = new Set(found.flatMap((line) => line.slice(1)));
  return candidates.filter((commit) => lacking.has(commit) && !parents.has(commit));
}

/** Our branch may go when it has nothing new, or when what it has is merged. */
export async function judgeBranch(repo: Repo, worktree: WorktreeRecord): Promise<BranchState['ownBranch']> {
  const own = `refs/heads/${worktree.branch}`;
  const wanted = mergeTargets(worktree.base);
  const refs = await readRefs(repo, [own, ...wanted]);
  const tip = refs.find(({ name }) => name === own)?.commit;
  if (!tip) return undefined;
  const targets = new Set(refs.filter(({ name }) => name !== own && wanted.includes(name)).map(({ commit }) => commit));

  // The author of a pull request has its commits. One that was made here may be dropped by a forced push.
  if (tip === worktree.pullRequestHead && (await commitsMadeOn(repo, own)).length === 0) return { tip, fate: 'delete' };
  if (targets.has(tip) || !(await hasCommitsBeyond(repo, tip, [...targets]))) return { tip, fate: 'delete' };
  // The start of a recovered task is its own work, which is not merged by having been pushed.
  const otherRefs = [`--exclude=${worktree.branch}`, ...(worktree.restores ? lastingRefs : everyRef)];
  if (tip === worktree.start && !(await hasCommitsBeyond(repo, tip, otherRefs))) return { tip, fate: 'delete' };
  return { tip, fate: (await isAnySquashed(repo, [tip], [...targets])) ? 'delete squashed' : 'keep' };
}

export async function commitsBeyond(repo: Repo, commit: string, others: string[]): Promise<string[]> {
  const input = asLines([commit, ...others.map((other) => `^${other}`)]);
  return lines(await git(repo.path, ['rev-list', '--ignore-missing', '--stdin'], { input }));
}

/** For a worktree that stays, so that none of its commits is at stake. */
export const untouchedBranch = ({ branch }: WorktreeRecord): BranchState => ({
  branch,
  tip: undefined,
  detachedAt: undefined,
  stranded: [],
  former: [],
  unborn: false,
  ownBranch: undefined,
});
