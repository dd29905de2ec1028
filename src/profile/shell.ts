import { IsolateError } from '../errors.js';
import { referencePattern, type Values, valueFor } from './references.js';

/**
 * Turns each reference in a command into the use of a variable. The shell never parses what a variable
 * holds, so values stay text, and passwords stay out of the shell's arguments.
 */
export async function bindReferences(command: string, values: Values): Promise<{ script: string; variables: Values }> {
  const references = new Map<string, string>();
  const named = command.replace(referencePattern, (_, reference: string) => {
    const variable = `ISOLATE_VALUE_${references.size}`;
    references.set(variable, reference);
    return `\${${variable}}`;
  });
  const variables: Values = {};
  if (references.size === 0) return { script: command, variables };

  const { openHereDocuments, quotingsIn } = await import('./quoting.js');
  const opened = openHereDocuments(named, [...references.keys()]);
  const quotings = quotingsIn(opened);
  const script = opened.replace(/\$\{(ISOLATE_VALUE_\d+)\}/g, (use, variable: string) => {
    const [reference, quoting] = [references.get(variable), quotings.get(variable)];
    if (reference === undefined) return use;
    if (quoting === undefined) return `\${${reference}}`;
    const value = valueFor(reference, values);
    variables[variable] = value;
    // Arithmetic is the one place where the shell does evaluate what a variable holds.
    if (quoting === 'arithmetic' && !/^\d+$/.test(value)) {
      const message = `\${${reference}} is not a whole number, and cannot be used in arithmetic.`;
      throw new IsolateError('invalid_profile', message, 'Take it out of `$((...))`.');
    }
    return quoting === 'single' ? `'"${use}"'` : quoting === 'bare' ? `"${use}"` : use;
  });
  return { script, variables };
}
