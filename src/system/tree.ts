import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { ifPresent } from './files.js';

interface CopyOptions {
  /** Given a path relative to the root. */
  skip?: (path: string) => boolean;
  /** Share each file's bytes through a hard link where the disk allows. For a source that is about to go. */
  link?: boolean;
}

/** Copies `path`, under `from`, to the same place under `to`. Links are copied as links, and never followed. */
export function copyTree(from: string, to: string, path = '', options: CopyOptions = {}): void {
  fs.mkdirSync(dirname(join(to, path)), { recursive: true });
  copy(Buffer.from(join(from, path)), Buffer.from(join(to, path)), path, options);
}

/** Paths are bytes, because a name that is not UTF-8 would not survive as text. */
function copy(source: Buffer, target: Buffer, path: string, options: CopyOptions): void {
  const entry = ifPresent(() => fs.lstatSync(source));
  if (!entry || options.skip?.(path)) return;
  if (entry.isDirectory()) {
    if (ifPresent(() => fs.lstatSync(target))?.isDirectory() === false) fs.rmSync(target);
    fs.mkdirSync(target, { recursive: true, mode: entry.mode | 0o700 });
    for (const name of fs.readdirSync(source, 'buffer')) {
      copy(inside(source, name), inside(target, name), join(path, name.toString()), options);
    }
    return;
  }
  // Sockets and pipes hold nothing.
  if (!entry.isFile() && !entry.isSymbolicLink()) return;
  fs.rmSync(target, { recursive: true, force: true });
  if (entry.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(source, 'buffer'), target);
  else if (!(options.link && entry.nlink === 1 && tryLink(source, target))) {
    fs.copyFileSync(source, target, fs.constants.COPYFILE_FICLONE);
    fs.utimesSync(target, entry.atime, entry.mtime);
  }
}

const inside = (folder: Buffer, name: Buffer): Buffer => Buffer.concat([folder, Buffer.from('/'), name]);

function tryLink(source: Buffer, target: Buffer): boolean {
  try {
    fs.linkSync(source, target);
    return true;
  } catch {
    return false;
  }
}
