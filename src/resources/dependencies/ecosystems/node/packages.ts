// Tells what an install put in `node_modules` from what a person did there.

import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { bornAt, isFromRuns, runAt } from '../../../../steps/runs.js';
import { attempt } from '../../../../system/attempt.js';
import { entryAt } from '../../../../system/files.js';
import { memoized } from '../../../../system/memoized.js';
import { pathIn, type TreeEntry } from '../../../../system/tree.js';
import type { TaskRecord } from '../../../../task/record.js';
import type { Proof } from '../../ecosystem.js';
import { laterInstalls } from './later-installs.js';

/** The innermost package that a path is in, as a folder. */
const packageOf = (path: string): string | undefined =>
  /^((?:.*\/)?node_modules\/(?:@[^/]+\/)?[^/.@][^/]*)\//.exec(path)?.[1];

const bookkeeping =
  /node_modules\/\.(modules\.yaml|package-lock\.json|yarn-[\w.]+|pnpm-[^/]+(\/.*)?|pnpm\/lock\.yaml|isolate-\w+)$|\/\.ready$/;

/** By these words a `setup` step shows that it may write among the packages. */
const writesPackages = ['node_modules', 'patch-package', 'install', 'ci', 'rebuild'];

export function packageProof(task: TaskRecord, files: TreeEntry[], words: Set<string>): Proof {
  const { runs = [], worktree } = task;
  const installs = runs.filter(({ kind }) => kind === 'install');
  const about = memoized((folder) => {
    const entry = entryAt(join(worktree.path, folder));
    const born = entry ? bornAt(entry) : 0;
    const names = [...writesPackages, basename(folder), basename(dirname(folder)).replace(/^@|^node_modules$/, '')];
    const isNamed = names.some((name) => name && words.has(name));
    return { born, runs: isNamed || runAt(runs, born)?.kind === 'setup' ? runs : installs };
  });
  const isUnrecorded = (folder: string): boolean => !runAt(runs, about(folder).born);
  const later = laterInstalls(worktree.path, () =>
    files.flatMap((file) => {
      const folder = file.stats.isFile() && packageOf(file.path);
      return folder ? { ...file, folder, born: about(folder).born } : [];
    }),
  );

  /** By its times, a copy of an edited package passes for an install. Only another copy of the bytes proves them. */
  function differsFromMain(folder: string, path: string): boolean {
    if (!isUnrecorded(folder)) return false;
    const [theirs, ours] = [task.repo.path, worktree.path].map((root) => attempt(() => readFileSync(join(root, path))));
    return !ours || !theirs?.equals(ours);
  }

  return (file) => {
    const { path, stats } = file;
    // A link holds nothing, and most are an install's.
    if (stats.isSymbolicLink() || bookkeeping.test(path)) return true;
    const folder = packageOf(path);
    const { born, runs: own } = about(folder ?? dirname(path));
    if (isFromRuns(own, stats, Math.max(born, Date.parse(task.createdAt)))) return true;
    if (basename(dirname(path)) === '.bin') return readFileSync(pathIn(worktree.path, file)).includes('basedir=');
    if (folder === undefined || differsFromMain(folder, path)) return false;
    // Another checkout's link to a store's file moves its ctime, and so does each install's `chmod` of a command.
    const inPackage = { ...file, folder, born };
    const hasMovedCtime = stats.nlink > 1 || ((stats.mode & 0o100) !== 0 && later.follows(inPackage));
    if (hasMovedCtime && (stats.mtimeMs <= born || runAt(own, stats.mtimeMs))) return true;
    return isUnrecorded(folder) && later.wrote(inPackage);
  };
}
