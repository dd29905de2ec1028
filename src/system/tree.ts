import fs from 'node:fs';
import { dirname } from 'node:path';
import { IsolateError } from '../errors.js';
import { succeeds } from './attempt.js';
import { entryAt, ifPresent } from './files.js';
import { runProgram } from './program.js';

/** A file, link or folder under some root. */
export interface TreeEntry {
  /** From the root. */
  path: string;
  /** The same as bytes, because a name that is not UTF-8 would not survive as text. */
  bytes: Buffer;
  stats: fs.Stats;
}

const slash = Buffer.from('/');

export const pathIn = (root: string, { bytes }: Pick<TreeEntry, 'bytes'>): Buffer =>
  Buffer.concat([Buffer.from(root), slash, bytes]);

export function treeEntry(root: string, bytes: Buffer): TreeEntry | undefined {
  const stats = ifPresent(() => fs.lstatSync(pathIn(root, { bytes }), { throwIfNoEntry: false }));
  return stats && { path: bytes.toString(), bytes, stats };
}

/** Looks at each entry only when its turn comes. */
export function* entriesIn(root: string, folder: Buffer): Generator<TreeEntry> {
  for (const name of ifPresent(() => fs.readdirSync(pathIn(root, { bytes: folder }), 'buffer')) ?? []) {
    const entry = treeEntry(root, folder.length > 0 ? Buffer.concat([folder, slash, name]) : name);
    if (entry) yield entry;
  }
}

/** `path` and all that is under it, each folder before its contents. Links are never followed. */
export function* walk(
  root: string,
  path = '',
  skip?: (path: string, entry: TreeEntry) => boolean,
): Generator<TreeEntry> {
  const top = treeEntry(root, Buffer.from(path));
  const stack = top ? [top] : [];
  for (let entry = stack.pop(); entry; entry = stack.pop()) {
    if (skip?.(entry.path, entry)) continue;
    yield entry;
    if (entry.stats.isDirectory()) for (const inner of entriesIn(root, entry.bytes)) stack.push(inner);
  }
}

/** Every folder that these relative paths are in, at any depth. */
export function foldersOf(paths: string[]): Set<string> {
  const folders = new Set<string>();
  for (const path of paths) {
    for (let folder = dirname(path); folder !== '.' && !folders.has(folder); folder = dirname(folder))
      folders.add(folder);
  }
  return folders;
}

/** Sockets and pipes hold nothing. */
export const holdsData = ({ stats }: TreeEntry): boolean => stats.isFile() || stats.isSymbolicLink();

export function sizeOf(root: string): number {
  let total = 0;
  for (const entry of walk(root)) if (holdsData(entry)) total += entry.stats.size;
  return total;
}

interface CopyOptions {
  /** Given a path relative to the root. */
  skip?: (path: string) => boolean;
  /** Share each file's bytes through a hard link where the disk allows. For a source that is about to go. */
  link?: boolean;
  /** Let the copies have the present time, as an edit would. */
  touch?: boolean;
}

/** Copies `path`, under `from`, to the same place under `to`, and gives the size. Links are copied as links. */
export function copyTree(from: string, to: string, path = '', options: CopyOptions = {}): number {
  makeParents(to, Buffer.from(path));
  let total = 0;
  for (const entry of walk(from, path, options.skip)) total += copyEntry(from, to, entry, options);
  return total;
}

export function makeParents(root: string, bytes: Buffer): void {
  fs.mkdirSync(pathIn(root, { bytes: bytes.subarray(0, Math.max(bytes.lastIndexOf(slash), 0)) }), { recursive: true });
}

/** Copies one entry, without a folder's contents, in place of whatever is there. It never writes through a link. */
export function copyEntry(from: string, to: string, entry: TreeEntry, { link, touch }: CopyOptions): number {
  const [source, target, { stats }] = [pathIn(from, entry), pathIn(to, entry), entry];
  const old = treeEntry(to, entry.bytes)?.stats;
  if (stats.isDirectory() ? old?.isDirectory() : !holdsData(entry)) return 0;
  if (old) fs.rmSync(target, { recursive: true });
  if (stats.isDirectory()) {
    fs.mkdirSync(target, { recursive: true, mode: stats.mode | 0o700 });
    return 0;
  }
  if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(source, 'buffer'), target);
  else if (!(link && stats.nlink === 1 && succeeds(() => fs.linkSync(source, target)))) {
    copyFile(source, target, stats);
    if (!touch) fs.utimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
  }
  return stats.size;
}

/** Node's own copy empties the new file first, after which ext4 writes it out as it is closed: ten times the cost. */
export function copyFile(source: fs.PathLike, target: fs.PathLike, { size, mode }: fs.Stats): void {
  if (size > 256 * 1024) {
    fs.copyFileSync(source, target, fs.constants.COPYFILE_FICLONE);
    return;
  }
  const file = fs.openSync(target, 'wx', mode);
  try {
    fs.writeFileSync(file, fs.readFileSync(source));
    fs.fchmodSync(file, mode);
  } finally {
    fs.closeSync(file);
  }
}

/** Whether `other` has this entry as it is: the same file, or a copy that kept its time. */
export function isCopiedTo(other: string, root: string, entry: TreeEntry): boolean {
  const [{ stats }, copy] = [entry, treeEntry(other, entry.bytes)?.stats];
  if (!copy || copy.size !== stats.size || copy.isSymbolicLink() !== stats.isSymbolicLink()) return false;
  if (!stats.isSymbolicLink()) return Math.abs(copy.mtimeMs - stats.mtimeMs) < 0.01;
  return fs.readlinkSync(pathIn(other, entry), 'buffer').equals(fs.readlinkSync(pathIn(root, entry), 'buffer'));
}

/** Some tools make their folders read-only. */
export async function openFolders(folders: string[]): Promise<void> {
  await runProgram('find', [...folders, '-type', 'd', '!', '-perm', '-700', '-exec', 'chmod', 'u+rwx', '{}', ';']);
}

export async function removeTrees(folders: string[]): Promise<void> {
  const present = folders.filter(entryAt);
  // `rm` never follows a link, and is several times quicker than Node's own.
  if (present.length === 0 || (await runProgram('rm', ['-rf', '--', ...present])).status === 0) return;
  await openFolders(present);
  const { status, stderr } = await runProgram('rm', ['-rf', '--', ...present]);
  const [reason] = stderr.split('\n');
  if (status !== 0) throw new IsolateError('not_writable', reason ?? '', `Delete ${present.join(' and ')} yourself.`);
}
