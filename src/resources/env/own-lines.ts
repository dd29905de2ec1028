// Tells a person's part of an env file from the task's.
import { isDeepStrictEqual } from 'node:util';
import type { TaskRecord } from '../../task/record.js';
import { hasBlockedHost } from './connections.js';
import { hashOfValue } from './merge.js';
import { type Assignment, assignmentsIn, replaceAssignments, withoutBlock, withTypedBelowBlock } from './rewrite.js';
import { taskVariables } from './variables.js';

const keysOf = (task: TaskRecord): string[] =>
  [taskVariables({ ...task, blocked: {} }), ...task.profile.envFiles.map(({ env }) => env)].flatMap(Object.keys);

const isGiven = ({ envCopies = {} }: TaskRecord, key: string, value: string): boolean =>
  hasBlockedHost(value) || Object.values(envCopies).some(({ given }) => given[key] === hashOfValue(value));

export const asComment = (text: string): string => `\n${text.replace(/^/gm, '# ')}`;

/** With no record of what a block held, a strange key in it may be an old value of ours, and must not stay in force. */
export function withTypedKept(task: TaskRecord, text: string): string {
  const spell = task.blockKeys ? (typed: string) => `\n${typed}` : asComment;
  const keys = [...keysOf(task), ...(task.blockKeys ?? [])];
  const blocks = Object.values(task.envCopies ?? {}).flatMap(({ block }) => (block ? [block] : []));
  const keep = ({ key, value, lead, text }: Assignment): string | null => {
    if (!keys.includes(key)) return lead + text;
    // A value that was typed over one of ours gives way to that, and stays as a comment.
    return blocks.length === 0 || blocks.some((block) => block[key] === hashOfValue(value))
      ? null
      : asComment(text).trimStart();
  };
  return withTypedBelowBlock(text, keep, spell);
}

export const withoutOurBlock = (task: TaskRecord, text: string): string => withoutBlock(withTypedKept(task, text));

function ownLines(task: TaskRecord, text: string, keys = keysOf(task)): string[] {
  const rest = replaceAssignments(withoutOurBlock(task, text), ({ key, value }) =>
    keys.includes(key) || isGiven(task, key, value) ? '' : undefined,
  );
  return rest.split('\n').flatMap((line) => line.replace(/^\s*export\b/, '').trim() || []);
}

/** Whether `after` still has each line of a person's that `before` had. With the `envCopies` of its time, typed values count. */
export function keepsOwnLines(
  task: TaskRecord,
  before: string,
  after: string,
  envCopies?: TaskRecord['envCopies'],
): boolean {
  const linesOf = (text: string): string[] =>
    envCopies ? ownLines({ ...task, envCopies }, text, []) : ownLines(task, text);
  const present = new Set(linesOf(after));
  return linesOf(before).every((line) => present.has(line) || present.has(`# ${line}`));
}

/** Whether `current` is `original` with no changes but the task's. */
export function isOnlyRewritten(task: TaskRecord, original: string, current: string): boolean {
  const givenKeys = assignmentsIn(current).flatMap(({ key, value }) => (isGiven(task, key, value) ? key : []));
  const withoutComments = assignmentsIn(original)
    .filter(({ key }) => givenKeys.includes(key))
    .reduce((text, found) => text.replace(asComment(found.text), ''), current);
  // A value that was typed for one of the task's keys is a change too, if the record says which values were given.
  const keys = task.envCopies ? [] : [...keysOf(task), ...givenKeys];
  return isDeepStrictEqual(ownLines(task, withoutComments, keys), ownLines(task, original, [...keys, ...givenKeys]));
}
