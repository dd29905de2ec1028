import { dirname, join } from 'node:path';
import { entryAt, pathsIn, readLine } from '../../system/files.js';
import { memoized } from '../../system/memoized.js';
import { draftSuffix } from '../../system/write.js';
import type { Ecosystem } from './ecosystem.js';
import { ecosystems, packageFolderOf, pathPattern } from './ecosystems/index.js';

const [packages, caches] = [pathPattern('packages'), pathPattern('caches')];

export const isInPackages = (path: string): boolean => packages.test(path);

/** Half a file of ours, or the one that the Finder leaves in each folder that it shows. */
export const isLitter = (path: string): boolean => path.endsWith(draftSuffix) || /(^|\/)\.DS_Store$/.test(path);

export const isCache = (path: string): boolean => isLitter(path) || caches.test(path);

/** Whether an ignored path is where an install or a build puts what it makes again. */
export const isDisposable = (path: string): boolean => isInPackages(path) || isCache(path);

/** How a tool says that a folder is its cache: https://bford.info/cachedir/ */
const cacheSignature = 'Signature: 8a477f597d28d172789f06886806bc55';

export type Area = { kind: 'cache' | 'environment'; folder: string; ecosystem?: Ecosystem };

/** Gives the cache or the virtual environment that a path is part of. */
export function areaFinder(checkout: string): (path: string) => Area | undefined {
  const areaOf = memoized((folder): Area | undefined => {
    if (folder === '.') return undefined;
    const [outer, tag] = [areaOf(dirname(folder)), join(checkout, folder, 'CACHEDIR.TAG')];
    if (outer || !entryAt(join(checkout, folder))?.isDirectory()) return outer;
    const ecosystem = ecosystems.find(
      ({ environment }) => environment && entryAt(join(checkout, folder, environment.marker)),
    );
    if (ecosystem) return { kind: 'environment', folder, ecosystem };
    return entryAt(tag)?.isFile() && readLine(tag)?.startsWith(cacheSignature) ? { kind: 'cache', folder } : undefined;
  });
  return (path) => {
    if (isCache(path)) return { kind: 'cache', folder: dirname(path) };
    const area = areaOf(dirname(path));
    return area?.ecosystem?.environment?.parts.test(path.slice(area.folder.length + 1)) === false ? undefined : area;
  };
}

function holdsOnlyLinks(path: string): boolean {
  const entry = entryAt(path);
  return entry?.isDirectory() ? pathsIn(path).every(holdsOnlyLinks) : entry?.isSymbolicLink() === true;
}

/** Gives the folder of packages that an untracked path is in, if an install made that. Each is looked at once. */
export function installFinder(checkout: string): (path: string) => string | undefined {
  const isInstalled = memoized((path) => {
    const [{ manifest = '', marks = [] } = {}, folder] = [packageFolderOf(path), join(checkout, path)];
    if (dirname(path) === '.') return true;
    // Tests keep hand-written packages in folders of this name, beside a manifest too.
    if (!entryAt(join(folder, '..', manifest))) return false;
    return marks.some((mark) => entryAt(join(folder, mark))) || holdsOnlyLinks(folder);
  });
  return (path) => {
    const folder = packageFolderOf(path)?.path;
    return folder && isInstalled(folder) ? folder : undefined;
  };
}
