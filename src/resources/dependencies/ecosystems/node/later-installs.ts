// Nobody noted when the user ran `pnpm add`, or when an earlier version of isolate installed. The files show it: an
// installer writes them in a burst, lists their package, and then writes its own record. An edit comes after a pause.
import { readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { bornAt } from '../../../../steps/runs.js';
import { entryAt } from '../../../../system/files.js';
import { memoized } from '../../../../system/memoized.js';
import type { TreeEntry } from '../../../../system/tree.js';
import { installRecords, lockfileNames } from './managers.js';

const recordNames = [...installRecords, '.pnpm/lock.yaml'];
const records = [...recordNames.map((name) => `node_modules/${name}`), '.yarn/install-state.gz'];

/** Less than an installer takes to end and another program to start. */
const pauseMs = 30;
/** A busy machine or a download holds an installer up. It shows that it was still at work by this many files more. */
const [manyFiles, longestHoldUpMs] = [20, 5000];
const longestInstallMs = 15 * 60_000;

/** An installer makes a package's commands executable some time after it has written them. */
const writtenAt = ({ stats }: TreeEntry): number =>
  stats.mode & 0o100 ? Math.max(stats.mtimeMs, bornAt(stats)) : stats.ctimeMs;

/** A file of a package, with the package's folder and when that was made. */
interface PackageFile extends TreeEntry {
  folder: string;
  born: number;
}

/** Gives the test for a file that was written in one go with its package's first, or with many others. */
function burstFinder(files: PackageFile[]): (path: string) => boolean {
  const written = files.map((file) => ({ ...file, at: writtenAt(file) })).sort((a, b) => a.at - b.at);
  const positions = new Map<string, { index: number; burst: { count: number } }>();
  const firstBursts = new Map<string, object>();
  const lastWrites = new Map<string, number>();
  let burst = { count: 0 };
  for (const [index, { path, folder, born, at }] of written.entries()) {
    // No installer comes back to a package after so long, but a `sed` over its files does.
    if (at - (lastWrites.get(folder) ?? at) > longestHoldUpMs) continue;
    lastWrites.set(folder, Math.max(at, born));
    if (at - (written[index - 1]?.at ?? 0) > pauseMs) burst = { count: 0 };
    burst.count++;
    positions.set(path, { index, burst });
    if (!firstBursts.has(folder)) firstBursts.set(folder, burst);
  }
  return (path) => {
    const position = positions.get(path);
    const file = position && written[position.index];
    if (!file) return false;
    if (position.burst === firstBursts.get(file.folder) || position.burst.count >= manyFiles) return true;
    // The packages of the next install are made after this file, so they do not count.
    const next = written.slice(position.index + 1, position.index + 10 * manyFiles);
    return next.filter(({ at, born }) => at < file.at + longestHoldUpMs && born < file.at).length >= manyFiles;
  };
}

interface Install {
  project: string;
  texts: string[];
  names: Set<string>;
  endedAt: number;
}

interface LaterInstalls {
  /** Whether an install that lists the file's package has run since the file last changed. */
  follows(file: PackageFile): boolean;
  wrote(file: PackageFile): boolean;
}

export function laterInstalls(checkout: string, files: () => PackageFile[]): LaterInstalls {
  const isInBurst = memoized(() => burstFinder(files()));
  /** What the installs in a project's folder, and in those above it, have left on record. */
  const installsAround = memoized((project): Install[] => {
    const present = (paths: string[]): string[] =>
      paths.map((path) => join(checkout, project, path)).filter((path) => entryAt(path)?.isFile());
    const texts = present([...records, ...lockfileNames]).map((path) => readFileSync(path, 'utf8'));
    const endedAt = Math.max(0, ...present(records).map((path) => entryAt(path)?.mtimeMs ?? 0));
    const names = new Set(texts.flatMap((text) => text.match(/(@[\w.-]+\/)?[\w.-]+/g) ?? []));
    return [{ project, texts, endedAt, names }, ...(project === '.' ? [] : installsAround(dirname(project)))];
  });

  /** An install fills its own project and the workspaces that it names. Any other `node_modules` may be a test's fixture. */
  const installsOf = memoized((folder): Install[] =>
    installsAround(folder).filter(({ project, texts }) => {
      const workspace = relative(project, folder);
      const mentions = [`"${workspace}"`, `"${workspace}/node_modules`, ` ${workspace}:`, `workspace:${workspace}"`];
      return workspace === '' || texts.some((text) => mentions.some((mention) => text.includes(mention)));
    }),
  );

  const hasManifest = memoized((folder) => entryAt(join(checkout, folder, 'package.json')) !== undefined);

  function follows({ folder, stats }: PackageFile): boolean {
    if (!hasManifest(folder)) return false;
    const installs = installsOf(dirname(folder.slice(0, folder.indexOf('node_modules/') + 1)));
    const names = [...folder.matchAll(/node_modules\/((?:@[^/]+\/)?[^/.][^/]*)/g)].map(([, name = '']) => name);
    if (!installs.some((install) => names.some((name) => install.names.has(name)))) return false;
    // Bun keeps no record.
    const endedAt = Math.max(...installs.map((install) => install.endedAt)) || Number.POSITIVE_INFINITY;
    return stats.ctimeMs <= endedAt;
  }

  return {
    follows,
    wrote: (file) => follows(file) && writtenAt(file) < file.born + longestInstallMs && isInBurst('')(file.path),
  };
}
