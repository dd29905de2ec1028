// One env file of a task: what it would hold with the main checkout's values, and then with the task's.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { isShared } from '../../profile/shared.js';
import type { Variables } from '../../system/environment.js';
import { entryAt, ifPresent } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import type { EnvCopy } from '../../task/record.js';
import type { TaskContext } from '../../task/tasks.js';
import { blockedValue, hasBlockedHost, holdsConnectionUrl, isBlockedValue, withBlockedUrls } from './connections.js';
import { type EnvFiles, envText, smallText } from './files.js';
import { assignmentsByKey, guessBase, hashesOf, hashOfValue, mergeKeys, variablesIn } from './merge.js';
import { withTypedKept } from './own-lines.js';
import { keptNotice } from './refresh.js';
import { type Assignment, replaceAssignments, replaceOtherLines, withoutBlock } from './rewrite.js';

export interface Copy {
  path: string;
  /** What is on the disk. */
  current: string | undefined;
  /** Whether no person has edited it. */
  isOurs: boolean;
  isLink: boolean;
  /** Up to date with its original, and without the task's values where the original has others. */
  text: string;
  /** What to remember of the original. */
  record: EnvCopy;
  /** The keys whose value we put there, now or before. */
  ourKeys: string[];
  /** Whether a value is one that we wrote, or that exists in another file, so that nothing is lost with it. */
  isReplaceable(key: string, value: string): boolean;
}

type KeyTest = (key: string) => boolean;

export function readCopy(context: TaskContext, files: EnvFiles, path: string, isSet: KeyTest): Copy {
  const { task, progress } = context;
  const file = join(task.worktree.path, path);
  const current = envText(file);
  const isLink = entryAt(file)?.isSymbolicLink() === true;
  const isOurs = current === undefined || isLink || task.envFiles[path] === hash(current);
  const known = task.envCopies?.[path];
  const isGiven = ({ key, value }: Pick<Assignment, 'key' | 'value'>): boolean =>
    hasBlockedHost(value) || known?.given[key] === hashOfValue(value);
  const isReplaceable = (key: string, value: string): boolean =>
    value === '' || files.copied.has(value) || isGiven({ key, value }) || known?.base?.[key] === hashOfValue(value);

  // An original that is no longer there, or no longer included, has lost all its keys.
  const hasGone = files.source !== undefined && known?.base !== undefined && !files.unread.has(path);
  const raw = files.originals.get(path) ?? (hasGone ? '' : undefined);
  const original = raw === undefined ? undefined : withoutStrayUrls(context, path, withoutBlock(raw), isSet);
  const base = files.originals.has(path) ? hashesOf(variablesIn(original ?? '')) : hasGone ? undefined : known?.base;
  const wasLink = isLink || (current !== undefined && known?.wasLink) || undefined;
  const copy = { path, current, isOurs, isLink, isReplaceable, record: { base, given: {}, wasLink }, ourKeys: [] };
  if (current === undefined) return { ...copy, text: original ?? '' };
  const changed = known?.base && base ? changedKeys(known.base, base) : [];
  if (original !== undefined && isOurs && !wasLink) {
    noteUpdate(context, path, changed);
    return { ...copy, text: original };
  }

  const edited = isOurs ? current : withTypedKept(task, current);
  // What a step or another tool has put here was not copied from any version of the original.
  const isFirstSight = !(path in task.envFiles) || isLink;
  const isBase = isFirstSight || (!known && isOlderThanTask(context, join(files.source ?? '', path)));
  const before = isBase ? base : known ? (known.base ?? {}) : guessBase(edited, original ?? '');
  const isUnedited = (found: Assignment): boolean => isGiven(found) || (!known && isSet(found.key));
  // In TOML a key belongs to the table above it, so lines cannot be merged one by one.
  const isMergeable = original !== undefined && !path.endsWith('.toml');
  const merged = isMergeable ? mergeKeys(edited, original, before ?? {}, isUnedited) : undefined;
  if (merged && base) noteUpdate(context, path, merged.taken);
  if (!merged && changed.length > 0)
    progress.notice(keptNotice(path, 'has changed in both the task and the main checkout'));
  const conflicts = merged?.conflicts.filter((key) => !isSet(key)) ?? [];
  if (conflicts.length > 0) {
    const how = known ? 'changed in both the task and the main checkout' : "not as in the main checkout's file";
    progress.notice(`In ${path}, ${conflicts.join(', ')}: ${how}. The task keeps its own.`);
  }
  // Our values are worked out anew from those that they replaced, since the profile may now share them.
  const replaced = assignmentsByKey(original || (files.source ? smallText(join(files.source, path)) : ''));
  const ourKeys = merged?.taken ?? [];
  const text = replaceAssignments(merged?.text ?? edited, (found) => {
    if (!isGiven(found)) return undefined;
    ourKeys.push(found.key);
    return original || isBlockedValue(found.value) ? replaced.get(found.key)?.text : undefined;
  });
  return { ...copy, text, ourKeys };
}

const changedKeys = (before: Variables, after: Variables): string[] =>
  Object.keys({ ...after, ...before }).filter((key) => before[key] !== after[key]);

function noteUpdate({ progress }: TaskContext, path: string, keys: string[]): void {
  if (keys.length > 0) progress.notice(`${path} was updated from the main checkout: ${keys.join(', ')}.`);
}

/** Such an original is still what was copied, so each difference from it is an edit. */
const isOlderThanTask = ({ task }: TaskContext, file: string): boolean =>
  (ifPresent(() => statSync(file))?.ctimeMs ?? Number.POSITIVE_INFINITY) < Date.parse(task.createdAt);

/** Blocks URLs inside longer values and outside assignments. That is safe in a copy, since the original keeps them. */
function withoutStrayUrls({ task, progress }: TaskContext, path: string, original: string, isSet: KeyTest): string {
  const inValues = replaceAssignments(original, ({ key, value, text }) => {
    if (!holdsConnectionUrl(value) || blockedValue('', value) || isSet(key)) return undefined;
    return isShared(task.profile, key, value) ? undefined : withBlockedUrls(text);
  });
  return replaceOtherLines(inValues, (line) => {
    if (!holdsConnectionUrl(line) || isShared(task.profile, '', line)) return line;
    if (!(path in task.envFiles)) {
      progress.notice(
        `${path} has a database URL on a line that is not KEY=value, so the task's copy has one that cannot connect. Write that line as KEY=value.`,
      );
    }
    return withBlockedUrls(line);
  });
}
