import { IsolateError, messageOf } from '../../errors.js';
import { settleAll } from '../../system/async.js';
import { entryAt } from '../../system/files.js';
import { commitOf } from '../../system/git.js';
import { removeTrees } from '../../system/tree.js';
import { removeExcludes } from '../../task/excludes.js';
import { adminFolder, adminTrash, hasFolder, stagingFolder, trashFolder } from '../../task/location.js';
import { endProcesses } from '../../task/processes/end.js';
import { endableProcesses } from '../../task/processes/find.js';
import { repoLock } from '../../task/repo.js';
import { nothingReleased, type Released, type Resource } from '../../task/resource.js';
import { forgetTask, saveTask, type TaskContext } from '../../task/tasks.js';
import type { RemovedTask } from '../../types.js';
import { noContents } from '../../workspace/git/contents.js';
import { readRefs } from '../../workspace/git/history/branch.js';
import { untouchedBranch } from '../../workspace/git/history/commits.js';
import { isHeldByOperation } from '../../workspace/git/history/head.js';
import { relink } from '../../workspace/git/links.js';
import { settleEdits } from '../../workspace/keep-edits.js';
import { setAside, whereLeaving } from '../../workspace/leaving.js';
import { type Findings, inspectTask, removeWorktree } from '../../workspace/remove.js';
import { describeSaved } from '../../workspace/saved/list.js';
import { readSaved, type SavedRecord, savedFolder, writeSaved } from '../../workspace/saved/record.js';
import { emptySave, planSave, save } from '../../workspace/saved/save.js';
import { throwAway } from '../../workspace/trash.js';
import { resources, stopWriters } from '../registry.js';

/** Removes all that a task owns. The caller holds its lock. Each stage may be repeated after a crash. */
export async function tearDown(
  context: TaskContext,
  { force, dryRun }: { force?: boolean; dryRun?: boolean },
): Promise<RemovedTask> {
  const { repo, task } = context;
  const { worktree } = task;
  const hadFolder = hasFolder(worktree);
  // A repeated teardown must not replace the first one's save with what is left now.
  const isPastSaving = task.state === 'removing' && !hadFolder && task.teardown?.isSaved === true;
  const check = async (): Promise<Findings> => {
    const findings = await inspect(whereLeaving(context));
    // If the folder has left its path, an earlier `down` passed this check or was forced.
    const refuses = !force && !isPastSaving && whereLeaving(context) === context;
    if (refuses && findings.contents.work.length > 0) throw refusal(task.name, findings.contents.work);
    return findings;
  };

  if (!dryRun) relink(repo, worktree);
  const running = await endableProcesses(task);
  const [findings] = await settleAll([check(), ...resources.map((resource) => resource.preload?.(task))]);
  if (dryRun) return preview(context, findings, running.length);

  const hadSession = task.tmux && (await (await import('../../task/processes/tmux.js')).closeSession(task));
  const processes = await endProcesses(task);
  const hadWriters = await stopWriters(context);
  if (!force && (hadSession || hadWriters || running.length + processes > 0)) await check();
  await settleEdits(context);
  task.state = 'removing';
  task.teardown = { hasRunSteps: task.teardown?.hasRunSteps === true, isSaved: isPastSaving };
  saveTask(task);
  // A task whose `up` died before it had a folder ran nothing that a step would undo.
  const hasSteps = task.profile.teardown.length > 0 && (hadFolder || worktree.phase !== 'planned');
  const earlier =
    hasSteps && !isPastSaving ? await (await import('./teardown-steps.js')).runTeardownSteps(context) : undefined;

  const last = isPastSaving ? findings : await saveContents(context);
  const blank = emptySave(context, last);
  if (earlier) offerFirst(context, earlier);
  const folderRemoved = removeWorktree(context, last.refs);
  const down = { ...context, folderRemoved, givesUp: force === true && isPastSaving };
  const [identity, released] = await settleAll([
    folderRemoved.then((branchDeleted) => identify(context, branchDeleted)),
    gather((resource) => resource.release?.(down)),
    folderRemoved.then(() => releaseFiles(context, blank)),
  ]);
  for (const resource of resources) resource.forget?.(task);
  forgetTask(task);
  const saved = earlier ?? readSaved(repo.id, task.id);
  return { ...identity, ...released, processes, saved: saved ? describeSaved(repo, saved) : null };
}

