import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { tolerating } from '../../errors.js';
import { entryAt, realPath } from '../../system/files.js';
import { copyFile, foldersOf } from '../../system/tree.js';
import type { Change, StoredEntry } from './store.js';

/**
 * The files of a checkout that an entry would replace or remove. Undefined where the step might do something else there
 * than it did: a file is in the way, is tracked, or lies behind a link.
 */
export function replacedBy(entry: StoredEntry, checkout: string, tracked: Set<string>): string[] | undefined {
  const { changes, madeIn } = entry;
  const namesCheckout = changes.some((change) => change.kind === 'file' && change.namesCheckout);
  const specialsOf = (path: string): string => path.replace(/[\w./-]/g, '');
  // A file may spell a path in a way that only some paths allow.
  if (namesCheckout && specialsOf(madeIn) !== specialsOf(checkout)) return undefined;

  const folders = [...foldersOf(changes.map(({ path }) => path))];
  const top = realPath(checkout);
  const isPlain = (folder: string): boolean =>
    entryAt(join(checkout, folder))?.isDirectory() !== false && realPath(join(checkout, folder)) === join(top, folder);
  if (!folders.every(isPlain)) return undefined;

  const present = changes.filter(({ kind, path }) => {
    const stats = entryAt(join(checkout, path));
    return stats && !(stats.isDirectory() && (kind === 'folder' || kind === 'removed'));
  });
  const isInTheWay = ({ path, isNew }: Change): boolean =>
    isNew || isTracked(tracked, path) || entryAt(join(checkout, path))?.isDirectory() === true;
  return present.some(isInTheWay) ? undefined : present.map(({ path }) => path);
}

/** All that is in a submodule counts. */
export const isTracked = (tracked: Set<string>, path: string): boolean =>
  path !== '.' && (tracked.has(path) || isTracked(tracked, dirname(path)));

/** Does in a checkout what the step did, with files of its own. False if the entry was evicted meanwhile. */
export function restoreEntry({ changes, folder, madeIn }: StoredEntry, checkout: string): boolean {
  const moved = (text: string): string => text.replaceAll(madeIn, () => checkout);
  for (const parent of foldersOf(changes.flatMap(({ kind, path }) => (kind === 'removed' ? [] : path))))
    fs.mkdirSync(join(checkout, parent), { recursive: true });

  function apply(change: Change, index: number): true {
    const [source, target] = [join(folder, String(index)), join(checkout, change.path)];
    const old = change.isNew ? undefined : entryAt(target);
    if (old?.isDirectory()) {
      if (change.kind === 'removed') tolerating(['ENOTEMPTY'], () => fs.rmdirSync(target));
      return true;
    }
    // The old file may be a hard link into a store.
    if (old) fs.unlinkSync(target);
    if (change.kind === 'folder') fs.mkdirSync(target, { recursive: true });
    if (change.kind === 'link') fs.symlinkSync(moved(change.target), target);
    if (change.kind !== 'file') return true;
    const stats = fs.statSync(source);
    if (change.namesCheckout) {
      fs.writeFileSync(target, moved(fs.readFileSync(source, 'utf8')), { flag: 'wx' });
      fs.chmodSync(target, stats.mode);
    } else copyFile(source, target, stats);
    return true;
  }
  return tolerating(['ENOENT'], () => changes.every(apply)) ?? false;
}
