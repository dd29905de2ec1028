import { join } from 'node:path';
import { entryAt } from '../../../system/files.js';
import { hash } from '../../../system/hash.js';
import type { Label, Migrated } from '../label.js';
import { type Migrations, type Reason, whyNotAppended } from './appended.js';
import type { Contents, MigrationRow } from './contents.js';

type MigratedLabel = Label & { migrated: Migrated };

/** Changes when a migration leaves any trace. */
export const schemaStateOf = ({ shape, toolTable }: Contents): string =>
  hash([shape, toolTable?.rows.map(({ id }) => id)], 16);

/**
 * Why migrating the database in place would not give what its files describe. Undefined when it would.
 * The label tells what we applied, and the migrations table what people have applied and rolled back since.
 */
export function whyRebuild(checkout: string, label: MigratedLabel, now: Migrations, contents: Contents): Reason {
  const { migrated, unfinished } = label;
  const changed = whyNotAppended(migrated, now);
  if (changed) return changed;
  if (unfinished !== undefined && unfinished !== schemaStateOf(contents)) return 'an earlier migration stopped halfway';
  if (!migrated.ledger) {
    const hasGrown = String(migrated.files) !== String(now.files);
    return hasGrown ? changeByHand(migrated, contents) : undefined;
  }

  const rows = contents.toolTable?.rows ?? [];
  const [known, present] = [new Set(migrated.ledger.rows), new Set(rows.map(({ id }) => id))];
  if ([...known].some((id) => !present.has(id))) return 'migrations that it had were rolled back';
  let applied: Migrations = migrated;
  for (const row of rows.filter(({ id }) => !known.has(id))) {
    const next = withApplied(applied, now, row.paths);
    const doubt = doubtAbout(checkout, row) ?? whyNotAppended(applied, next);
    if (doubt) return doubt;
    applied = next;
  }
  return whyNotAppended(applied, now);
}

/** Says so when the definitions have changed and no migration accounts for it, as after `drizzle-kit push`. */
export function changeByHand(migrated: Migrated, { shape, toolTable }: Contents): Reason {
  const hasSameMigrations = migrated.ledger?.rows.length === toolTable?.rows.length;
  const isUnexplained = migrated.shape !== shape && (hasSameMigrations || !migrated.ledger);
  return isUnexplained ? 'its schema was changed outside `isolate up`' : undefined;
}

/** How a copy of someone's database differs from the migration files, after they have run on it. */
export function mismatchOf({ journal }: Migrations, { toolTable }: Contents): string | undefined {
  const rows = toolTable?.rows ?? [];
  const edited = rows.find(({ paths, hasSameContents }) => paths.length > 0 && hasSameContents === false);
  if (edited) return `has another version of ${edited.paths[0]}`;
  if (rows.some(({ paths }) => paths.length === 0)) return 'has migrations that are not in the files';
  const applied = new Set(rows.flatMap(({ paths }) => paths));
  const skipped = toolTable && journal.find(([path]) => !applied.has(path));
  return skipped && `lacks ${skipped[0]}, which is older than its latest migration`;
}

function withApplied(before: Migrations, now: Migrations, paths: string[]): Migrations {
  const added = <Entry extends [string, unknown]>(known: Entry[], all: Entry[]): Entry[] => [
    ...known,
    ...all.filter(([path]) => paths.includes(path) && !known.some(([other]) => other === path)),
  ];
  return { ...before, files: added(before.files, now.files), journal: added(before.journal, now.journal) };
}

/** Why a migration that someone else applied may not be the one in the files. */
function doubtAbout(checkout: string, { paths, failed, hasSameContents, appliedAt }: MigrationRow): Reason {
  const [first] = paths;
  if (first === undefined) return 'it has a migration that is not in the files';
  if (failed) return `${first} failed halfway`;
  if (hasSameContents !== undefined) return hasSameContents ? undefined : `${first} was edited after it was applied`;
  // Unlike the time of modification, this one also moves when an older file is put in its place.
  const touchedAt = Math.max(...paths.map((path) => entryAt(join(checkout, path))?.ctimeMs ?? Infinity));
  return Math.floor(touchedAt) <= (appliedAt ?? 0) ? undefined : `${first} may have been edited after it was applied`;
}
