import { readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { explain, IsolateError } from '../errors.js';
import { attempt } from '../system/attempt.js';
import { ifPresent, pathsIn } from '../system/files.js';
import { writeWhole } from '../system/write.js';
import { fromFormat1 } from './format-1.js';
import { homePath } from './home.js';

/** The version of everything under `ISOLATE_HOME`. */
const format = 2;
const versioned = z.object({ format: z.number() });

export function readState<Schema extends z.ZodMiniType>(path: string, schema: Schema): z.output<Schema> | undefined {
  const text = ifPresent(() => readFileSync(path, 'utf8'));
  if (text === undefined) return undefined;
  try {
    const data: unknown = JSON.parse(text);
    const found = versioned.parse(data).format;
    const isOld = found < format && !Object.is(schema, versioned);
    if (found <= format) return schema.parse(isOld ? fromFormat1(path, data) : data);
  } catch (cause) {
    const hint = 'Restore that file from a backup, or delete it and remove what it described by hand.';
    throw new IsolateError('state_unreadable', `${path} is damaged.`, hint, { cause });
  }
  const message = `${path} was written by a newer version of isolate, and was left as it is.`;
  const hint = 'Upgrade isolate, or give this version a state folder of its own with ISOLATE_HOME.';
  throw new IsolateError('state_too_new', message, hint);
}

/** For files of which one may be passed over: one that cannot be read is reported, and counts as absent. */
export function tryState<Schema extends z.ZodMiniType>(
  path: string,
  schema: Schema,
  onUnreadable?: (error: IsolateError) => void,
): z.output<Schema> | undefined {
  try {
    return readState(path, schema);
  } catch (error) {
    onUnreadable?.(explain(error));
    return undefined;
  }
}

/** The paths of a folder's stored files, without the drafts of writes that are under way. */
export function statesIn(folder: string): string[] {
  return pathsIn(folder).filter((path) => path.endsWith('.json'));
}

/**
 * Comes before any change. What a newer version stored may depend on any server, template, port or ref of ours,
 * so while one such file is there, nothing can be proved to be unused.
 */
export function refuseNewerState(): void {
  const repos = pathsIn(homePath('repos'));
  const saved = repos.flatMap((repo) => pathsIn(join(repo, 'saved')));
  const folders = [homePath('postgres'), homePath('trash'), ...repos, ...repos.flatMap(pathsIn), ...saved];
  for (const path of folders.flatMap(statesIn)) {
    tryState(path, versioned, (error) => {
      if (error.code === 'state_too_new') throw error;
    });
  }
}

/** Replaces the file in one step, readable by its user alone. One that says the same already only gets a new date. */
export function writeState(path: string, value: object, { flush = true } = {}): void {
  const text = `${JSON.stringify({ format, ...value }, null, 2)}\n`;
  if (attempt(() => readFileSync(path, 'utf8')) === text) utimesSync(path, new Date(), new Date());
  else writeWhole(path, text, { file: 0o600, folder: 0o700, flush });
}
