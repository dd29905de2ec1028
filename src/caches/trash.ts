import { type Dirent, readdirSync, rmdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { IsolateError, messageOf } from '../errors.js';
import type { Progress } from '../progress.js';
import { homePath } from '../state/home.js';
import { withLock } from '../state/locks.js';
import type { TaskRecord } from '../state/record.js';
import { readState, statesIn, writeState } from '../state/store.js';
import { readTasks } from '../state/tasks.js';
import { entryAt, namesIn } from '../system/files.js';
import { randomId } from '../system/hash.js';
import { runProgram } from '../system/program.js';

const heapSchema = z.object({
  /** Folders of ours that have left their paths. */
  folders: z.array(z.string()),
  /** The folder of the tasks, which goes once it is empty, and the lock under which they are made in it. */
  root: z.optional(z.string()),
  lock: z.string(),
});

type Heap = z.output<typeof heapSchema>;

/** Up to this many files are deleted sooner than a worker would start. */
const fewFiles = 200;

/** Deletes folders now if that is quick, and otherwise puts them on record for `emptyTrash`. */
export async function throwAway(heap: Heap): Promise<void> {
  if (areFew(heap.folders)) await destroy(heap);
  else writeState(homePath('trash', `${randomId(12)}.json`), heap);
}

export const hasTrash = (): boolean => statesIn(homePath('trash')).length > 0;

/** Deletes all that is on record, after any other process that is at it. */
export async function emptyTrash(onFailure: (error: unknown) => void = () => {}): Promise<void> {
  if (!hasTrash()) return;
  await withLock(homePath('locks', 'trash'), async () => {
    for (const path of statesIn(homePath('trash'))) {
      try {
        const heap = readState(path, heapSchema);
        if (heap) await destroy(heap);
        rmSync(path, { force: true });
      } catch (error) {
        onFailure(error);
      }
    }
  });
}

/** The same for a command that a person waits on. Several `node_modules` can take minutes, so it shows as a step. */
export async function finishDeleting(progress: Progress): Promise<void> {
  if (!hasTrash()) return;
  await progress.step('delete removed folders', () => emptyTrash((error) => progress.notice(messageOf(error))));
}

function areFew(folders: string[]): boolean {
  const queue = folders.filter((folder) => entryAt(folder)?.isDirectory());
  let count = 0;
  for (const folder of queue) {
    let entries: Dirent[];
    try {
      entries = readdirSync(folder, { withFileTypes: true });
    } catch {
      continue;
    }
    count += entries.length;
    if (count > fewFiles) return false;
    for (const entry of entries) if (entry.isDirectory()) queue.push(join(folder, entry.name));
  }
  return true;
}

async function destroy({ folders, root, lock }: Heap): Promise<void> {
  const present = folders.filter(entryAt);
  // `rm` never follows a link, and is several times quicker than Node's own.
  if (present.length > 0 && (await runProgram('rm', ['-rf', '--', ...present])).status !== 0) {
    // Some tools make their folders read-only.
    await runProgram('find', [...present, '-type', 'd', '-exec', 'chmod', 'u+rwx', '{}', ';']);
    const { status, stderr } = await runProgram('rm', ['-rf', '--', ...present]);
    const [reason] = stderr.split('\n');
    if (status !== 0) throw new IsolateError('not_writable', reason ?? '', `Delete ${present.join(' and ')} yourself.`);
  }
  // Taking the lock would make its folder again in a repository that has been deleted.
  if (root && entryAt(dirname(lock))) await withLock(lock, async () => removeIfEmpty(root));
}

function removeIfEmpty(folder: string): void {
  // Without it, `gc` could not tell a task that was deleted by hand from one whose disk is away.
  const livesThere = ({ state, worktree }: TaskRecord): boolean =>
    state !== 'removing' && dirname(worktree.path) === folder;
  if (namesIn(folder).length > 0 || readTasks().some(livesThere)) return;
  try {
    rmdirSync(folder);
  } catch {
    // It has gone already, or is a mount point.
  }
}
