import { parse } from 'dotenv';
import type { Variables } from '../../system/environment.js';
import { envLine } from './spelling.js';

const blockStart = '# >>> isolate: these lines are rewritten by `isolate up`';
const blockEnd = '# <<< isolate';
/** One that has lost its last line is no block, or it would reach over a person's lines to the end of the next. */
const block = /^# >>> isolate\b.*\n(?:(?!^# >>> isolate\b)[\s\S])*?^# <<< isolate.*\n?/m;

/**
 * One assignment, to the end of its value, which quotes may carry over several lines.
 * A `#` with no space before it may be meant as part of the value, so that goes on up to the next comment.
 */
const assignment =
  /^([^\S\n]*(?:export[^\S\n]+)?)([\w.-]+)(?:[^\S\n]*=|:(?=[^\S\n]))(?:[^\S\n]*(?![\s#])(?:(['"`])(?:\\\3|(?!\3)[\s\S])*\3(?=[^\S\n]*(?:#|$))|[^#\n]*[^#\s]))?(?:#\S*(?:[^\S\n]+[^#\s]\S*)*)?/gm;

/** Node 20 takes the spaces before a comment, or on an empty line, as the start of the next key. */
const assignmentOrIndent = new RegExp(`${assignment.source}|^[^\\S\\n]+(?=#|$)`, 'gm');

const assignmentOrLine = new RegExp(`${assignment.source}|^(?![^\\S\\n]*#).+`, 'gm');

/** No text file has a zero byte. */
const removed = '\0removed';

export interface Assignment {
  key: string;
  value: string;
  /** As the file spells it, without any `export`. */
  text: string;
  /** What stands before `text`. */
  lead: string;
}

export function assignmentsIn(text: string): Assignment[] {
  return [...text.matchAll(assignment)].map(([whole, lead = '', key = '']) => read(whole, lead, key));
}

/** Puts the text that `replace` gives in place of an assignment, or none for null. All else keeps its meaning. */
export function replaceAssignments(text: string, replace: (found: Assignment) => string | null | undefined): string {
  const marked = text.replace(assignmentOrIndent, (whole, lead: string | undefined, key: string) => {
    if (lead === undefined) return '';
    const wanted = replace(read(whole, lead, key));
    if (wanted === null) return removed;
    return wanted === undefined ? whole : lead + wanted;
  });
  return withoutRemoved(marked);
}

const withoutRemoved = (text: string): string => text.replace(new RegExp(`${removed}(\n|[^\\S\\n]*)`, 'g'), '');

/** Changes what is neither an assignment nor a comment, such as a line for another shell. */
export function replaceOtherLines(text: string, replace: (line: string) => string): string {
  return text.replace(assignmentOrLine, (whole, lead: string | undefined) =>
    lead === undefined ? replace(whole) : whole,
  );
}

function read(whole: string, lead: string, key: string): Assignment {
  return { key, value: Object.values(parse(whole))[0] ?? '', text: whole.slice(lead.length), lead };
}

export function withoutBlock(text: string): string {
  return text.replace(block, '');
}

/** Repeats below the block what a rewrite would take. `keep` gives that for an assignment, with its `lead`. */
export function withTypedBelowBlock(
  text: string,
  keep: (found: Assignment) => string | null,
  spell: (typed: string) => string,
): string {
  return text.replace(block, (found) => {
    const whole = found.replace(/\n$/, '');
    const marked = whole.replace(assignment, (all, lead: string, key: string) => keep(read(all, lead, key)) ?? removed);
    const typed = withoutRemoved(marked).split('\n').slice(1, -1).join('\n');
    return typed.trim() === '' ? found : `${whole}${spell(typed)}\n`;
  });
}

/** Puts the marked block where it was, or at the end. */
export function withBlock(text: string, variables: Variables, lead = ''): string {
  const lines = Object.entries(variables).map(([key, value]) => lead + envLine(key, value));
  const fresh = `${[blockStart, ...lines, blockEnd].join('\n')}\n`;
  if (block.test(text)) return text.replace(block, () => fresh);
  return text === '' || text.endsWith('\n') ? text + fresh : `${text}\n${fresh}`;
}
