// What steps have made, kept for a repository's next tasks. An entry is a folder with a list, and its files by number.
import fs from 'node:fs';
import { basename, join } from 'node:path';
import * as z from 'zod/mini';
import { attempt } from '../../system/attempt.js';
import { entryAt, isWithin, pathsIn } from '../../system/files.js';
import { hash, randomId } from '../../system/hash.js';
import { isAlive } from '../../system/process-table.js';
import { copyFile } from '../../system/tree.js';
import { repoFolder } from '../../task/repo.js';
import { tryState, writeState } from '../../task/store.js';

/** For each repository. docs/steps.md states them. */
export const cacheBounds = { bytes: 2 * 1024 ** 3, entryBytes: 500 * 1024 ** 2, unusedMs: 14 * 24 * 3600_000 };

const innerPath = z.string().check(z.refine((path) => path !== '' && isWithin('/top', join('/top', path))));
const common = { path: innerPath, isNew: z.boolean() };
const changeSchema = z.discriminatedUnion('kind', [
  z.object({ ...common, kind: z.enum(['removed', 'folder']) }),
  z.object({ ...common, kind: z.literal('link'), target: z.string() }),
  z.object({ ...common, kind: z.literal('file'), namesCheckout: z.boolean() }),
]);

/** Hashes of the paths of a step's outputs, and of what is in them. */
const digestSchema = z.object({ names: z.string(), contents: z.string() });

const entrySchema = z.object({
  /** What the run was seen to depend on, besides its key. An earlier step that it read nothing of has no `contents`. */
  needs: z.object({
    earlier: z.array(z.partial(digestSchema, { contents: true })),
    /** The files that it read and its `inputs` leave out, and the hash of their contents. */
    files: z.array(z.string()),
    contents: z.string(),
    variables: z.array(z.string()),
    values: z.string(),
    /** The hash of the commit and the tags, if it may have asked for them. */
    history: z.optional(z.string()),
  }),
  /** The path of the checkout that it was made in. */
  madeIn: z.string(),
  digest: digestSchema,
  /** In the order in which to make them. */
  changes: z.array(changeSchema),
});
const storedSchema = z.extend(entrySchema, { bytes: z.number(), seal: z.string() });
const refusalSchema = z.object({ why: z.string(), remedy: z.string(), until: z.number() });

export type Change = z.output<typeof changeSchema>;
export type Digest = z.output<typeof digestSchema>;
export type Entry = z.output<typeof entrySchema>;
export type StoredEntry = Entry & { folder: string };
/** Why the result of a step cannot be given to another checkout, and what would change that. */
export type Refusal = Omit<z.output<typeof refusalSchema>, 'until'>;

const cachePath = (repoId: string, ...parts: string[]): string => repoFolder(repoId, 'outputs', ...parts);
const draftPath = (repoId: string): string => cachePath(repoId, `draft-${process.pid}-${randomId(6)}`);
const readEntry = (folder: string) => tryState(join(folder, 'entry.json'), storedSchema);

/** Changes with the list, and with any write to one of the files, which it need not read. */
function sealOf(folder: string, { needs, madeIn, digest, changes }: Entry): string {
  const stamps = changes.map(({ kind }, index) => {
    const stats = kind === 'file' ? entryAt(join(folder, String(index))) : undefined;
    return stats && [stats.size, stats.ctimeMs];
  });
  return hash([needs, madeIn, digest, changes, stamps]);
}

/** An entry of this key that `fits`. One that is damaged is deleted, to make way for the next. */
export function findEntry(repoId: string, key: string, fits: (entry: Entry) => boolean): StoredEntry | undefined {
  for (const folder of pathsIn(cachePath(repoId)).filter((path) => basename(path).startsWith(`${key}-`))) {
    const entry = readEntry(folder);
    if (entry && !fits(entry)) continue;
    if (entry && entry.seal === sealOf(folder, entry)) {
      attempt(() => fs.utimesSync(folder, new Date(), new Date()));
      return { ...entry, folder };
    }
    attempt(() => remove(repoId, folder));
  }
  return undefined;
}

/** Copies the entry's files from the checkout that it was made in. Of two equal entries, the first stays. */
export function storeEntry(repoId: string, key: string, made: Entry): void {
  // The seal depends on the order of keys, which must be that of a reader.
  const entry = entrySchema.parse(made);
  const [draft, folder] = [draftPath(repoId), cachePath(repoId, `${key}-${hash(entry.needs, 12)}`)];
  try {
    fs.mkdirSync(draft, { recursive: true, mode: 0o700 });
    let bytes = 0;
    for (const [index, { kind, path }] of entry.changes.entries()) {
      if (kind !== 'file') continue;
      const stats = fs.lstatSync(join(entry.madeIn, path));
      copyFile(join(entry.madeIn, path), join(draft, String(index)), stats);
      bytes += Math.max(stats.size, stats.blocks * 512);
    }
    writeState(join(draft, 'entry.json'), { ...entry, bytes, seal: sealOf(draft, entry) }, { flush: false });
    attempt(() => fs.renameSync(draft, folder));
  } finally {
    fs.rmSync(draft, { recursive: true, force: true });
  }
  pruneEntries(repoId, 'old');
}

/** Keeps a step from being tried again for each spare. */
export const storeRefusal = (repoId: string, key: string, refusal: Refusal, forMs: number): void =>
  writeState(cachePath(repoId, `${key}.json`), { ...refusal, until: Date.now() + forMs });

export const findRefusal = (repoId: string, key: string): Refusal | undefined =>
  readRefusal(cachePath(repoId, `${key}.json`));

function readRefusal(path: string): Refusal | undefined {
  const found = tryState(path, refusalSchema);
  return found && found.until > Date.now() ? { why: found.why, remedy: found.remedy } : undefined;
}

/** It loses its name first, so that nobody finds half of it. */
function remove(repoId: string, path: string): void {
  const aside = draftPath(repoId);
  attempt(() => fs.renameSync(path, aside));
  fs.rmSync(aside, { recursive: true, force: true, maxRetries: 3 });
}

/** Drops all, or what is half made, damaged or past a bound. The entries that were used last stay. */
export function pruneEntries(repoId: string, which: 'old' | 'all'): void {
  const all = pathsIn(cachePath(repoId)).map((path) => ({ path, usedAt: entryAt(path)?.mtimeMs ?? 0 }));
  let total = 0;
  const stays = (path: string, usedAt: number): boolean => {
    if (Date.now() - usedAt > cacheBounds.unusedMs) return false;
    const [, writer] = /^draft-(\d+)-/.exec(basename(path)) ?? /\.json\.(\d+)\./.exec(basename(path)) ?? [];
    if (writer) return isAlive(Number(writer));
    if (path.endsWith('.json')) return readRefusal(path) !== undefined;
    const entry = readEntry(path);
    total += entry?.bytes ?? 0;
    return entry !== undefined && total <= cacheBounds.bytes;
  };
  for (const { path, usedAt } of all.sort((a, b) => b.usedAt - a.usedAt)) {
    if (which === 'all' || !stays(path, usedAt)) remove(repoId, path);
  }
}
