import { commitOf, git, lines } from '../../../system/git.js';
import { adminFolder } from '../../../task/location.js';
import type { WorktreeRecord } from '../../../task/record.js';
import type { Repo } from '../../../task/repo.js';
import { mergeTargetsOf, readRefs } from './branch.js';
import { commitsBeyond } from './commits.js';
import { checkedOutIn } from './head.js';
import { commitsMadeOn } from './reflog.js';
import { isAnySquashed } from './squash.js';

/** Whether what the worktree has checked out holds commits of its own, and a branch that it was meant for has them. */
export async function isMerged(repo: Repo, worktree: WorktreeRecord): Promise<boolean> {
  const { branch, detachedAt } = await checkedOutIn(adminFolder(repo, worktree));
  const own = branch === undefined ? `worktrees/${worktree.admin}/HEAD` : `refs/heads/${branch}`;
  // A branch is not merged by having been pushed.
  const wanted = mergeTargetsOf(worktree);
  const tip = detachedAt ?? (await commitOf(repo.path, own));
  const refs = (await readRefs(repo, wanted)).filter(({ name }) => wanted.includes(name));
  const isTarget = refs.some(({ name, target }) => name === own || target === `refs/remotes/origin/${branch}`);
  if (!tip || isTarget) return false;

  const targets = [...new Set(refs.map(({ commit }) => commit))];
  const hasOwnCommits = (await commitsBeyond(repo, tip, targets)).length > 0;
  if (hasOwnCommits) return isAnySquashed(repo, [tip], targets);
  if (worktree.pullRequestHead) return true;
  const isAtStart = tip === worktree.start;
  // What others have pushed to a remote branch is the task's own too. A record may be too old to say what that was.
  if (worktree.tracks && !(isAtStart && worktree.startedAhead === false) && (await cameByMerge(repo, tip, targets)))
    return true;
  if (worktree.ownsBranch && !worktree.restores && !worktree.startedAhead && isAtStart) return false;

  // The targets have all that is checked out. That is as true of a task whose commits were reset away.
  const made = [...(await commitsMadeOn(repo, own)), ...(worktree.startedAhead ? [worktree.start] : [])];
  for (const commit of made) if ((await commitsBeyond(repo, commit, targets)).length === 0) return true;
  return isAnySquashed(repo, made, targets);
}

/** Whether the targets have this commit only through a merge, and never stood at it themselves. */
async function cameByMerge(repo: Repo, commit: string, targets: string[]): Promise<boolean> {
  const newer = await git(repo.path, ['rev-list', '--first-parent', '--parents', ...targets, '--not', commit]);
  return !targets.includes(commit) && !lines(newer).some((line) => line.split(' ')[1] === commit);
}
