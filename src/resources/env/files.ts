import { basename, join, normalize, relative } from 'node:path';
import { parse } from 'dotenv';
import { IsolateError } from '../../errors.js';
import { expandAll } from '../../profile/references.js';
import type { Job } from '../../state/job.js';
import type { TaskRecord } from '../../state/record.js';
import { saveTask } from '../../state/tasks.js';
import type { Variables } from '../../system/environment.js';
import { entryAt, isWithin, readText, realPath } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import { writeWhole } from '../../system/write.js';
import { blockedNotice, isStandIn, standInFor, standInsFor } from './connections.js';
import { replaceValues, withBlock, withoutBlock } from './rewrite.js';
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
}

const plainText = (path: string): string | undefined => readText(path)?.replace(/\r\n?/g, '\n');

/** Brings env files in line with the task. A copy is changed in memory, so it never names another database. */
export function writeEnvFiles(job: Job, { source, paths, tracked }: EnvFiles, viewpoint?: Viewpoint): void {
  const { task, progress } = job;
  const own = taskVariables({ ...task, blocked: {} }, viewpoint);
  const isShared = (key: string): boolean => task.profile.shared.includes(key);
  const declared = new Map(task.profile.envFiles.map(({ path, env }) => [targetOf(task, path), env]));
  const drafts = new Map<string, string>();

  for (const path of new Set([...declared.keys(), ...paths.flatMap((path) => innerTarget(task, path) ?? [])])) {
    if (tracked.has(path)) {
      progress.notice(`${path} is tracked, so it was not changed. Name an ignored file under \`envFiles\`.`);
      continue;
    }
    const current = plainText(join(task.worktree.path, path));
    const original = source && paths.includes(path) ? withoutBlock(plainText(join(source, path)) ?? '') : '';
    const extra = expandAll(declared.get(path) ?? {}, valuesOf(task, viewpoint));
    // Once a file is the task's, a URL that someone puts in it is their choice.
    const isNew = current === undefined || !(path in task.envFiles);
    const blocked: string[] = [];
    let text = replaceValues(current ?? original, (key, value) => {
      const set = extra[key] ?? own[key];
      if (set !== undefined) return set;
      if (isShared(key)) return isStandIn(value) ? parse(original)[key] : undefined;
      const standIn = isNew ? standInFor(key, value) : undefined;
      if (standIn !== undefined || isStandIn(value)) blocked.push(key);
      return standIn;
    });
    if (declared.has(path)) text = withBlock(text, { ...profileVariables(task, viewpoint), ...extra });
    if (blocked.length > 0) progress.notice(blockedNotice(blocked, path));

    const isOurs = current === undefined || task.envFiles[path] === hash(current);
    if (text !== current || !(path in task.envFiles)) drafts.set(path, text);
    task.envFiles[path] = isOurs ? hash(text) : (task.envFiles[path] ?? null);
  }

  for (const [path, text] of drafts) writeWhole(join(task.worktree.path, path), text, { file: 0o600 });
  if (drafts.size > 0) saveTask(task);
}

/** Tracked files are never changed, so their connections are overridden in the environment of commands. */
export function blockTrackedConnections({ task, progress }: Job, tracked: Set<string>): void {
  const own = taskVariables({ ...task, blocked: {} });
  const blocked: Variables = {};
  for (const path of [...tracked].filter(isLocalEnvFile)) {
    const file = join(task.worktree.path, path);
    const standIns = standInsFor(parse(plainText(file) ?? ''), (key) => task.profile.shared.includes(key));
    const keys = Object.keys(standIns);
    if (keys.length === 0) continue;
    for (const [key, standIn] of Object.entries(standIns)) if (!(key in own)) blocked[key] = standIn;
    progress.notice(
      `${path} is tracked and holds ${keys.join(', ')}. Commands run through isolate get the task's value; others may reach the database that it names.`,
    );
  }
  task.blocked = blocked;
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

/** Where writing to `path` lands once links are followed, if that is in the task. */
function innerTarget({ worktree }: TaskRecord, path: string): string | undefined {
  const target = realPath(join(worktree.path, normalize(path)));
  return isWithin(worktree.path, target) ? relative(worktree.path, target) : undefined;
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
