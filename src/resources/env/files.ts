import { readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, normalize, relative } from 'node:path';
import { IsolateError } from '../../errors.js';
import { limits } from '../../limits.js';
import { expandAll } from '../../profile/references.js';
import type { Job } from '../../state/job.js';
import type { TaskRecord } from '../../state/record.js';
import { saveTask } from '../../state/tasks.js';
import { entryAt, ifPresent, isWithin, readText, realPath, withUnixLines } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import { writeWhole } from '../../system/write.js';
import { blockedNotice, holdsConnectionUrl, isStandIn, standInFor, withStandInUrls } from './connections.js';
import { asComment, withTypedKept } from './own-lines.js';
import {
  type Assignment,
  assignmentsIn,
  replaceAssignments,
  replaceOtherLines,
  withBlock,
  withoutBlock,
} from './rewrite.js';
import { envLine } from './spelling.js';
import { type Viewpoint, valuesOf } from './values.js';
import { profileVariables, taskVariables } from './variables.js';

/** The env files that development and tests read. They are copied when nothing says what to include. */
export const isLocalEnvFile = (path: string): boolean =>
  /^\.env(\.local|\.(development|test).*)?$/.test(basename(path));

export const isEnvFile = (path: string): boolean => /^\.env(rc)?(\.|$)|\.env$|^\.dev\.vars$/.test(basename(path));

export interface EnvFiles {
  /** The checkout that copies come from. */
  source: string | undefined;
  /** The untracked env files that the task has or is to have. */
  paths: string[];
  tracked: Set<string>;
  /** Every value in the env files that a copy could come from. */
  copied: Set<string>;
}

/** Follows links. A folder of that name, such as a Python environment, or a pipe is not a file to read. */
export const isFile = (path: string): boolean => ifPresent(() => statSync(path))?.isFile() === true;

export const envText = (path: string): string | undefined => (isFile(path) ? readText(path) : undefined);

/** For files that are only searched, and so need not be text: an encrypted `.env.gpg` must not stop a task. */
export function smallText(file: string): string {
  return isFile(file) && statSync(file).size <= limits.fileBytes
    ? withUnixLines(new TextDecoder().decode(readFileSync(file)))
    : '';
}

/** Brings env files in line with the task. A copy is changed in memory, so it never names another database. */
export function writeEnvFiles(job: Job, files: EnvFiles, view?: Viewpoint): void {
  const { task, progress } = job;
  // The files are for the programs of the task, which run in its container if it has one.
  const viewpoint = { ...view, inside: true };
  const declared = new Map(task.profile.envFiles.map(({ path, env }) => [targetOf(task, path), env]));
  const others = files.paths.flatMap((path) => innerTarget(task, path) ?? []);
  const drafts = new Map<string, string>();
  const blockKeys = new Set(task.blockKeys);

  for (const path of new Set([...declared.keys(), ...others])) {
    const templates = declared.get(path);
    if (files.tracked.has(path)) {
      if (templates)
        progress.notice(`${path} is tracked, so it was not changed. Name an ignored file under \`envFiles\`.`);
      continue;
    }
    const file = join(task.worktree.path, path);
    const current = envText(file);
    const extra = expandAll(templates ?? {}, valuesOf(task, viewpoint));
    const own = new Map(Object.entries({ ...taskVariables({ ...task, blocked: {} }, viewpoint), ...extra }));
    const isLink = entryAt(file)?.isSymbolicLink() === true;
    if (isLink) progress.notice(`${path} was a link to no file of the task, and is now a file of its own.`);
    const isOurs = current === undefined || isLink || task.envFiles[path] === hash(current);

    const rewritten = isolated(job, files, path, own);
    const lines = isOurs ? rewritten : withTypedKept(task, rewritten);
    const block = templates && { ...profileVariables(task, viewpoint), ...extra };
    const text = block ? withBlock(lines, block) : withoutBlock(lines);
    for (const key of Object.keys(block ?? {})) blockKeys.add(key);
    if (text !== current || isLink || !(path in task.envFiles)) drafts.set(file, text);
    task.envFiles[path] = isOurs ? hash(text) : (task.envFiles[path] ?? null);
  }

  task.blockKeys = [...blockKeys];
  for (const [file, text] of drafts) writeWhole(file, text, { file: 0o600 });
  if (drafts.size > 0) saveTask(task);
}

/** The text of one file with the task's values in it, and with no way into a database outside the task. */
function isolated({ task, progress }: Job, files: EnvFiles, path: string, own: Map<string, string>): string {
  const source = files.paths.includes(path) ? files.source : undefined;
  const original = withoutBlock((source && envText(join(source, path))) ?? '');
  const blocked = new Set<string>();
  let strays = 0;

  function replacement({ key, value, text }: Assignment): string | undefined {
    const set = own.get(key);
    if (set !== undefined) return set === value ? undefined : envLine(key, set);
    if (task.profile.shared.includes(key)) {
      return isStandIn(value) ? assignmentsIn(original).findLast((found) => found.key === key)?.text : undefined;
    }
    const standIn = standInFor(key, value);
    const isCopied = files.copied.has(value);
    // Once a file is the task's, a URL of someone's own in it is their choice.
    if (standIn === undefined || (path in task.envFiles && !isCopied && !isStandIn(value))) return undefined;
    blocked.add(key);
    if (isStandIn(value)) return undefined;
    // A value that exists nowhere else must not be lost.
    return envLine(key, standIn) + (isCopied ? '' : asComment(text));
  }

  // The main checkout keeps what a new copy loses here, so this may go further than in a file that is the task's.
  function firstCopy(): string {
    const isProvided = (key: string): boolean => own.has(key) || task.profile.shared.includes(key);
    const inValues = replaceAssignments(original, ({ key, value, text }) => {
      if (isProvided(key) || standInFor(key, value) || !holdsConnectionUrl(value)) return undefined;
      blocked.add(key);
      return withStandInUrls(text);
    });
    return replaceOtherLines(inValues, (line) => {
      if (!holdsConnectionUrl(line)) return line;
      strays++;
      return withStandInUrls(line);
    });
  }

  const text = replaceAssignments(envText(join(task.worktree.path, path)) ?? firstCopy(), replacement);
  if (strays > 0) {
    progress.notice(
      `${path} has a database URL on a line that is not KEY=value, so the task's copy has one that cannot connect. Write that line as KEY=value.`,
    );
  }
  if (blocked.size > 0) progress.notice(blockedNotice([...blocked], path));
  return text;
}

/** Whether the file is just as we wrote it, so that nothing is lost with it. */
export function isUntouchedEnvFile(task: TaskRecord, path: string): boolean {
  const file = join(task.worktree.path, path);
  const stats = path in task.envFiles ? entryAt(file) : undefined;
  try {
    return stats?.isFile() === true && task.envFiles[path] === hash(readText(file) ?? '');
  } catch {
    return false;
  }
}

/** Where in the task writing to `path` lands. A link is followed within the task, and one that leaves it is replaced. */
export function innerTarget({ worktree }: TaskRecord, path: string): string | undefined {
  const file = join(worktree.path, normalize(path));
  const places = [realPath(file), join(realPath(dirname(file)), basename(file))];
  const target = places.find((place) => isWithin(worktree.path, place));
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
