import { rmSync, utimesSync } from 'node:fs';
import * as z from 'zod/mini';
import { serverKey } from '../resources/postgres/urls.js';
import { type ServerRecord, serverSchema } from '../state/record.js';
import { repoFolder } from '../state/repo.js';
import { readState, writeState } from '../state/store.js';
import { entryAt, ifPresent, namesIn } from '../system/files.js';

const recordSchema = z.object({
  /** Also the name of its lock, and of its role if it has one. */
  name: z.string(),
  server: serverSchema,
  /** The name under which a template is built. */
  draft: z.optional(z.string()),
  /** The task in which a test run began, and the role that owns its databases. */
  task: z.optional(z.string()),
  owner: z.optional(z.string()),
});

/** A template or a test run: databases of a repository that are not among a task's own. */
export type CacheRecord = z.output<typeof recordSchema>;
export type Kind = 'templates' | 'runs';

const pathOf = (repoId: string, kind: Kind, name: string): string => repoFolder(repoId, kind, `${name}.json`);

export function saveRecord(repoId: string, kind: Kind, record: CacheRecord): void {
  writeState(pathOf(repoId, kind, record.name), record);
}

export function readRecord(repoId: string, kind: Kind, name: string): CacheRecord | undefined {
  try {
    return readState(pathOf(repoId, kind, name), recordSchema);
  } catch {
    // A damaged record must not keep tasks from being made or torn down.
    return undefined;
  }
}

export function readRecords(repoId: string, kind: Kind, server?: ServerRecord): CacheRecord[] {
  return namesIn(repoFolder(repoId, kind))
    .filter((file) => file.endsWith('.json'))
    .flatMap((file) => readRecord(repoId, kind, file.slice(0, -'.json'.length)) ?? [])
    .filter((record) => !server || serverKey(record.server) === serverKey(server));
}

export function forgetRecord(repoId: string, kind: Kind, name: string): void {
  rmSync(pathOf(repoId, kind, name), { force: true });
}

/** For a server that has gone, with all that it held. */
export function forgetCaches(repoId: string, server: ServerRecord): void {
  for (const kind of ['templates', 'runs'] as const) {
    for (const { name } of readRecords(repoId, kind, server)) forgetRecord(repoId, kind, name);
  }
}

export function noteUse(repoId: string, name: string): void {
  ifPresent(() => utimesSync(pathOf(repoId, 'templates', name), new Date(), new Date()));
}

export const lastUse = (repoId: string, name: string): number =>
  entryAt(pathOf(repoId, 'templates', name))?.mtimeMs ?? 0;
