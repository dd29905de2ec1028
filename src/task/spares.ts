import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { entryAt } from '../system/files.js';
import type { Spares } from '../types.js';
import { serverSchema } from './record.js';
import { repoFolder } from './repo.js';
import { statesIn, tryState, writeState } from './store.js';

const common = { id: z.string(), createdAt: z.string(), isReady: z.boolean(), bytes: z.number() };

const readsSchema = z.object({
  /** The project's files that were read, and its folders that were listed. */
  files: z.array(z.string()),
  folders: z.array(z.string()),
  /** False on a disk that does not say. */
  isComplete: z.boolean(),
  /** Whether a dependency has an install script, and whether one asks where the project is. */
  hasScripts: z.boolean(),
  seeksProject: z.boolean(),
  /** The variables that those scripts name, and the hash of their values. */
  variables: z.array(z.string()),
  values: z.string(),
});

const checkoutSchema = z.object({
  ...common,
  kind: z.literal('checkout'),
  /** Holds `files`, the checkout, and `index`, git's index of it. */
  folder: z.string(),
  /** The same from the repository's git folder, for when both have moved. */
  fromGitDir: z.string(),
  commit: z.string(),
  /** Covers all that decides its contents, besides the commit. */
  key: z.string(),
  install: z.optional(
    z.object({
      /** The hash of the lockfile and settings that it was made from. */
      contents: z.string(),
      /** Whether scripts were held back, for the task to run with its own variables. */
      isPending: z.boolean(),
      /** Whether it holds copies of the project's own folders, which another commit would leave behind. */
      copiesSource: z.boolean(),
      /** The project's own commands, whose first line decides what their shims say. */
      commands: z.array(z.string()),
      /** The files and links that spell out the spare's own path. */
      filesWithAbsolutePath: z.array(z.string()),
      reads: readsSchema,
    }),
  ),
});

/** The template that each database of a task is copied from. */
const databaseSpecSchema = z.object({
  server: serverSchema,
  templates: z.record(z.string(), z.object({ name: z.string(), role: z.string(), bytes: z.number() })),
});

const databasesSchema = z.object({ ...common, kind: z.literal('databases'), spec: databaseSpecSchema });
const spareSchema = z.union([checkoutSchema, databasesSchema]);

export type SpareCheckout = z.output<typeof checkoutSchema>;
export type SpareInstall = NonNullable<SpareCheckout['install']>;
export type InstallReads = z.output<typeof readsSchema>;
export type SpareDatabases = z.output<typeof databasesSchema>;
export type Spare = SpareCheckout | SpareDatabases;
export type SpareDatabaseSpec = z.output<typeof databaseSpecSchema>;

const oldestMilliseconds = 7 * 24 * 60 * 60 * 1000;

const sparePath = (repoId: string, id: string): string => repoFolder(repoId, 'spares', `${id}.json`);

/** A cache that cannot be read is only a cache that is not used. */
export function readSpares(repoId: string): Spare[] {
  return statesIn(repoFolder(repoId, 'spares')).flatMap((path) => tryState(path, spareSchema) ?? []);
}

export const isFresh = (spare: Spare): boolean =>
  spare.isReady &&
  (spare.kind !== 'checkout' || entryAt(join(spare.folder, 'files')) !== undefined) &&
  Date.now() - Date.parse(spare.createdAt) < oldestMilliseconds;

export const saveSpare = (repoId: string, spare: Spare): void => writeState(sparePath(repoId, spare.id), spare);
export const forgetSpare = (repoId: string, spare: Spare): void => rmSync(sparePath(repoId, spare.id), { force: true });

/** This name, and that of the pool's lock, are shared with earlier releases. */
const databaseSpecPath = (repoId: string): string => repoFolder(repoId, 'wish.json');

/** What the last task from the base needed, which the next is likely to need too. */
export const readDatabaseSpec = (repoId: string): SpareDatabaseSpec | undefined =>
  tryState(databaseSpecPath(repoId), databaseSpecSchema);

const datedSpecSchema = z.extend(databaseSpecSchema, { commit: z.optional(z.string()) });

/** Whether that task began at this commit, and after the last change to these files, which its templates depend on too. */
export function isDatabaseSpecFor(repoId: string, commit: string, files: string[]): boolean {
  const savedAt = entryAt(databaseSpecPath(repoId))?.mtimeMs ?? 0;
  const isNewest = files.every((file) => (entryAt(file)?.ctimeMs ?? 0) < savedAt);
  return isNewest && tryState(databaseSpecPath(repoId), datedSpecSchema)?.commit === commit;
}

export const saveDatabaseSpec = (repoId: string, spec: z.output<typeof datedSpecSchema> | undefined): void =>
  spec ? writeState(databaseSpecPath(repoId), spec) : rmSync(databaseSpecPath(repoId), { force: true });

export function describeSpares(repoIds: string[]): Spares {
  const spares = repoIds.flatMap(readSpares).filter(isFresh);
  return {
    checkouts: spares.filter(({ kind }) => kind === 'checkout').length,
    databases: spares.flatMap((spare) => (spare.kind === 'databases' ? Object.keys(spare.spec.templates) : [])).length,
    bytes: spares.reduce((sum, { bytes }) => sum + bytes, 0),
  };
}
