import { IsolateError } from '../errors.js';
import { sweep } from '../lifecycle/down/sweep.js';
import { planTask, replanTask } from '../lifecycle/up/plan.js';
import { Progress } from '../progress.js';
import { shortName } from '../system/git.js';
import { hasLostFolder } from '../task/location.js';
import { firstFree } from '../task/names.js';
import { openRepo, taskNamed, tasksOf, withTask } from '../task/open.js';
import { inBackground } from '../task/processes/background.js';
import type { TaskRecord } from '../task/record.js';
import { type KnownRepo, registerRepo } from '../task/repo.js';
import type { TaskContext } from '../task/tasks.js';
import type { Options, SavedTask, Task } from '../types.js';
import { wasRemoved } from '../workspace/absence.js';
import { placeWorktree } from '../workspace/create.js';
import { type BranchPlan, readRefs } from '../workspace/git/history/branch.js';
import { isHeldByOperation } from '../workspace/git/history/head.js';
import { editSaver, settleEdits } from '../workspace/keep-edits.js';
import { noteEdited } from '../workspace/proof/edited.js';
import { discardRecovered, discardSaved } from '../workspace/saved/discard.js';
import { currentSaved, describeSaved } from '../workspace/saved/list.js';
import { overwrittenFiles, someOf, unstagedFiles } from '../workspace/saved/overwritten.js';
import { isStrandedPin } from '../workspace/saved/pins.js';
import { inTwoWeeks, readSaved, type SavedRecord, savedFolder, writeSaved } from '../workspace/saved/record.js';
import { restoreDependencies } from '../workspace/saved/restore.js';
import { hasTrash, type Remove, settleSaves, whileSaveRests } from '../workspace/trash.js';
import { bringInLine } from './finish.js';
import { up } from './up.js';

export interface RecoverOptions extends Options {
  /** The name of a torn-down task, for the newest of that name, or the id of one. */
  name: string;
}

/** What `recover` can bring back, newest first. */
export async function listSaved(options: Options = {}): Promise<{ saved: SavedTask[]; notices: string[] }> {
  const progress = new Progress(options.onProgress);
  const repo = await openRepo(options.cwd);
  const { id } = repo;
  if (id === undefined) return { saved: [], notices: [] };
  await settleSaves(id, progress);
  const saved = currentSaved({ ...repo, id }, progress).map((record) => describeSaved({ id }, record));
  return { saved, notices: progress.notices };
}

interface Found {
  repo: KnownRepo;
  saved: SavedRecord;
  /** Those of the same name that were saved before it. */
  older: SavedRecord[];
  progress: Progress;
}

async function open(options: RecoverOptions, deletesTrash = false): Promise<Found> {
  const progress = new Progress(options.onProgress);
  const repo = await registerRepo(await openRepo(options.cwd));
  await settleSaves(repo.id, progress, options.name, deletesTrash);
  const [saved, ...older] = currentSaved(repo, progress).filter(({ id, name }) => [id, name].includes(options.name));
  if (saved) return { repo, saved, older, progress };
  const message = `Nothing is saved under the name ${JSON.stringify(options.name ?? '')}.`;
  throw new IsolateError('task_not_found', message, '`isolate recover` lists what is.');
}

/** Deletes for good what was saved of one task. */
export async function discard(options: RecoverOptions): Promise<{ discarded: SavedTask }> {
  const { repo, saved, older } = await open(options, true);
  if (older.length > 0) {
    const ids = [saved, ...older].map(({ id }) => id).join(', ');
    const message = `Several saved tasks are named ${saved.name}. Their ids, newest first, are ${ids}.`;
    throw new IsolateError('usage', message, 'Name one: isolate recover <id> --discard');
  }
  const discarded = describeSaved(repo, saved);
  await discardSaved(repo, saved);
  return { discarded };
}

/** Brings back a torn-down task with its files and commits, under another name if its own is in use. */
export const recover = (options: RecoverOptions): Promise<Task> =>
  bringBack(options).finally(() => hasTrash() && inBackground(['trash']));

