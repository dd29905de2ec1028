import { basename, dirname } from 'node:path';
import * as z from 'zod/mini';
import { hash } from '../../../../../system/hash.js';
import { type Migrations, runnable } from '../../../migrations/appended.js';
import type { Contents, MigrationRow, MigrationsTable } from '../../../migrations/contents.js';
import { inDatabase, type Server } from '../server.js';
import type { Session } from '../session.js';

const overview = `WITH
  spaces AS (SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_|^information_schema$'),
  relations AS (SELECT * FROM pg_class WHERE relnamespace IN (TABLE spaces)),
  definitions (line) AS (
    SELECT nspname::text FROM pg_namespace WHERE oid IN (TABLE spaces) AND oid >= 16384
    UNION ALL SELECT concat(oid, relname, relrowsecurity) FROM relations
    UNION ALL SELECT concat(attrelid, attname, atttypid, atttypmod, attnotnull, atthasdef) FROM pg_attribute
      WHERE attrelid IN (SELECT oid FROM relations) AND attnum > 0
    UNION ALL SELECT concat(oid, typname) FROM pg_type WHERE oid >= 16384 AND typnamespace IN (TABLE spaces)
    UNION ALL SELECT concat(oid, proname, prosrc) FROM pg_proc WHERE oid >= 16384 AND pronamespace IN (TABLE spaces)
    UNION ALL SELECT concat(oid, conname) FROM pg_constraint WHERE connamespace IN (TABLE spaces)
    UNION ALL SELECT concat(oid, enumlabel) FROM pg_enum
    UNION ALL SELECT concat(oid, tgname) FROM pg_trigger
    UNION ALL SELECT concat(oid, polname) FROM pg_policy
    UNION ALL SELECT concat(extname, extversion) FROM pg_extension WHERE oid >= 16384)
SELECT count(*)::int AS objects,
  left(encode(sha256(convert_to(coalesce(string_agg(line, ',' ORDER BY line), ''), 'UTF8')), 'hex'), 16) AS shape,
  ARRAY(SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM relations
    WHERE CASE WHEN relkind = 'r' AND has_table_privilege(oid, 'SELECT') THEN pg_relation_size(oid) > 0 END
    ORDER BY oid) AS filled
FROM definitions`;

const overviewSchema = z.object({ objects: z.number(), shape: z.string(), filled: z.array(z.string()) });

/** Looks for the table of applied migrations, unless it is known. */
export function inspect(server: Server, name: string, migrations: Migrations, table?: string): Promise<Contents> {
  return inDatabase(server, name, async (session) => {
    const found = overviewSchema.parse((await session.run(overview))[0]);
    if (migrations.files.length === 0) return { ...found, toolTable: undefined };
    const isKnown = table && found.filled.includes(table);
    const reading = isKnown ? readTable(session, table, migrations) : findTable(session, found.filled, migrations);
    return { ...found, toolTable: await reading };
  });
}

const fieldsSchema = z.record(z.string(), z.unknown());
type Fields = z.output<typeof fieldsSchema>;

const likelyTable = /migrat|schema_?(version|history)|changelog|db_version|sequelizemeta/i;
const timestamp = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)?$/;
const checksum = /^[0-9a-f]{64}$/;
const uuid = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const incidental = /^(batch|installed_rank|installed_by|execution_time|applied_steps_count|logs|committed)$/;

/** Finds the migrations table among `tables` by what it holds, so that it works for tools that we have never heard of. */
async function findTable(session: Session, tables: string[], migrations: Migrations): Promise<Contents['toolTable']> {
  // A policy that needs one of the app's own settings may make a table unreadable.
  const others = await namingFiles(session, tables, migrations).catch((): string[] => []);
  let best: { toolTable?: MigrationsTable; files: number } = { files: 0 };
  for (const table of tables.filter((table) => likelyTable.test(table) || others.includes(table))) {
    const toolTable = await readTable(session, table, migrations);
    const files = new Set(toolTable.rows.flatMap(({ paths }) => paths)).size;
    // A table of the app's may hold such a name or number by chance, but not once for each file.
    const isExact = toolTable.rows.every(({ paths }) => paths.length > 0) && files >= toolTable.rows.length;
    if (files > best.files && (isExact || likelyTable.test(table))) best = { toolTable, files };
  }
  return best.toolTable;
}

