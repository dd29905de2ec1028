import { dirname, join } from 'node:path';
import { type Area, areaFinder, isInPackages } from '../../resources/dependencies/disposable.js';
import { ecosystems } from '../../resources/dependencies/ecosystems/index.js';
import { memoized } from '../../system/memoized.js';
import { holdsData, type TreeEntry, walk } from '../../system/tree.js';
import type { TaskContext } from '../../task/tasks.js';
import { hasUnmerged, hasUnpushed } from '../git/history/head.js';
import { madeByUp } from './made-by-up.js';
import { stepTexts, wordsOf } from './step-words.js';
import { blobOf, type Index, unlikeCheckout } from './tracked.js';

export interface Unproved {
  files: TreeEntry[];
  /** Those in a dependency folder, which must wait for the install when they come back. */
  dependencies: TreeEntry[];
}

/**
 * The rule of teardown. Looks at every file of the task's folder, and gives each that is neither saved already,
 * nor in a known cache, nor proved to be what git, an install or a step made.
 */
export async function unprovedFiles(
  context: Pick<TaskContext, 'repo' | 'task'>,
  indexes: Index[],
  isSaved: (file: TreeEntry) => boolean,
  skip: (entry: TreeEntry) => boolean = () => false,
): Promise<Unproved> {
  const { task } = context;
  const checkout = task.worktree.path;
  const made = await madeByUp(context);
  const links = new Set(['.git', ...indexes.map(({ prefix }) => `${prefix}.git`)]);
  const entries = [...walk(checkout, '', (path, entry) => links.has(path) || skip(entry))];
  const all = entries.filter(holdsData);
  const areaOf = areaFinder(checkout);
  const isInClone = await cloneFinder(checkout, entries, (path) => areaOf(path)?.kind === 'cache');
  const words = wordsOf(checkout, stepTexts(task.profile, 'run'));
  const filesOf = (packages?: RegExp): TreeEntry[] => all.filter(({ path }) => packages?.test(path));
  const proofs = await Promise.all(
    ecosystems.map(({ proof, paths }) => proof?.(task, filesOf(paths?.packages), words)),
  );

  function isMade(file: TreeEntry, area: Area | undefined): boolean {
    if (area?.kind === 'cache') return true;
    // Only by its own name: a folder that stands for many edits would take in every package under it.
    if ((area || isInPackages(file.path)) && task.edited?.includes(file.path)) return false;
    const owner = area?.ecosystem ?? ecosystems.find(({ paths }) => paths?.packages?.test(file.path));
    const isProved = owner ? proofs[ecosystems.indexOf(owner)]?.(file, area?.folder ?? '') : made.isOurs(file.path);
    return isProved || (!area && made.isOutput(file.path, file.stats));
  }

  const unproved: Unproved = { files: [], dependencies: [] };
  const tracked = new Map(indexes.map((index): [typeof index, TreeEntry[]] => [index, []]));
  for (const file of all.filter((entry) => !isSaved(entry))) {
    const { path } = file;
    const index = indexes.find((candidate) => blobOf(candidate, path));
    const area = index ? undefined : areaOf(path);
    if (index) tracked.get(index)?.push(file);
    else if (isInClone(dirname(path)) || !isMade(file, area))
      (area?.kind === 'environment' || isInPackages(path) ? unproved.dependencies : unproved.files).push(file);
  }
  // The attributes of an untrusted checkout must not choose which of the user's filters runs.
  for (const [index, files] of tracked)
    unproved.files = unproved.files.concat(await unlikeCheckout(checkout, index, files, !task.worktree.untrusted));
  return unproved;
}

const hasOwnCommits = async (gitDir: string): Promise<boolean> => (await hasUnpushed(gitDir)) || hasUnmerged(gitDir);

/** A repository is of use only when whole. One in a cache is a tool's, unless it has commits of its own. */
async function cloneFinder(
  checkout: string,
  entries: TreeEntry[],
  isInCache: (path: string) => boolean,
): Promise<(folder: string) => boolean> {
  const clones = new Set<string>();
  for (const { path } of entries.filter((entry) => entry.path.endsWith('/.git/HEAD'))) {
    const folder = dirname(dirname(path));
    if (isInCache(path) ? await hasOwnCommits(join(checkout, folder, '.git')).catch(() => true) : isInPackages(folder))
      clones.add(folder);
  }
  const isInClone = memoized((folder): boolean => folder !== '.' && (clones.has(folder) || isInClone(dirname(folder))));
  return isInClone;
}
