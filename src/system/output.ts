import type { Readable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { redact } from './secrets.js';

const lineLimit = 64 * 1024;

/** Hands over a command's output in whole lines, without colours or passwords. A line without end is broken up. */
export function onLines(stream: Readable, passwords: string[], handle: (lines: string[]) => void): void {
  let partial = '';
  const pass = (text: string): void => handle(redact(stripVTControlCharacters(text), passwords).split(/\r*\n|\r/));
  stream.setEncoding('utf8').on('data', (chunk: string) => {
    const text = partial + chunk;
    const end = text.lastIndexOf('\n');
    partial = text.slice(end + 1);
    if (end >= 0) pass(text.slice(0, end).replace(/\r$/, ''));
    if (partial.length <= lineLimit) return;
    pass(partial);
    partial = '';
  });
  stream.on('close', () => partial && pass(partial));
}
