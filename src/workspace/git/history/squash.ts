import { askGit, git, lines, ourIdentity } from '../../../system/git.js';
import type { Repo } from '../../../task/repo.js';
import { patchesOf } from './patches.js';

export async function isAnySquashed(repo: Repo, tips: string[], targets: string[]): Promise<boolean> {
  for (const tip of tips) for (const target of targets) if (await isSquashedInto(repo, tip, target)) return true;
  return false;
}

/** Whether the target took the branch's changes as other commits, all in one or one for each, and has kept them. */
async function isSquashedInto(repo: Repo, tip: string, target: string): Promise<boolean> {
  const fork = await askGit(repo.path, ['merge-base', tip, target]);
  if (!fork || fork === target) return false;
  const squash = ['commit-tree', '--no-gpg-sign', '-m', 'Squash', '-p', fork, `${tip}^{tree}`];
  const asOne = await git(repo.path, squash, { env: ourIdentity });
  if (!(await isApplied(repo, asOne, target)) && !(await isApplied(repo, tip, target))) return false;
  const { wasReverted } = await import('./reverts.js');
  return !(await wasReverted(repo, fork, tip, target));
}

/** Whether each commit up to `tip` has a twin in the target. A merge never has, as it may hold changes of its own. */
async function isApplied(repo: Repo, tip: string, target: string): Promise<boolean> {
  const marked = async (side: string): Promise<string[]> =>
    lines(await git(repo.path, ['rev-list', '--cherry-mark', side, `${target}...${tip}`]));
  const isTwin = (line: string): boolean => line.startsWith('=');
  const ours = await marked('--right-only');
  if (ours.length === 0 || !ours.every(isTwin)) return false;
  // Git's twins may differ in white space, which is meaning in Python, YAML and any string.
  const theirs = new Set(await changedLines(repo, (await marked('--left-only')).filter(isTwin)));
  const changes = await changedLines(repo, ours);
  return changes.length > 0 && changes.every((change) => theirs.has(change));
}

/** The patch of each marked commit that has one. */
async function changedLines(repo: Repo, marked: string[]): Promise<string[]> {
  const commits = marked.map((line) => line.slice(1));
  return (await patchesOf(repo, commits)).filter(Boolean);
}
