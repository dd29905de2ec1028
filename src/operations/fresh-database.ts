import { resolve } from 'node:path';
import { IsolateError } from '../errors.js';
import { resources } from '../lifecycle/registry.js';
import { Pool } from '../resources/databases/fresh/pool.js';
import { beginRun } from '../resources/databases/fresh/run.js';
import type { FreshDatabase, FreshOptions } from '../resources/databases/types.js';
import { savingEdits } from '../workspace/keep-edits.js';

/** The pool that serves each folder and key now, and all that have been opened, whose clones may be in use. */
const current = new Map<string, Promise<Pool>>();
const opened = new Set<Promise<Pool>>();

/** A new database, migrated and seeded, for one test. Default key: `test`, or else the main one. */
export async function freshDatabase(key?: string, options: FreshOptions = {}): Promise<FreshDatabase> {
  const { ahead = 2 } = options;
  if (!Number.isInteger(ahead) || ahead < 0 || ahead > 64) {
    throw new IsolateError('usage', `\`ahead\` cannot be ${ahead}.`, 'Give a whole number from 0 to 64.');
  }
  return (await poolFor(key, options)).take(ahead);
}

async function poolFor(key: string | undefined, options: FreshOptions): Promise<Pool> {
  const cwd = resolve(options.cwd ?? '.');
  const id = JSON.stringify([cwd, key]);
  const known = current.get(id);
  const pool = await known?.catch(() => undefined);
  if (pool && (await pool.isCurrent())) return pool;
  // Of several callers at once, the first opens the pool for all.
  const latest = current.get(id);
  if (latest && latest !== known) return latest;

  const opening = beginRun(key, { ...options, cwd }, resources, savingEdits).then(Pool.open);
  if (opened.size === 0) process.once('beforeExit', closeFreshDatabases);
  current.set(id, opening);
  opened.add(opening);
  return opening;
}

/** Drops every database that this process was given or had waiting. It happens by itself when Node runs out of work. */
export async function closeFreshDatabases(): Promise<void> {
  const pools = [...opened];
  process.off('beforeExit', closeFreshDatabases);
  current.clear();
  opened.clear();
  await Promise.allSettled(pools.map(async (pool) => (await pool).close()));
}
