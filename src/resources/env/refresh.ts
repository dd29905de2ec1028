// Keeps the copies that are no env files in step with their originals. Each is replaced whole, or not at all.
import { join } from 'node:path';
import { newRevision } from '../../steps/revisions.js';
import { entryAt, isFile, isWithin, realPath } from '../../system/files.js';
import type { Original } from '../../task/record.js';
import type { TaskContext } from '../../task/tasks.js';
import { copyWhole, haveSameBytes, isEnvFile } from './files.js';
import { dataFile, hasChanged, isAsCopied, originalPath, stampOf, versionOf } from './originals.js';

/** Every command reads the task's record, so it must stay small. */
const maxCopies = 1000;

/** Records the versions of `copies`, which maps a path in the task to a file outside it. */
export function recordCopies({ task, progress }: TaskContext, copies: Map<string, string>, areNew: boolean): void {
  task.originals ??= {};
  const { originals } = task;
  const depthOf = (path: string): number => path.split('/').length;
  let room = maxCopies - Object.keys(originals).length;
  const fresh = [...copies].filter(([path]) => !dataFile.test(path) && (areNew || !Object.hasOwn(originals, path)));
  for (const [path, from] of fresh.sort(([a], [b]) => depthOf(a) - depthOf(b))) {
    if (!Object.hasOwn(originals, path) && room-- <= 0) continue;
    const to = join(task.worktree.path, path);
    if (isEnvFile(path) || !isFile(from) || !entryAt(to)?.isFile()) continue;
    const version = versionOf(task, from, path);
    // With no record of what was copied, a difference may be an edit.
    const isSame = areNew || haveSameBytes(from, to);
    originals[path] = isSame ? withCopy(version, to) : version;
    if (!isSame) progress.notice(keptNotice(path, "is not as the main checkout's"));
  }
}

/** Replaces each copy whose original has changed, unless the task has edited it. Gives those that it replaced. */
export function refreshCopies({ task, progress }: TaskContext, tracked: Set<string>): string[] {
  const originals = task.originals ?? {};
  const replaced: string[] = [];
  for (const [path, known] of Object.entries(originals).filter(([path]) => !isEnvFile(path))) {
    const [from, to] = [originalPath(task, known), join(task.worktree.path, path)];
    if (tracked.has(path) || !entryAt(to)?.isFile()) {
      delete originals[path];
    } else if (!isFile(from)) {
      delete originals[path];
      progress.notice(`${path} is no longer in the main checkout. The task keeps its copy.`);
    } else if (stampOf(from) !== known.stamp && isWithin(task.worktree.path, realPath(to))) {
      const [isNew, isUntouched] = [hasChanged(task, path, known), isAsCopied(task, path)];
      const version = versionOf(task, from, path);
      if (haveSameBytes(from, to)) {
        originals[path] = withCopy(version, to);
      } else if (isNew && isUntouched) {
        newRevision(task, 'files');
        copyWhole(from, to);
        originals[path] = withCopy(version, to);
        replaced.push(path);
        progress.notice(`${path} was updated from the main checkout.`);
      } else {
        originals[path] = { ...version, copy: known.copy };
        if (isNew) progress.notice(keptNotice(path, 'has changed in both the task and the main checkout'));
      }
    }
  }
  return replaced;
}

function withCopy(version: Original, copy: string): Original {
  return { ...version, copy: { stamp: stampOf(copy) ?? '', contents: version.contents } };
}

export const keptNotice = (path: string, how: string): string =>
  `${path} ${how}. The task keeps its own. To take the main checkout's, delete it and run \`isolate up\`.`;