/** Asks all resources at once, and joins their lists. */
async function gather(ask: (resource: Resource) => ReturnType<NonNullable<Resource['preview']>>): Promise<Released> {
  const parts = await settleAll(resources.map(ask));
  const all = nothingReleased();
  for (const key of Object.keys(all) as (keyof Released)[])
    all[key] = [...new Set(parts.flatMap((part) => part?.[key] ?? []))];
  return { ...all, services: all.services.sort() };
}

async function inspect(context: TaskContext): Promise<Findings> {
  const { worktree } = context.task;
  // The folder stays with its owner, so nothing in it is at stake.
  if (worktree.ownership !== 'own') return { contents: noContents(), refs: untouchedBranch(worktree) };
  return inspectTask(context);
}

function refusal(name: string, work: string[]): IsolateError {
  const shown = [...work.slice(0, 20), ...(work.length > 20 ? [`and ${work.length - 20} more`] : [])];
  return new IsolateError(
    'unsaved_work',
    [`${name} holds unsaved work:`, ...shown].join('\n  '),
    `Commit it, or run \`isolate down ${name} --force\`, which saves it for \`isolate recover\`.`,
  );
}

type Identity = Pick<RemovedTask, 'name' | 'path' | 'branch' | 'branchDeleted' | 'adopted'>;

async function identify({ repo, task: { name, worktree } }: TaskContext, branchDeleted: boolean): Promise<Identity> {
  const { path, branch } = worktree;
  const adopted = worktree.ownership !== 'own';
  // Its user may have deleted or renamed it.
  const hadBranch = branchDeleted || adopted || (await commitOf(repo.path, `refs/heads/${branch}`));
  return { name, path, branch: (hadBranch && branch) || null, adopted, branchDeleted };
}

async function preview(context: TaskContext, { contents, refs }: Findings, processes: number): Promise<RemovedTask> {
  const { worktree } = context.task;
  const saved = planSave(whereLeaving(context), { contents, refs });
  const [own] = await readRefs(context.repo, [`refs/heads/${worktree.branch}`]);
  const isUsedElsewhere =
    Boolean(own?.worktree && (refs.branch !== worktree.branch || refs.detachedAt)) ||
    isHeldByOperation(context.repo.gitDir, worktree.branch, adminFolder(context.repo, worktree));
  const deletesBranch = refs.ownBranch !== undefined && refs.ownBranch.fate !== 'keep' && !isUsedElsewhere;
  return {
    ...(await identify(context, deletesBranch)),
    ...(await gather((resource) => resource.preview?.(context))),
    processes,
    saved: saved ? describeSaved(context.repo, saved) : null,
  };
}

/** It is too late to refuse, so whatever has appeared since the check is saved. */
function saveContents(context: TaskContext): Promise<Findings> {
  return setAside(context, async (leaving) => {
    const findings = await inspect(leaving);
    const saved = planSave(leaving, findings);
    try {
      if (saved) await context.progress.step('save for recover', () => save(leaving, saved, findings));
    } catch (error) {
      // Half a copy is of no use, and would keep a full disk full.
      const { repo, task } = context;
      if (!readSaved(repo.id, task.id)) await removeTrees([savedFolder(repo.id, task.id)]);
      throw error;
    }
    context.task.teardown &&= { ...context.task.teardown, isSaved: true };
    saveTask(context.task);
    return findings;
  });
}

/** Makes the save from before the `teardown` steps the newest of its name, which is the one that `recover` takes. */
function offerFirst({ repo, task, progress }: TaskContext, earlier: SavedRecord): void {
  writeSaved(repo.id, { ...earlier, savedAt: new Date(Date.now() + 1).toISOString() });
  progress.notice(
    `A teardown step changed what ${task.name} held. \`isolate recover ${earlier.id}\` brings it back as it was.`,
  );
}

async function releaseFiles(context: TaskContext, blank: SavedRecord): Promise<void> {
  const { repo, task, progress } = context;
  const { worktree } = task;
  const path = trashFolder(worktree);
  const remains = {
    repo,
    task: { ...task, worktree: { ...worktree, path } },
    gitDir: adminTrash(repo, worktree),
    linkedAs: adminFolder(repo, worktree),
    blank,
  };
  const folders = [path, stagingFolder(worktree), remains.gitDir].filter(entryAt);
  const entry = { folders, root: worktree.ownership === 'own' ? worktree.root : undefined, lock: repoLock(repo) };
  await throwAway(entryAt(path) ? { ...entry, remains } : entry, (error) =>
    progress.notice(`${path} is left for \`isolate gc\`. ${messageOf(error)}`),
  );
  await removeExcludes(context);
}
