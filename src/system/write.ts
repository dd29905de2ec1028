import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { namesIn } from './files.js';
import { isAlive } from './process-table.js';

export const draftSuffix = '.isolate-draft';

interface WriteOptions {
  /** The modes of the file, and of the folders that are made for it. */
  file?: number;
  folder?: number;
  /** False saves the wait for the disk, for a file that can be made again. */
  flush?: boolean;
}

/**
 * After a crash or on a full disk, the file holds the old contents or the new. The packages for this
 * take over the process's signals, which a library must not do to its host.
 */
export function writeWhole(path: string, text: string | Buffer, options: WriteOptions = {}): void {
  const draft = `${path}.${process.pid}${draftSuffix}`;
  mkdirSync(dirname(path), { recursive: true, mode: options.folder });
  removeDeadDrafts(dirname(path));
  try {
    writeFileSync(draft, text, { mode: options.file, flush: options.flush ?? true });
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    // Node names the file when it cannot be opened, and not when it cannot be written.
    throw Object.assign(error as Error, { path });
  }
}

/** Deletes the drafts that killed processes left in a folder. They may hold passwords, and would show in `git status`. */
export function removeDeadDrafts(folder: string): void {
  for (const name of namesIn(folder).filter((entry) => entry.endsWith(draftSuffix))) {
    const writer = Number(name.split('.').at(-2));
    if (writer > 0 && !isAlive(writer)) rmSync(join(folder, name), { force: true });
  }
}
