import { IsolateError } from '../../errors.js';
import { didYouMean } from '../../system/suggest.js';
import { mainKey } from '../../task/databases.js';
import type { TaskRecord } from '../../task/record.js';

/** The key of the database that the caller named, or of the main one. */
export function chooseKey(task: Pick<TaskRecord, 'profile' | 'profileFile'>, wanted?: string): string {
  const { profile, profileFile } = task;
  const keys = Object.keys(profile.databases);
  const key = wanted ?? mainKey(profile);
  if (key !== undefined && keys.includes(key)) return key;
  if (key === undefined || keys.length === 0) {
    const hint = `Add one under \`databases\` in ${profileFile ?? 'isolation.yaml'}.`;
    throw new IsolateError('usage', 'The profile has no database.', hint);
  }
  const hint = didYouMean(key, keys, `Use one of: ${keys.join(', ')}.`);
  throw new IsolateError('usage', `The profile has no database named ${JSON.stringify(key)}.`, hint);
}
