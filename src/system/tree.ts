import { cpSync, linkSync, mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { entryAt, namesIn } from './files.js';

export interface CopyOptions {
  /** Given a path relative to the root. */
  skip?: (path: string) => boolean;
  /** Share each file's bytes through a hard link where the disk allows. For a source that is about to go. */
  link?: boolean;
}

/** Copies `path`, under `from`, to the same place under `to`. Links are copied as links, and never followed. */
export function copyTree(from: string, to: string, path = '', options: CopyOptions = {}): void {
  const [source, target] = [join(from, path), join(to, path)];
  const entry = entryAt(source);
  if (!entry || options.skip?.(path)) return;
  if (entry.isDirectory()) {
    if (entryAt(target)?.isDirectory() === false) rmSync(target);
    mkdirSync(target, { recursive: true });
    for (const name of namesIn(source)) copyTree(from, to, join(path, name), options);
    return;
  }
  // Sockets and pipes hold nothing.
  if (!entry.isFile() && !entry.isSymbolicLink()) return;
  mkdirSync(dirname(target), { recursive: true });
  rmSync(target, { recursive: true, force: true });
  if (entry.isSymbolicLink()) symlinkSync(readlinkSync(source), target);
  else if (!(options.link && entry.nlink === 1 && tryLink(source, target))) {
    cpSync(source, target, { preserveTimestamps: true });
  }
}

function tryLink(source: string, target: string): boolean {
  try {
    linkSync(source, target);
    return true;
  } catch {
    return false;
  }
}
