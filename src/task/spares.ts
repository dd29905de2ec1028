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
  /** The folders of the project's own packages that have one, and the file names that those scripts spell out. */
  scripted: z.array(z.string()),
  names: z.array(z.string()),
  /** The variables that all those scripts name, and the hash of their values. */
  variables: z.array(z.string()),
  values: z.string(),
  /** The main checkout's ignored files that it depends on, and the hash of their state. */
  included: z.array(z.string()),
  includedKey: z.string(),
});

/** What an install did to the spare's own git folder, and so must still do to the repository. */
const gitChangesSchema = z.object({
  settings: z.array(z.object({ key: z.string(), before: z.optional(z.string()), after: z.string() })),
  /** Hooks and the like, from git's folder. Null stands for no file. */
  files: z.array(
    z.object({ path: z.string(), before: z.nullable(z.string()), after: z.nullable(z.string()), mode: z.number() }),
  ),
  /** Set if it asked git about the commit: the hash of the tags that there were. */
  tags: z.optional(z.string()),
});

const installSchema = z.object({
  /** As in a task's record. */
  id: z.string(),
  name: z.string(),
  cwd: z.string(),
  /** The hash of the lockfile and settings that it was made from. */
  contents: z.string(),
  /** Whether it holds copies of the project's own folders, which another commit would leave behind. */
  copiesSource: z.boolean(),
  /** The project's own commands, whose first line decides what their shims say. */
  commands: z.array(z.string()),
  /** The outermost files and folders that it made. */
  made: z.array(z.string()),
  /** The files and links that spell out the path at which it ran, which is the spare's `folder`. */
  filesWithAbsolutePath: z.array(z.string()),
  reads: readsSchema,
  git: gitChangesSchema,
});

/** A part of a task that could not be made ahead of time. `remedy` is a sentence, and says what would change that. */
export const unpreparedSchema = z.object({ what: z.string(), why: z.string(), remedy: z.string() });

const checkoutSchema = z.object({
  ...common,
  kind: z.literal('checkout'),
  /** Holds `files`, the checkout, `index`, git's index of it, and `modules`, the git folders of its submodules. */
  folder: z.string(),
  /** The same from the repository's git folder, for when both have moved. */
  fromGitDir: z.string(),
  commit: z.string(),
  /** Covers all that decides its contents, besides the commit. */
  key: z.string(),
  installs: z._default(z.array(installSchema), []),
  /** Each with its git folder, from `modules`. One comes before those that are inside it. */
  submodules: z._default(z.array(z.object({ path: z.string(), gitDir: z.string() })), []),
  unprepared: z._default(z.array(unpreparedSchema), []),
  /** Covers what its `setup` steps were run with, besides its files. Their outputs are in the step cache. */
  setupKey: z.optional(z.string()),
  /** Whether some of that is down to a failure, which another try may not have. */
  hasFailed: z.optional(z.boolean()),
});

/** The template that each database of a task is copied from. */
const databaseSpecSchema = z.object({
  server: serverSchema,
  templates: z.record(z.string(), z.object({ name: z.string(), role: z.string(), bytes: z.number() })),
});

const databasesSchema = z.object({ ...common, kind: z.literal('databases'), spec: databaseSpecSchema });
const spareSchema = z.union([checkoutSchema, databasesSchema]);

export type SpareCheckout = z.output<typeof checkoutSchema>;
export type SpareInstall = z.output<typeof installSchema>;
export type GitChanges = z.output<typeof gitChangesSchema>;
export type Unprepared = z.output<typeof unpreparedSchema>;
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

export const spellUnprepared = ({ what, why, remedy }: Unprepared): string =>
  `Not prepared ahead of time: ${what}, because ${why}. ${remedy}`;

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
