import { dirname } from 'node:path';
import { IsolateError } from '../../errors.js';
import { limits, spellCount } from '../../limits.js';
import { earlyValues, expand } from '../../profile/references.js';
import { profileName, profileSchema } from '../../profile/schema.js';
import type { Progress } from '../../progress.js';
import { settleAll } from '../../system/async.js';
import { isWithin } from '../../system/files.js';
import { tryGit } from '../../system/git.js';
import { newIdentity, noResources, pathFor } from '../../task/identity.js';
import { isPlainlyAt } from '../../task/location.js';
import { profileCache, profileFor } from '../../task/profile.js';
import type { TaskRecord, WorktreeRecord } from '../../task/record.js';
import { type KnownRepo, sourceCheckout, trustedCheckout } from '../../task/repo.js';
import type { Draft, PlanContext } from '../../task/resource.js';
import { countTasks, type TaskContext } from '../../task/tasks.js';
import { checkPathIsFree, placeWorktree } from '../../workspace/create.js';
import { type BranchPlan, planBranch } from '../../workspace/git/history/branch.js';
import type { PullRequest } from '../../workspace/git/trust/pull-request.js';
import { isUntrusted } from '../../workspace/git/trust/untrusted-commits.js';
import { resources } from '../registry.js';

interface Request {
  name: string;
  base?: string;
  branch?: string;
  /** What is settled already: for `recover` the branch, and for `adopt` the folder too. */
  worktree?: BranchPlan & Partial<WorktreeRecord>;
  pull?: PullRequest;
}

/** Names all that a new task will own and writes its record. Whatever is refused here has created nothing. */
export async function planTask(repo: KnownRepo, request: Request, progress: Progress): Promise<TaskContext> {
  const { name, worktree: settled, pull } = request;
  if (countTasks() >= limits.tasks) {
    const message = `There are ${spellCount(limits.tasks)} tasks on this machine, which is the limit.`;
    throw new IsolateError('too_many_tasks', message, 'Tear some down: `isolate list --global` shows them all.');
  }
  const basics = await newIdentity(repo, name);
  const { id, slug, profile } = basics;
  const values = earlyValues(basics);

  const path = pathFor(basics);
  const isOwn = settled?.ownership !== 'adopted';
  if (isOwn && isWithin(path, repo.path)) {
    const hint = 'Choose another name, or change `worktree.root` in the profile.';
    throw new IsolateError('in_the_way', `${path} holds the main checkout, and cannot be a task.`, hint);
  }
  if (isOwn) checkPathIsFree(path);
  const branch = request.branch ?? expand(profile.worktree.branch, values);
  const base = pull?.head ?? request.base ?? expand(profile.worktree.base, values);
  const source = settled ? undefined : await sourceCheckout(repo);
  const bare = (): Draft => ({ ...basics, ...noResources(), createdAt: new Date().toISOString(), state: 'creating' });
  const plan: PlanContext = { task: bare(), checkout: trustedCheckout(repo) ?? repo.path, source, progress };
  const [branchPlan] = await settleAll([settled ?? planBranch(repo, branch, base, progress), planResources(plan)]);
  if (request.base !== undefined && (!branchPlan.ownsBranch || branchPlan.tracks)) {
    progress.notice(`The branch ${branch} exists already, so --base was not used.`);
  }
  if (pull && branchPlan.start !== pull.head) {
    progress.notice(`The branch ${branch} exists already, and is not at the head of the pull request.`);
  }

  const untrusted = settled?.untrusted ?? (pull?.untrusted || (await isUntrusted(repo, branchPlan.start)));
  const worktree: WorktreeRecord = {
    path,
    root: dirname(path),
    admin: `${slug}-${id}`,
    phase: 'planned',
    ownership: 'own',
    ...branchPlan,
    untrusted,
    pullRequestHead: pull?.head,
    excludes: [],
  };

  // An untrusted task has no profile, and so no secret, database or step, until it is trusted.
  const none = { profile: profileSchema.parse({}), profileFile: null, hostEnv: {} };
  const task = await reserve(untrusted ? { ...plan, task: { ...bare(), ...none } } : plan, worktree);
  return { repo, task, progress, included: untrusted ? undefined : plan.included };
}

/** Brings the record of an existing task in line with its profile, and saves it. */
export async function replanTask(repo: KnownRepo, before: TaskRecord, progress: Progress): Promise<TaskRecord> {
  const { profile, file, hostEnv } = await profileFor(repo, before, profileCache(repo));
  const task = { ...before, profile, profileFile: file, hostEnv };
  const plan = { task, checkout: before.worktree.path, previous: before.profile, progress };
  await planResources(plan);
  return reserve(plan, before.worktree);
}

const planResources = (plan: PlanContext): Promise<unknown> =>
  settleAll(resources.map((resource) => resource.plan?.(plan)));

/** Writes the record, which is what reserves all that it names. */
async function reserve(plan: PlanContext, worktree: WorktreeRecord): Promise<TaskRecord> {
  const task = Object.assign(plan.task, { worktree }) as TaskRecord;
  const validate = async (): Promise<void> => {
    for (const resource of resources) await resource.validate?.(task);
  };
  for (const resource of resources) await resource.reserve?.(task, plan.progress, validate);
  return task;
}

/** A new task is planned by the caller's profile. If its commit brings another, this checks it out and plans by that. */
export async function withOwnProfile(context: TaskContext): Promise<TaskContext> {
  if (!(await bringsProfile(context))) return context;
  const { repo, progress } = context;
  await placeWorktree(context);
  return { repo, task: await replanTask(repo, context.task, progress), progress };
}

async function bringsProfile({ repo, task: { worktree } }: TaskContext): Promise<boolean> {
  const caller = trustedCheckout(repo) ?? repo.path;
  if (worktree.untrusted || isPlainlyAt(repo, caller, worktree.start)) return false;
  const compare = ['diff-tree', '--name-only', '--diff-filter=d', 'HEAD', worktree.start, '--', profileName];
  if ((await tryGit(caller, compare)).stdout.trim() === '') return false;
  if (!worktree.ownsBranch || worktree.tracks || worktree.pullRequestHead) return true;
  // A new branch from a commit that the caller has built on gets the caller's newer profile.
  return (await tryGit(caller, ['merge-base', '--is-ancestor', worktree.start, 'HEAD'])).status === 1;
}
