import { readdirSync, renameSync, rmdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { codeOf, messageOf } from '../errors.js';
import type { Progress } from '../progress.js';
import { tickMs } from '../steps/runs.js';
import { attempt } from '../system/attempt.js';
import { entryAt, namesIn } from '../system/files.js';
import { randomId } from '../system/hash.js';
import { openFolders, removeTrees } from '../system/tree.js';
import { homePath } from '../task/home.js';
import { withLock } from '../task/locks.js';
import { endBackground } from '../task/processes/background.js';
import { recordSchema, type TaskRecord } from '../task/record.js';
import { type KnownRepo, repoFolder, repoLock } from '../task/repo.js';
import { readState, statesIn, tryState, writeState } from '../task/store.js';
import { readTasks } from '../task/tasks.js';
import { savedSchema } from './saved/record.js';
import type { Remains } from './saved/remains.js';

const entrySchema = z.object({
  /** Folders of ours that have left their paths. */
  folders: z.array(z.string()),
  /** The folder of the tasks, which goes once it is empty, and the lock under which they are made in it. */
  root: z.optional(z.string()),
  lock: z.string(),
  /** Set when one of the folders was a task's, and may still hold something of a person's. */
  remains: z.optional(
    z.object({
      repo: z.object({ id: z.string(), name: z.string(), path: z.string(), gitDir: z.string(), bare: z.boolean() }),
      /** With the folder's place in the trash as its path. */
      task: recordSchema,
      /** Git's folder for the worktree, and where that was when the submodules were linked to it. */
      gitDir: z.string(),
      linkedAs: z.string(),
      blank: savedSchema,
    }),
  ),
  /** Every file that has not changed since this moment is saved, or needs no saving. */
  provedAt: z.optional(z.number()),
});

type TrashEntry = z.output<typeof entrySchema>;
export type Remove = typeof removeTrees;
type OnFailure = (error: unknown) => void;

/** Up to this many files are deleted sooner than a worker would start. */
const fewFiles = 200;

const entryPath = (id: string): string => homePath('trash', `${id}.json`);
const entryLock = (path: string): string => homePath('locks', `trash-${basename(path, '.json')}`);

/** Deletes folders now if that is quick, and otherwise leaves them on record for `emptyTrash`. */
export async function throwAway(entry: TrashEntry, onFailure: OnFailure = () => {}): Promise<void> {
  const isQuick = areFew(entry.folders);
  if (isQuick && !entry.remains) return destroy(entry);
  const path = entryPath(entry.remains?.task.id ?? randomId(12));
  // A teardown that is repeated finds the entry of the first, whose folder may be half deleted.
  if (!entryAt(path)) writeState(path, entry);
  if (isQuick) await finish(path).catch(onFailure);
}

export const hasTrash = (): boolean => statesIn(homePath('trash')).length > 0;

/** Deletes all that is on record, after any other process that is at it. Saving comes first, since `recover` waits for it. */
export async function emptyTrash(onFailure: OnFailure = () => {}): Promise<void> {
  if (!hasTrash()) return;
  await withLock(homePath('locks', 'trash'), async () => {
    const paths = statesIn(homePath('trash'));
    for (const path of paths) await withEntry(path, prove).catch(() => {});
    for (const path of paths) await finish(path).catch(onFailure);
  });
}

/** Makes a repository's saves whole. The trash of the task with this name or id gets a last look, and may go too. */
export async function settleSaves(repoId: string, progress: Progress, wanted?: string, deletes = false): Promise<void> {
  const notice = (error: unknown): void => progress.notice(messageOf(error));
  for (const path of statesIn(homePath('trash'))) {
    const { remains, provedAt } = tryState(path, entrySchema, notice) ?? {};
    if (remains?.repo.id !== repoId) continue;
    const { id, name } = remains.task;
    const isWanted = wanted === id || wanted === name;
    if (!isWanted && provedAt !== undefined) continue;
    const settle = async (): Promise<void> => {
      if (!isWanted) return withEntry(path, prove);
      if (deletes || areFew([remains.task.worktree.path])) return finish(path);
      // The worker would hold the entry until it had deleted every file. The caller starts another.
      await endBackground(['trash']);
      await withEntry(path, lookAgain);
    };
    await progress.step(`check what ${name} left`, settle).catch(notice);
  }
}

async function lookAgain(path: string, entry: TrashEntry): Promise<unknown> {
  const [since, provedAt] = [entry.provedAt, Date.now() - tickMs];
  if (since === undefined) return prove(path, entry);
  await onRemains(entry, ({ deleteRemains }, remains) => deleteRemains(remains, since, { onlySaves: true }));
  return writeState(path, { ...entry, provedAt });
}

/**
 * Runs `work` while no late write can join a save, and gives it a way to delete the save's folders. They go after the
 * task's trash, whose files would all seem changed once their links in the save had gone.
 */
export function whileSaveRests(repo: KnownRepo, id: string, work: (remove: Remove) => Promise<void>): Promise<void> {
  const feedsIt = (path: string): boolean => tryState(path, entrySchema, () => {})?.remains?.blank.id === id;
  const path = statesIn(homePath('trash')).find(feedsIt) ?? entryPath(id);
  const remove = async (folders: string[]): Promise<void> => {
    for (const folder of folders.filter(entryAt)) {
      const entry = readState(path, entrySchema);
      // Should we be killed, the folder is either on record or where `gc` takes it for half a save.
      const aside = repoFolder(repo.id, entry ? '' : 'saved', `trash-${randomId(12)}`);
      // A later write gets a save of its own, since this one's id leads to the recovered task.
      if (entry?.remains) entry.remains.blank.id = randomId(12);
      if (entry) writeState(path, { ...entry, folders: [...entry.folders, aside] });
      renameSync(folder, aside);
      if (!entry) await throwAway({ folders: [aside], lock: repoLock(repo) });
    }
  };
  return withLock(entryLock(path), () => work(remove));
}

function withEntry(path: string, work: (path: string, entry: TrashEntry) => Promise<unknown>): Promise<void> {
  return withLock(entryLock(path), async () => {
    const entry = readState(path, entrySchema);
    if (entry) await work(path, entry);
  });
}

/** Works on a task's remains. If a tool has made a folder unreadable, this fixes its mode and tries again. */
async function onRemains<T>(
  { remains }: TrashEntry,
  work: (tools: typeof import('./saved/remains.js'), remains: Remains) => Promise<T>,
): Promise<T | undefined> {
  if (!remains || !entryAt(remains.task.worktree.path)) return undefined;
  const tools = await import('./saved/remains.js');
  const runWork = (): Promise<T> => work(tools, { ...remains, repo: { ...remains.repo, checkout: undefined } });
  return runWork().catch(async (error: unknown) => {
    if (codeOf(error) !== 'EACCES') throw error;
    await openFolders([remains.task.worktree.path]);
    return runWork();
  });
}

async function prove(path: string, entry: TrashEntry): Promise<number> {
  if (entry.provedAt !== undefined || !entry.remains) return entry.provedAt ?? 0;
  const { gitDir, linkedAs } = entry.remains;
  const provedAt = Date.now() - tickMs;
  await onRemains(entry, ({ saveUnproved }, remains) => saveUnproved(remains, true, gitDir, linkedAs));
  writeState(path, { ...entry, provedAt });
  return provedAt;
}

function finish(path: string): Promise<void> {
  return withEntry(path, async (_, entry) => {
    const provedAt = await prove(path, entry);
    // While a program writes there, the rest is left to a later command.
    if ((await onRemains(entry, ({ deleteRemains }, remains) => deleteRemains(remains, provedAt))) === false) return;
    await destroy(entry);
    rmSync(path, { force: true });
  });
}

/** `emptyTrash` for a command that a person waits on. Several `node_modules` can take minutes, so it shows as a step. */
export async function finishDeleting(progress: Progress): Promise<void> {
  if (!hasTrash()) return;
  await progress.step('delete removed folders', () => emptyTrash((error) => progress.notice(messageOf(error))));
}

function areFew(folders: string[]): boolean {
  const queue = folders.filter((folder) => entryAt(folder)?.isDirectory());
  let count = 0;
  for (const folder of queue) {
    const entries = attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];
    count += entries.length;
    if (count > fewFiles) return false;
    for (const entry of entries) if (entry.isDirectory()) queue.push(join(folder, entry.name));
  }
  return true;
}

async function destroy({ folders, root, lock }: TrashEntry): Promise<void> {
  await removeTrees(folders);
  // Taking the lock would make its folder again in a repository that has been deleted.
  if (root && entryAt(dirname(lock))) await withLock(lock, async () => removeIfEmpty(root));
}

function removeIfEmpty(folder: string): void {
  // Without it, `gc` could not tell a task that was deleted by hand from one whose disk is away.
  const livesThere = ({ state, worktree }: TaskRecord): boolean =>
    state !== 'removing' && dirname(worktree.path) === folder;
  if (namesIn(folder).length > 0 || readTasks().some(livesThere)) return;
  // It may have gone already, or be a mount point.
  attempt(() => rmdirSync(folder));
}
