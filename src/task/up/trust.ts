import { codeOf, messageOf } from '../../errors.js';
import type { Progress } from '../../progress.js';
import { checkedOutIn } from '../../resources/worktree/history/head.js';
import { adminFolder, hasFolder } from '../../resources/worktree/location.js';
import {
  fetchPullRequest,
  type PullRequest,
  type PullRequestName,
} from '../../resources/worktree/trust/pull-request.js';
import { checkOutAgain, unfilteredFiles, unshield } from '../../resources/worktree/trust/shield.js';
import { trustCommit } from '../../resources/worktree/trust/strangers.js';
import type { Job } from '../../state/job.js';
import { withLock } from '../../state/locks.js';
import { type KnownRepo, repoLock } from '../../state/repo.js';
import { saveTask } from '../../state/tasks.js';
import { git, tryGit } from '../../system/git.js';
import { replanTask } from './plan.js';

/** Lets an untrusted task, whose files are in place, have its profile and all that follows from that. */
export async function grantTrust(job: Job): Promise<void> {
  const { repo, task, progress } = job;
  const { worktree } = task;
  const commit = await git(worktree.path, ['rev-parse', 'HEAD']);
  const unfiltered = await unfilteredFiles(repo, worktree);
  await trustCommit(repo, commit);
  await withLock(repoLock(repo), () => unshield(repo, worktree));
  worktree.untrusted = false;
  task.state = 'creating';
  saveTask(task);
  progress.notice(`${task.name} is trusted at ${commit.slice(0, 12)}.`);
  await checkOutAgain(worktree, unfiltered);
  job.task = await replanTask(repo, task, progress);
  saveTask(job.task);
}

/** Brings an existing task to the newest head of its pull request, where that loses nothing and needs no trust. */
export async function followPullRequest(job: Job, name: PullRequestName, trust: boolean): Promise<void> {
  const { repo, task, progress } = job;
  const { worktree } = task;
  if (!hasFolder(worktree)) return;
  const pull = await fetchOrSay(repo, name, progress);
  if (!pull || pull.head === worktree.pullRequestHead) return;
  const news = `Pull request ${name.number} is now at ${pull.head.slice(0, 12)}`;
  const [{ branch }, commit] = await Promise.all([
    checkedOutIn(adminFolder(repo, worktree)),
    git(worktree.path, ['rev-parse', 'HEAD']),
  ]);

  if (worktree.adopted || branch !== worktree.branch || ![worktree.pullRequestHead, pull.head].includes(commit)) {
    return progress.notice(`${news}, and ${task.name} has gone its own way, so it was left as it is.`);
  }
  // What the user has read is what is checked out, and a trusted task already holds secrets.
  if (pull.untrusted && (worktree.untrusted ? trust : !trust)) {
    return progress.notice(`${news}, which is not trusted. To take it, run \`isolate up pr:${name.number} --trust\`.`);
  }
  if (pull.untrusted && trust) await trustCommit(repo, pull.head);
  const { status, stderr } = await tryGit(worktree.path, [
    'reset',
    '--quiet',
    '--no-recurse-submodules',
    '--keep',
    pull.head,
  ]);
  if (status !== 0) return progress.notice(`${news}, which would overwrite changes in ${task.name}: ${stderr.trim()}`);
  worktree.start = pull.head;
  worktree.pullRequestHead = pull.head;
  saveTask(task);
  progress.notice(`${news}, and so is ${task.name}.`);
}

/** A task that exists can be brought up offline. */
function fetchOrSay(repo: KnownRepo, name: PullRequestName, progress: Progress): Promise<PullRequest | undefined> {
  return fetchPullRequest(repo, name, progress).catch((error: unknown) => {
    if (codeOf(error) !== 'git_failed') throw error;
    progress.notice(messageOf(error));
    return undefined;
  });
}
