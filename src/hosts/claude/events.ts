import * as z from 'zod/mini';
import { IsolateError } from '../../errors.js';

/** Reads the JSON that Claude Code gives a hook. `fields` names the texts that the hook needs. */
export function readEvent<Field extends string>(text: string, ...fields: Field[]): Record<Field, string> {
  const schema = z.object(Object.fromEntries(fields.map((field) => [field, z.string().check(z.minLength(1))])));
  try {
    return schema.parse(JSON.parse(text)) as Record<Field, string>;
  } catch (cause) {
    const message = `This hook expects a JSON object with ${fields.map((field) => `"${field}"`).join(' and ')} on stdin.`;
    throw new IsolateError('usage', message, 'Claude Code runs it, after `isolate integrate claude`.', { cause });
  }
}