/** The tables whose first row holds the name of a migration file. */
async function namingFiles(session: Session, tables: string[], { files }: Migrations): Promise<string[]> {
  if (tables.length === 0) return [];
  const firstRows = tables.map(
    (table, index) =>
      `SELECT ${index} FROM (SELECT * FROM ${table} LIMIT 1) t, jsonb_each_text(to_jsonb(t.*))
       WHERE value = ANY ($1) OR (key = 'version' AND value = ANY ($2))`,
  );
  const paths = runnable(files).map(([path]) => path);
  const names = paths.flatMap(namesOf).filter((name) => !/^[1-9]\d?$/.test(name));
  const found = await session.column(z.number(), firstRows.join(' UNION '), [names, paths.flatMap(versionOf)]);
  return tables.filter((_, index) => found.includes(index));
}

async function readTable(session: Session, table: string, migrations: Migrations): Promise<MigrationsTable> {
  const rows = await session.column(
    fieldsSchema,
    `SELECT to_jsonb(t.*) || jsonb_build_object('committed',
       CASE WHEN current_setting('track_commit_timestamp')::bool THEN pg_xact_commit_timestamp(xmin) END)
     FROM ${table} t LIMIT 20000`,
  );
  return { table, rows: rows.map(interpreter(migrations)) };
}

/** What tools call a migration: its path, its file's name with or without endings, or its folder's name. */
function namesOf(path: string): string[] {
  const file = basename(path);
  if (/^(migration|ops|up|down)\.\w+$/.test(file)) return [path, basename(dirname(path))];
  return [path, file, file.replace(/\.\w+$/, ''), file.replace(/[.-](up|down|do|undo)\.\w+$/, '')];
}

function versionOf(path: string): string[] {
  const digits = /^[Vv]?(\d+)/.exec(namesOf(path)[1] ?? '')?.[1];
  return digits === undefined ? [] : [digits, digits.replace(/^0+(?=\d)/, '')];
}

function interpreter(migrations: Migrations): (fields: Fields) => MigrationRow {
  const hashes = new Map(runnable(migrations.files));
  const index = new Map<string, string[]>();
  const add = (key: string, path: string): unknown => index.set(key, [...(index.get(key) ?? []), path]);
  for (const path of hashes.keys()) {
    for (const name of namesOf(path)) add(`name ${name}`, path);
    for (const version of versionOf(path)) add(`version ${version}`, path);
  }
  for (const [path, when] of migrations.journal) add(`when ${when}`, path);
  const kindOf = (column: string): string =>
    column === 'created_at' ? 'when' : /^(version(_id)?|timestamp)$/.test(column) ? 'version' : 'name';

  return (fields) => {
    const texts = Object.values(fields).filter((value) => typeof value === 'string');
    const telling = Object.entries(fields).filter(([column, value]) => {
      const isSerial = column === 'id' && (typeof value === 'number' || uuid.test(String(value)));
      return value !== null && !isSerial && !incidental.test(column) && !timestamp.test(String(value));
    });
    const named = telling.flatMap(([column, value]) => [
      ...(index.get(`name ${value}`) ?? []),
      ...(index.get(`${kindOf(column)} ${value}`) ?? []),
    ]);
    const paths = [...new Set(named)];
    // Drizzle and Prisma note the file's SHA-256, with which our own hash begins. Prisma 8's hashes are of no file.
    const [sum] = Object.entries(fields).flatMap(([column, value]) =>
      !/^(migration|\w+_(core|profile))_hash$/.test(column) && checksum.test(String(value)) ? String(value) : [],
    );
    const times = texts.filter((text) => timestamp.exec(text)?.[1]).map(Date.parse);
    return {
      id: hash(telling, 8),
      paths,
      hasSameContents: sum === undefined ? undefined : paths.some((path) => sum.startsWith(hashes.get(path) ?? '?')),
      appliedAt: times.length > 0 ? Math.min(...times) : undefined,
      failed: fields.finished_at === null || fields.dirty === true || fields.success === false,
      hasBatch: 'batch' in fields,
    };
  };
}
