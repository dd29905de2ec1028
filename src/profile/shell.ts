import { IsolateError } from '../errors.js';
import { contextsOf } from './quoting.js';
import { referencePattern, type Values, valueFor } from './references.js';

const referenceOrSpecial = new RegExp(`${referencePattern.source}|[\\\\$\`'"]`, 'g');

/**
 * Turns each reference in a command into the use of a variable. The shell never parses what a variable
 * holds, so values stay text, and passwords stay out of the shell's arguments.
 */
export function bindReferences(command: string, values: Values): { script: string; variables: Values } {
  const variables: Values = {};
  const contexts = contextsOf(command);
  const script = command.replace(referenceOrSpecial, (found, name: string | undefined, offset: number) => {
    const context = contexts[offset];
    if (name === undefined) {
      // A quoted here-document can use no variable, so it becomes an unquoted one that says the same.
      if (context === 'heredoc word') return '';
      return context === 'literal heredoc' ? found.replace(/[\\$`]/, '\\$&') : found;
    }
    if (context === undefined || context === 'comment') return found;
    const variable = `ISOLATE_VALUE_${Object.keys(variables).length}`;
    const value = valueFor(name, values);
    variables[variable] = value;
    // Arithmetic is the one place where the shell does evaluate what a variable holds.
    if (context === 'arithmetic' && !/^\d+$/.test(value)) {
      const message = `${found} is not a whole number, and cannot be used in arithmetic.`;
      throw new IsolateError('invalid_profile', message, 'Take it out of `$((...))`.');
    }
    if (context === 'single') return `'"\${${variable}}"'`;
    return context === 'plain' || context === 'backtick' ? `"\${${variable}}"` : `\${${variable}}`;
  });
  return { script, variables };
}
