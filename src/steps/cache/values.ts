// Finds, in what a step made, the values of the checkout that it ran in.
import { isUtf8 } from 'node:buffer';
import { basename } from 'node:path';
import { partsOf } from '../../task/databases.js';
import type { Checkout } from '../../task/record.js';
import { passwordsOf } from '../../task/values.js';

/** How gzip, zip, zstd, xz and bzip2 begin, in hex. Brotli has no such mark. */
const compressed = /^(1f8b08|504b0304|28b52ffd|fd377a58|425a683)/;

const asBytes = (text: string): string => Buffer.from(text).toString('latin1');
const literally = (text: string): string => text.replace(/[^\w\x80-\xff]/g, '\\$&');

/** Tools change the case of a name, and what is between its words. */
const loosely = (text: string): string => (asBytes(text).match(/[a-z\d\x80-\xff]+/gi) ?? []).join('[\\W_]{0,3}');

/** As in an inline source map, at each of the three offsets. Short texts would be found there by chance. */
const inBase64 = (text: string): string[] =>
  (text.length < 9 ? [] : [0, 1, 2]).map((offset) => {
    const bytes = Buffer.from(text).subarray(offset);
    return literally(bytes.subarray(0, bytes.length - (bytes.length % 3)).toString('base64'));
  });

function patternsOf(task: Checkout): [what: string, pattern: RegExp][] {
  const { name, slug, id, worktree, ports, endpoints, databases } = task;
  const texts = (what: string, values: string[]): [string, RegExp] => {
    const spellings = values.flatMap((value) => [loosely(value), ...inBase64(value)]).filter(Boolean);
    return [what, new RegExp([...new Set(spellings)].join('|') || '(?!)', 'i')];
  };
  const numbers = [
    ...Array.from({ length: ports.last + 1 - ports.first }, (_, index) => ports.first + index),
    ...Object.values(ports.named),
    ...endpoints.map(({ port }) => port),
    databases && 'cluster' in databases.server && partsOf(databases.url).port,
  ].filter(Boolean);
  return [
    texts('a password of the task', passwordsOf(task)),
    texts("the name of the task's database", databases ? [databases.prefix] : []),
    ['a port of the task', new RegExp(`(?<!\\d)(${[...new Set(numbers)].join('|') || '(?!)'})(?!\\d)`)],
    texts("the task's path, in a form that cannot be rewritten", [worktree.path]),
    texts("the task's name", [name, slug, id, worktree.branch, basename(worktree.path)]),
  ];
}

/** Gives a function that says which value some bytes hold. The checkout's path is none, where it can be rewritten. */
export function valueFinder(task: Checkout): (bytes: Buffer, fileName?: string) => string | undefined {
  const patterns = patternsOf(task);
  const wholePath = new RegExp(`${literally(asBytes(task.worktree.path))}(?![\\w-])`, 'g');
  return (bytes, fileName) => {
    if (compressed.test(bytes.toString('hex', 0, 4)) || fileName?.endsWith('.br'))
      return "compressed data, which may hide a task's values";
    const isText = !bytes.includes(0) && isUtf8(bytes);
    const text = isText ? bytes.toString('latin1').replace(wholePath, '\0') : bytes.toString('latin1');
    return patterns.find(([, pattern]) => pattern.test(text))?.[0];
  };
}
