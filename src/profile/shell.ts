import { IsolateError } from '../errors.js';
import { referencePattern, type Values, valueFor } from './references.js';

type Context = 'plain' | 'single' | 'double' | 'backtick' | 'arithmetic' | 'comment' | 'heredoc' | 'literal heredoc';

/**
 * Turns each reference in a command into the use of a variable. The shell never parses what a variable
 * holds, so values stay text, and passwords stay out of the shell's arguments.
 */
export function bindReferences(command: string, values: Values): { script: string; variables: Values } {
  const variables: Values = {};
  const contexts = contextsOf(command);
  const script = command.replace(referencePattern, (reference, name: string, offset: number) => {
    const context = contexts[offset];
    if (context === undefined || context === 'comment') return reference;
    const variable = `ISOLATE_VALUE_${Object.keys(variables).length}`;
    const value = valueFor(name, values);
    variables[variable] = value;
    if (context === 'literal heredoc' || (context === 'arithmetic' && !/^\d+$/.test(value))) {
      throw new IsolateError(
        'invalid_profile',
        `${reference} cannot be used in ${context === 'arithmetic' ? 'arithmetic' : 'a quoted here-document'}.`,
        'Put it in a variable under `env`, and read that instead.',
      );
    }
    if (context === 'single') return `'"\${${variable}}"'`;
    return context === 'plain' || context === 'backtick' ? `"\${${variable}}"` : `\${${variable}}`;
  });
  return { script, variables };
}

export function quoteForShell(value: string): string {
  return /^[\w./:@%+,=-]+$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`;
}

/** The quoting in force at each character. An escaped character has none. */
function contextsOf(command: string): (Context | undefined)[] {
  const contexts: (Context | undefined)[] = [];
  const open: Context[] = [];
  const heredocs: { end: string; literal: boolean }[] = [];
  for (let at = 0; at < command.length; at++) {
    const context = open.at(-1) ?? 'plain';
    const character = command[at];
    const startsWith = (prefix: string): boolean => command.startsWith(prefix, at);
    contexts[at] = context;

    if (context === 'heredoc' || context === 'literal heredoc') {
      if (command[at - 1] === '\n' && /.*/.exec(command.slice(at))?.[0].trim() === heredocs[0]?.end) {
        heredocs.shift();
        open.pop();
        continue;
      }
    }
    if (context === 'literal heredoc') continue;
    if (context === 'single') {
      if (character === "'") open.pop();
    } else if (context === 'comment') {
      if (command[at + 1] === '\n') open.pop();
    } else if (character === '\\') at++;
    else if (character === '`') context === 'backtick' ? open.pop() : open.push('backtick');
    else if (startsWith('$(')) {
      open.push(startsWith('$((') ? 'arithmetic' : 'plain');
      at++;
    } else if (context === 'double') {
      if (character === '"') open.pop();
    } else if (context === 'heredoc') continue;
    else if (character === '(') open.push(context === 'arithmetic' ? context : 'plain');
    else if (character === ')') open.pop();
    else if (context === 'arithmetic') continue;
    else if (character === "'") open.push('single');
    else if (character === '"') open.push('double');
    else if (character === '#' && /[\s;&|(]/.test(command[at - 1] ?? ' ') && command[at + 1] !== '\n') {
      open.push('comment');
    } else if (character === '\n' && heredocs[0]) open.push(heredocs[0].literal ? 'literal heredoc' : 'heredoc');
    else if (startsWith('<<')) {
      const [, quote, end] = /^<<-?\s*(['"\\]?)([\w.-]+)/.exec(command.slice(at)) ?? [];
      if (end) heredocs.push({ end, literal: quote !== '' });
      at++;
    }
  }
  return contexts;
}
