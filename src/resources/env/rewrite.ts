import { parse } from 'dotenv';
import type { Variables } from '../../system/environment.js';
import { envLine } from './spelling.js';

const blockStart = '# >>> isolate: these lines are rewritten by `isolate up`';
const blockEnd = '# <<< isolate';
const block = /^# >>> isolate\b.*\n[\s\S]*?^# <<< isolate.*\n?/m;

/** One assignment, to the end of its value, which quotes may carry over several lines. */
const assignment =
  /^([^\S\n]*(?:export[^\S\n]+)?)([\w.-]+)(?:[^\S\n]*=|:[^\S\n])[^\S\n]*(?:(['"`])(?:\\\3|(?!\3)[\s\S])*\3(?=[^\S\n]*(?:#|$))|[^#\n]*?(?=[^\S\n]*(?:#|$)))(?:#\S*)?/gm;

/** Gives each assignment the value that `replace` names, and leaves every other byte of meaning alone. */
export function replaceValues(text: string, replace: (key: string, value: string) => string | undefined): string {
  return text.replace(assignment, (whole, lead: string, key: string) => {
    const value = parse(whole)[key] ?? '';
    const wanted = replace(key, value);
    return wanted === undefined || wanted === value ? whole : lead + envLine(key, wanted);
  });
}

export function withoutBlock(text: string): string {
  return text.replace(block, '');
}

/** Puts the marked block where it was, or at the end. */
export function withBlock(text: string, variables: Variables): string {
  const lines = Object.entries(variables).map(([key, value]) => envLine(key, value));
  const fresh = `${[blockStart, ...lines, blockEnd].join('\n')}\n`;
  if (block.test(text)) return text.replace(block, () => fresh);
  return text === '' || text.endsWith('\n') ? text + fresh : `${text}\n${fresh}`;
}
