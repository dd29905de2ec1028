import { readFileSync } from 'node:fs';
import * as z from 'zod/mini';
import { IsolateError } from '../errors.js';
import { ifPresent } from '../system/files.js';
import { writeWhole } from '../system/write.js';

/** The version of everything under `ISOLATE_HOME`. */
const format = 1;
const versioned = z.object({ format: z.number() });

export function readState<Schema extends z.ZodMiniType>(path: string, schema: Schema): z.output<Schema> | undefined {
  const text = ifPresent(() => readFileSync(path, 'utf8'));
  if (text === undefined) return undefined;
  try {
    const data: unknown = JSON.parse(text);
    if (versioned.parse(data).format <= format) return schema.parse(data);
  } catch (cause) {
    const hint = 'Restore that file from a backup, or delete it and remove what it described by hand.';
    throw new IsolateError('state_unreadable', `${path} is damaged.`, hint, { cause });
  }
  throw new IsolateError(
    'state_too_new',
    `${path} was written by a newer version of isolate, and was left as it is.`,
    'Upgrade: npm install --global worktree-isolation',
  );
}

/** Replaces the file in one step, readable by its user alone. */
export function writeState(path: string, value: object): void {
  writeWhole(path, `${JSON.stringify({ format, ...value }, null, 2)}\n`, { file: 0o600, folder: 0o700 });
}
