import { constants, copyFileSync, mkdirSync, readFileSync, renameSync, statSync } from 'node:fs';
import { basename, dirname, join, normalize, relative } from 'node:path';
import { IsolateError } from '../../errors.js';
import { limits } from '../../limits.js';
import { attempt } from '../../system/attempt.js';
import { entryAt, ifPresent, isFile, isWithin, readText, realPath, withUnixLines } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import { draftSuffix } from '../../system/write.js';
import type { TaskRecord } from '../../task/record.js';
import { isMiseFile } from './tool-files.js';

/** The env files that development and tests read. They are copied when nothing says what to include. */
export const isLocalEnvFile = (path: string): boolean =>
  /^\.env(\.local|\.(development|test).*)?$|^\.dev\.vars(\.(?!prod|example|sample|template).+)?$/.test(basename(path));

export const isEnvFile = (path: string): boolean =>
  /^\.env(rc)?(\.|$)|\.env$|^\.dev\.vars(\.|$)/.test(basename(path)) || isMiseFile(path);

export interface EnvFiles {
  /** The checkout that copies come from. */
  source: string | undefined;
  /** The untracked env files that the task has or is to have. */
  paths: string[];
  /** The text of each included env file in `source`. */
  originals: Map<string, string>;
  /** The included ones that could not be read now. Their copies stay as they are. */
  unread: Set<string>;
  tracked: Set<string>;
  /** Every value in the env files that a copy could come from. */
  copied: Set<string>;
}

export const isPipe = (path: string): boolean => ifPresent(() => statSync(path))?.isFIFO() === true;

export const envText = (path: string): string | undefined => (isFile(path) ? readText(path) : undefined);

/** For files that are only searched, and so need not be text: an encrypted `.env.gpg` must not stop a task. */
export function smallText(file: string): string {
  return isFile(file) && statSync(file).size <= limits.fileBytes
    ? withUnixLines(new TextDecoder().decode(readFileSync(file)))
    : '';
}

/** Whether the file is just as we wrote it, so that nothing is lost with it. */
export function isUntouchedEnvFile(task: TaskRecord, path: string): boolean {
  const file = join(task.worktree.path, path);
  if (!(path in task.envFiles) || !entryAt(file)?.isFile()) return false;
  return attempt(() => task.envFiles[path] === hash(readText(file) ?? '')) ?? false;
}

/** Where in the task writing to `path` lands. A link is followed within the task, and one that leaves it is replaced. */
export function innerTarget({ worktree }: TaskRecord, path: string): string | undefined {
  const file = join(worktree.path, normalize(path));
  const candidates = [realPath(file), join(realPath(dirname(file)), basename(file))];
  const target = candidates.find((candidate) => isWithin(worktree.path, candidate));
  return target && relative(worktree.path, target);
}

export function targetOf(task: TaskRecord, path: string): string {
  const target = innerTarget(task, path);
  if (target !== undefined) return target;
  throw new IsolateError(
    'invalid_file',
    `${join(task.worktree.path, path)} leads out of the task through a link, so it was not written.`,
    'Remove the link, or name another file under `envFiles`.',
  );
}

/** Half a file under its real name would pass for a finished copy when `up` resumes. */
export function copyWhole(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(from, to + draftSuffix, constants.COPYFILE_FICLONE);
  renameSync(to + draftSuffix, to);
}

/** Large files are not read, and count as different. */
export function haveSameBytes(original: string, copy: string): boolean {
  const [from, to] = [statSync(original), statSync(copy)];
  return from.size === to.size && to.size <= 16_000_000 && readFileSync(original).equals(readFileSync(copy));
}
