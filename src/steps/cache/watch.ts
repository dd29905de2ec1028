// Sees what a step writes in a checkout, and which of some files it reads.
import fs from 'node:fs';
import { join, relative } from 'node:path';
import { attempt } from '../../system/attempt.js';
import { entryAt, ifPresent, isWithin, realPath } from '../../system/files.js';
import { hash, randomId } from '../../system/hash.js';
import { matching } from '../../system/inputs.js';
import { holdsData, walk } from '../../system/tree.js';
import { draftSuffix } from '../../system/write.js';
import type { Digest } from './store.js';

/** Each path of a checkout, with a stamp that a write changes. All folders have the same. */
export type Listing = Map<string, string>;
export const folderStamp = 'folder';

export function listAll(checkout: string): Listing {
  const listing: Listing = new Map();
  const folders = [''];
  for (const folder of folders) {
    for (const entry of ifPresent(() => fs.readdirSync(`${checkout}/${folder}`, { withFileTypes: true })) ?? []) {
      const path = folder + entry.name;
      if (path === '.git') continue;
      if (entry.isDirectory()) folders.push(`${path}/`);
      // Not its ctime, which also moves when another checkout links to the same file of a store.
      const stats = entry.isDirectory() ? undefined : fs.lstatSync(`${checkout}/${path}`);
      listing.set(path, stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.mode}` : folderStamp);
    }
  }
  return listing;
}

/** Those that have gone come first, each before its folder, and then the others, each after its folder. */
export const differences = (before: Listing, after: Listing): string[] => [
  ...[...before.keys()].filter((path) => !after.has(path)).reverse(),
  ...[...after.keys()].filter((path) => before.get(path) !== after.get(path)),
];

/** The files and links that `outputs` names, by their real paths from the top of the checkout. */
export async function filesAmong(checkout: string, outputs: string[]): Promise<string[]> {
  const top = realPath(checkout);
  const hasExceptions = outputs.some((output) => output.startsWith('!'));
  const isPattern = (output: string): boolean => hasExceptions || /[*?[{\\]/.test(output);
  const named = [
    ...outputs.filter((output) => !isPattern(output)),
    ...(await matching(top, outputs.filter(isPattern))),
  ];
  const roots = named.flatMap((path) => {
    const full = join(top, path, '.');
    return [join(realPath(join(full, '..')), relative(join(full, '..'), full)), realPath(full)];
  });
  const inner = [...new Set(roots)].filter((root) => isWithin(top, root)).map((root) => relative(top, root));
  const files = inner.flatMap((root) => [...walk(top, root)].filter(holdsData).map(({ path }) => path));
  return [...new Set(files)].sort();
}

/** Bytes as text, with a mark in place of the checkout's path. */
export const withoutPath = (checkout: string, bytes: Buffer): string =>
  bytes.toString('latin1').replaceAll(Buffer.from(checkout).toString('latin1'), '\0');

/** The same in any checkout, also for files that name its path. */
export function digestOf(checkout: string, files: string[]): Digest {
  const [names, contents] = [[] as unknown[], [] as string[]];
  for (const path of files) {
    const file = join(checkout, path);
    const stats = fs.lstatSync(file);
    names.push([path, stats.isSymbolicLink() ? withoutPath(checkout, fs.readlinkSync(file, 'buffer')) : stats.mode]);
    if (stats.isFile()) contents.push(hash(withoutPath(checkout, fs.readFileSync(file))));
  }
  return { names: hash(names), contents: hash(contents) };
}

/** Gives the test of whether any of these files has been read or changed since. In doubt, it has. */
export function watchReads(checkout: string, paths: string[]): () => boolean {
  const files = paths.map((path) => join(checkout, path)).filter((file) => entryAt(file)?.isFile());
  if (files[0] === undefined) return () => false;
  if (!attempt(() => showsReads(`${files[0]}.${randomId(6)}`))) return () => true;
  const stampOf = (file: string): string => `${entryAt(file)?.atimeMs} ${entryAt(file)?.ctimeMs}`;
  for (const file of files) setBack(file);
  const stamps = files.map(stampOf);
  return () => files.some((file, index) => stampOf(file) !== stamps[index]);
}

/**
 * Gives those of the files that have been seen to be read since. Linux notes only a file's first read, unless
 * its access time is set back. That makes git read it again, so it is done only if the caller `maySetBack`.
 */
export function watchFirstReads(checkout: string, files: string[], maySetBack: boolean): () => string[] {
  const statsOf = (path: string): fs.Stats | undefined => entryAt(join(checkout, path));
  const paths = files.filter((path) => statsOf(path)?.isFile() && statsOf(path)?.size);
  if (maySetBack) for (const path of paths) setBack(join(checkout, path));
  const times = paths.map((path) => statsOf(path)?.atimeMs);
  return () => paths.filter((path, index) => statsOf(path)?.atimeMs !== times[index]);
}

const setBack = (file: string): void => fs.utimesSync(file, 0, fs.statSync(file).mtimeMs / 1000);

/** Tries the quietest way to read a file. It leaves no trace under `noatime`, nor where the disk clones. */
function showsReads(stem: string): boolean {
  const [probe, copy] = [`${stem}${draftSuffix}`, `${stem}-copy${draftSuffix}`];
  try {
    fs.writeFileSync(probe, Buffer.alloc(8192, 1));
    fs.utimesSync(probe, 0, new Date());
    fs.copyFileSync(probe, copy, fs.constants.COPYFILE_FICLONE);
    // Node never clones on macOS, where other programs do.
    return process.platform === 'linux' && fs.statSync(probe).atimeMs > 0;
  } finally {
    for (const file of [probe, copy]) fs.rmSync(file, { force: true });
  }
}
