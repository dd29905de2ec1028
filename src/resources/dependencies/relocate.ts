import fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isWithin } from '../../system/files.js';
import { packageFolderOf } from './ecosystems/index.js';

interface CheckoutScan {
  /** What the files take on disk, leaving out those that share their bytes with a store. */
  bytes: number;
  files: string[];
  /** The text files and links that spell out the folder's own path. */
  filesWithAbsolutePath: string[];
  /** A path that would break if the folder moved, in a way that we cannot mend. */
  unrelocatablePath?: string;
}

/** Looks through an installed checkout. `since` is when the install began: a linked file from before is the store's. */
export function scanCheckout(root: string, since: number): CheckoutScan {
  const found: CheckoutScan = { bytes: 0, files: [], filesWithAbsolutePath: [] };
  // A tool may also have written the path as a URL, or escaped, and only the spare's own name is sure to show then.
  const name = dirname(root).split('/').at(-1) ?? root;
  const queue = [''];
  for (const folder of queue) {
    for (const entry of fs.readdirSync(join(root, folder))) {
      const [inner, path] = [join(folder, entry), join(root, folder, entry)];
      const stats = fs.lstatSync(path);
      if (stats.nlink === 1 || stats.isDirectory()) found.bytes += stats.blocks * 512;
      if (stats.isFile()) found.files.push(inner);
      if (stats.isDirectory()) queue.push(inner);
      else if (stats.isSymbolicLink()) {
        const target = fs.readlinkSync(path);
        // A link out of the packages leads to a store, which keeps a list of the projects that use it.
        if (packageFolderOf(folder) && !isWithin(root, resolve(dirname(path), target))) found.unrelocatablePath = inner;
        if (target.includes(root)) found.filesWithAbsolutePath.push(inner);
      } else if (stats.isFile() && (stats.nlink === 1 || stats.mtimeMs >= since)) {
        const bytes = fs.readFileSync(path);
        if (!bytes.includes(name)) continue;
        const isText = !bytes.includes(0) && Buffer.from(bytes.toString()).equals(bytes);
        if (isText && !bytes.toString().replaceAll(root, '').includes(name)) found.filesWithAbsolutePath.push(inner);
        else found.unrelocatablePath = inner;
      }
    }
  }
  return found;
}

/** Makes files under `folder` that name the path `from` name `to`. Both must need the same quoting. */
export function relocate(folder: string, paths: string[], from: string, to: string): void {
  for (const path of paths.map((inner) => join(folder, inner))) {
    const stats = fs.lstatSync(path);
    const isLink = stats.isSymbolicLink();
    const text = (isLink ? fs.readlinkSync(path) : fs.readFileSync(path, 'utf8')).replaceAll(from, () => to);
    // A new file, since the old one may be a hard link into the store.
    fs.unlinkSync(path);
    if (isLink) fs.symlinkSync(text, path);
    else fs.writeFileSync(path, text, { mode: stats.mode });
  }
}
