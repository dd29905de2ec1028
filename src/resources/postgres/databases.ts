import * as z from 'zod/mini';
import { identifier, inDatabase, literal, type Server, sqlStateOf } from './server.js';

const entrySchema = z.object({
  name: z.string(),
  owner: z.string(),
  comment: z.nullable(z.string()),
});

export type DatabaseEntry = z.output<typeof entrySchema>;

/** A database to copy, and the role that owns what is in it. */
export interface Source {
  name: string;
  role: string;
  bytes: number;
}

/** Below this, writing the pages to the log beats the two checkpoints that copying the files needs. */
const largeBytes = 40_000_000;

export function listDatabases({ admin }: Server): Promise<DatabaseEntry[]> {
  return admin.rows(
    entrySchema,
    `SELECT datname AS name, pg_get_userbyid(datdba) AS owner, shobj_description(oid, 'pg_database') AS comment
     FROM pg_database`,
  );
}

export async function findDatabase(server: Server, name: string): Promise<DatabaseEntry | undefined> {
  return (await listDatabases(server)).find((entry) => entry.name === name);
}

/** Creates a database that only `owner` can open: an empty one, or a copy in which all is the owner's. */
export async function createDatabase(server: Server, name: string, owner: string, source?: Source): Promise<void> {
  const [database, role] = [identifier(name), identifier(owner)];
  const strategy = server.version >= 150_000 && source && source.bytes > largeBytes ? 'STRATEGY FILE_COPY' : '';
  const template = source ? `TEMPLATE ${identifier(source.name)} ${strategy}` : '';
  await server.admin.run(`CREATE DATABASE ${database} OWNER ${role} ${template}`);
  await server.admin.run(`REVOKE ALL ON DATABASE ${database} FROM PUBLIC`);
  if (!source) return;
  if (source.role !== owner) {
    await inDatabase(server, name, (session) => session.run(`REASSIGN OWNED BY ${identifier(source.role)} TO ${role}`));
  }
  await copySettings(server, source, name, owner);
}

/** A copy lacks what `ALTER DATABASE ... SET` and `ALTER ROLE ... SET` did for the original. */
async function copySettings({ admin, user }: Server, source: Source, name: string, owner: string): Promise<void> {
  const settings = await admin.rows(
    z.object({ forRole: z.boolean(), setting: z.string() }),
    `SELECT setrole <> 0 AS "forRole", unnest(setconfig) AS setting
     FROM pg_db_role_setting LEFT JOIN pg_database d ON d.oid = setdatabase LEFT JOIN pg_roles r ON r.oid = setrole
     WHERE (datname = $1 AND (setrole = 0 OR rolname = $2)) OR (setdatabase = 0 AND rolname = $2 AND rolname <> $3)
     ORDER BY setdatabase`,
    [source.name, source.role, user],
  );
  for (const { forRole, setting } of settings) {
    const split = setting.indexOf('=');
    const [parameter, value] = [setting.slice(0, split), setting.slice(split + 1)];
    const target = forRole ? `ROLE ${identifier(owner)} IN DATABASE` : 'DATABASE';
    // Going through the current value spares us the quoting of lists such as search_path.
    await admin.run(
      `SELECT set_config(${literal(parameter)}, ${literal(value)}, true);
       ALTER ${target} ${identifier(name)} SET ${identifier(parameter)} FROM CURRENT`,
    );
  }
}

export async function commentOn({ admin }: Server, name: string, comment: string): Promise<void> {
  await admin.run(`COMMENT ON DATABASE ${identifier(name)} IS ${literal(comment)}`);
}

/** Ends the sessions in a database of ours. */
export async function disconnect({ admin }: Server, name: string): Promise<void> {
  await admin.run(
    `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1 AND backend_type = 'client backend'`,
    [name],
  );
}

export async function renameDatabase(server: Server, from: string, to: string): Promise<void> {
  await disconnect(server, from);
  await server.admin.run(`ALTER DATABASE ${identifier(from)} RENAME TO ${identifier(to)}`);
}

/** The caller has proved that the database is ours. */
export async function dropDatabase({ admin }: Server, name: string): Promise<void> {
  const drop = `DROP DATABASE IF EXISTS ${identifier(name)} WITH (FORCE)`;
  try {
    await admin.run(drop);
  } catch (error) {
    // A task may have marked a database of its own as a template, which cannot be dropped as it is.
    if (sqlStateOf(error) !== '42809') throw error;
    await admin.run(`ALTER DATABASE ${identifier(name)} IS_TEMPLATE false`);
    await admin.run(drop);
  }
}

export async function sizeOf({ admin }: Server, name: string): Promise<number> {
  const [row] = await admin.rows(z.object({ size: z.number() }), 'SELECT pg_database_size($1)::float8 AS size', [name]);
  return row?.size ?? 0;
}

/** How many schemas, tables, types, functions and extensions people have put in the database. */
export function countObjects(server: Server, name: string): Promise<number> {
  const catalogs = ['pg_namespace', 'pg_class', 'pg_type', 'pg_proc', 'pg_extension'];
  const counts = catalogs.map((catalog) => `(SELECT count(*) FROM pg_catalog.${catalog} WHERE oid >= 16384)`);
  return inDatabase(server, name, async (session) => {
    const [row] = await session.rows(z.object({ count: z.number() }), `SELECT (${counts.join(' + ')})::int AS count`);
    return row?.count ?? 0;
  });
}
