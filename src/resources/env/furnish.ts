import { join } from 'node:path';
import type { Job } from '../../state/job.js';
import { entryAt, isWithin, realPath } from '../../system/files.js';
import { fields, git } from '../../system/git.js';
import { hideFromGit } from '../worktree/excludes.js';
import { blockTrackedConnections, type EnvFiles, isEnvFile, isLocalEnvFile, targetOf, writeEnvFiles } from './files.js';
import { copyIncluded, ignoredEntries } from './include.js';

/** The ignored files of the main checkout that the task should have. */
export interface Included {
  source: string | undefined;
  paths: string[];
}

/** Gives the task its included files and env files, and finds any env file that a hook or a step has made. */
export async function furnishFiles(job: Job, { source, paths: included }: Included): Promise<EnvFiles> {
  const { task } = job;
  const { path: checkout } = task.worktree;
  const [trackedPaths, ignored] = await Promise.all([git(checkout, ['ls-files', '-z']), ignoredEntries(checkout)]);
  const tracked = new Set(fields(trackedPaths));
  const isUntracked = (path: string): boolean => !tracked.has(path);
  const copies = included.filter(isUntracked).filter((path) => isWithin(checkout, realPath(join(checkout, path))));
  const declared = task.profile.envFiles.map(({ path }) => targetOf(task, path)).filter(isUntracked);
  const fresh = [...copies, ...declared].filter((path) => !ignored.includes(path));
  await hideFromGit(job, fresh);

  if (source) for (const path of copies.filter((path) => !isEnvFile(path))) copyIncluded(source, checkout, path);
  const present = [...ignored.filter(isLocalEnvFile), ...Object.keys(task.envFiles)].filter(
    (path) => entryAt(join(checkout, path))?.isFile() === true && isUntracked(path),
  );
  const files = { source, paths: [...copies.filter(isEnvFile), ...present], tracked };
  blockTrackedConnections(job, tracked);
  writeEnvFiles(job, files);
  return files;
}
