import { IsolateError } from '../errors.js';
import { limits } from '../limits.js';
import { hash } from '../system/hash.js';

const nameLimit = limits.nameCharacters;
const slugLimit = 48;

/** Most names are, which spares them the patterns for Unicode. Those take milliseconds to compile. */
const isSlug = (name: string): boolean => /^[a-z\d]+(-[a-z\d]+)*$/.test(name) && name.length <= slugLimit;

export const isName = (name: string): boolean =>
  (isSlug(name) || /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.+@/-]*$/u.test(name)) &&
  !name.includes('..') &&
  name.length <= nameLimit;

export function checkName(name: string): void {
  if (isName(name)) return;
  const message = `${JSON.stringify(name.slice(0, nameLimit))} cannot be the name of a task.`;
  const hint = `Use up to ${nameLimit} letters, digits and "-_./+@", beginning with a letter or a digit.`;
  throw new IsolateError('invalid_name', message, hint);
}

/** Fit for a host name and a folder. It tells nothing apart that differs only in case or punctuation. */
export function plainSlug(name: string, limit = slugLimit): string {
  const letters = isSlug(name) ? name : name.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  return letters
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, limit)
    .replace(/^-|-$/g, '');
}

/** A name that is not its own slug gets a piece of its hash, so that no two names share one. */
export function slugOf(name: string): string {
  return plainSlug(name) === name ? name : `${plainSlug(name, slugLimit - 7) || 'task'}-${hash(name, 6)}`;
}

export async function inventName(isTaken: (name: string) => boolean): Promise<string> {
  const { humanId } = await import('human-id');
  for (;;) {
    const name = humanId({ separator: '-', capitalize: false });
    if (!isTaken(name)) return name;
  }
}

export function firstFree(name: string, isTaken: (name: string) => boolean): string {
  let candidate = name;
  for (let count = 2; isTaken(candidate); count++) candidate = `${name}-${count}`;
  return candidate;
}