async function bringBack(options: RecoverOptions): Promise<Task> {
  const { repo, saved, older, progress } = await open(options);
  if (older.length > 0) progress.notice(`An earlier ${saved.name} is saved too: see \`isolate recover\`.`);
  const isAttempt = ({ worktree, state }: TaskRecord): boolean =>
    worktree.restores === saved.id && state !== 'removing';
  await sweep({ repo, progress }, ({ task }) => isAttempt(task) && wasRemoved(repo, task.worktree));
  const findAttempt = (): TaskRecord | undefined =>
    tasksOf(repo).find((task) => isAttempt(task) && !hasLostFolder(task.worktree));
  const begun = findAttempt();
  const name = begun?.name ?? firstFree(saved.name, (candidate) => taskNamed(repo, candidate) !== undefined);
  if (name !== saved.name) progress.notice(`A task named ${saved.name} exists, so this one is ${name}.`);

  const lostRace = (what: string): IsolateError =>
    new IsolateError('in_the_way', `Another command has just ${what} ${name}.`, 'Run the command again.');
  const task = begun
    ? await up({ ...options, name })
    : await withTask(repo, name, async (existing) => {
        if (existing || !readSaved(repo.id, saved.id)) throw lostRace('made');
        const branch = await branchFor(repo, saved, progress);
        const worktree = { ...branch, restores: saved.id, untrusted: saved.untrusted };
        const { task: planned } = await planTask(repo, { name, worktree }, progress);
        await placeWorktree({ repo, task: planned, progress });
        const filledAt = Date.now();
        // With its files back, the task has its own profile again.
        const task = await replanTask(repo, planned, progress);
        return (await bringInLine({ repo, task, progress, filledAt })).made;
      });
  const record = findAttempt();
  if (!record) throw lostRace('removed');
  const context = { repo, task: record, progress };
  // After an attempt that failed, a person may have edited the very dependencies that are about to come back.
  if (begun) await editSaver(context)('install');
  await whileSaveRests(repo, saved.id, (remove) => finishRecovery(context, saved.id, remove));
  await settleEdits(context);
  return Object.assign(task, { notices: [...new Set([...progress.notices, ...task.notices])] });
}

/** Puts edited dependencies back. Then discards the save, unless it still holds the only copy of a file. */
async function finishRecovery(context: TaskContext, id: string, remove: Remove): Promise<void> {
  const { repo, task, progress } = context;
  // A late write may have joined the save since it was first read.
  const saved = readSaved(repo.id, id);
  if (!saved) return;
  await restoreDependencies(context, id);
  // Commits that were left behind on a detached HEAD are in no checkout, so their refs stay.
  const stays = (ref: string): boolean => isStrandedPin(ref) && !saved.detachedAt?.startsWith(ref.slice(-12));
  const { work: changed, ignored, rewritten } = overwrittenFiles(task, saved);
  const work = [...changed, ...(await unstagedFiles(context, saved))];
  const paths = [...new Set([...work, ...ignored])];
  noteEdited(task, [...paths, ...rewritten]);
  if (paths.length === 0) return discardRecovered(repo, saved, stays, remove);

  const mayExpire = work.length === 0 && !saved.pins.some(({ ref }) => stays(ref));
  // Or another `recover` would put them over later edits.
  await remove([savedFolder(repo.id, saved.id, 'dependencies')]);
  writeSaved(repo.id, { ...saved, bytes: undefined, expiresAt: mayExpire ? inTwoWeeks() : null });
  const until = mayExpire ? 'for 14 days' : `until \`isolate recover ${saved.id} --discard\``;
  progress.notice(
    `A step or an edit has changed ${someOf(paths)} since the recovery. What was saved stays ${until}, in ${savedFolder(repo.id, saved.id, 'files')}.`,
  );
}

/** The task's own branch if that is as it was left, and otherwise a new one at the same commit. */
async function branchFor(repo: KnownRepo, saved: SavedRecord, progress: Progress): Promise<BranchPlan> {
  const refs = new Map((await readRefs(repo, ['refs/heads'])).map((ref) => [ref.name, ref]));
  const old = refs.get(`refs/heads/${saved.branch}`);
  const plan = { start: saved.tip, base: saved.base, tracks: false };
  if (old?.commit === saved.tip && !old.worktree && !saved.unborn && !isHeldByOperation(repo.gitDir, saved.branch))
    return { ...plan, branch: saved.branch, ownsBranch: saved.ownsBranch };
  // Git cannot have both `a` and `a/b`.
  const names = [...refs.keys()].map((ref) => `${shortName(ref)}/`);
  const isUnderBranch = names.some((name) => saved.branch.startsWith(name));
  const wanted = isUnderBranch ? saved.branch.replaceAll('/', '-') : saved.branch;
  const branch = firstFree(wanted, (candidate) => names.some((name) => name.startsWith(`${candidate}/`)));
  if (branch !== saved.branch)
    progress.notice(`The branch ${saved.branch} has moved on or is in use, so the task is on ${branch}.`);
  return { ...plan, branch, ownsBranch: true };
}
