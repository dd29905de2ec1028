import { setTimeout } from 'node:timers/promises';
import * as z from 'zod/mini';
import { until } from '../../../../system/async.js';
import type { Source } from '../../engine.js';
import type { DatabaseEntry } from '../../label.js';
import { applySettings, copyGrants, reassign, settingsOf } from './inherit.js';
import { inDatabase, type Server } from './server.js';
import { identifier, Session, sqlStateOf } from './session.js';

const entrySchema = z.object({ name: z.string(), owner: z.string(), comment: z.nullable(z.string()) });

/** Below this, writing the pages to the log beats the two checkpoints that copying the files needs. */
const largeBytes = 40_000_000;

export function listDatabases({ admin }: Server, prefix = ''): Promise<DatabaseEntry[]> {
  const query = `SELECT datname AS name, pg_get_userbyid(datdba) AS owner,
    shobj_description(oid, 'pg_database') AS comment FROM pg_database WHERE starts_with(datname, $1) ORDER BY datname`;
  return admin.rows(entrySchema, query, [prefix]);
}

/** Creates a database that only `owner` can open: an empty one, or a copy in which all is the owner's. */
export async function createDatabase(server: Server, name: string, owner: string, source?: Source): Promise<void> {
  const { admin } = server;
  const database = identifier(name);
  const strategy = server.version >= 150_000 && source && source.bytes > largeBytes ? 'STRATEGY FILE_COPY' : '';
  const template = source ? `TEMPLATE ${identifier(source.name)} ${strategy}` : '';
  const create = `CREATE DATABASE ${database} OWNER ${identifier(owner)} ALLOW_CONNECTIONS false ${template}`;
  await (source?.inUse ? withoutConnections(server, [source.name], create) : admin.run(create));
  // On a task's own server there is nobody to keep out, and the roles that its migrations create must get in.
  const revoke = server.isPrivate ? '' : `REVOKE ALL ON DATABASE ${database} FROM PUBLIC`;
  await admin.run(`ALTER DATABASE ${database} ALLOW_CONNECTIONS true; ${revoke}`);
  if (!source) return handOverPublicSchema(server, name);
  if (source.role !== owner) await reassign(server, name, source.role, owner);
  // A copy lacks what `ALTER ... SET` did for the original. A role's general settings need copying only to another role.
  await applySettings(server, name, owner, await settingsOf(admin, source.name, source.role, source.role !== owner));
  if (server.isPrivate) await copyGrants(server, source.name, name);
}

/** From Postgres 15 it is the owner's by itself. Before, no migration or reset could drop it. */
async function handOverPublicSchema(server: Server, name: string): Promise<void> {
  if (server.version >= 150_000 || !server.isSuperuser) return;
  await inDatabase(server, name, async (session) => {
    const exists = await session.any(`SELECT FROM pg_namespace WHERE nspname = 'public'`);
    if (exists) await session.run('ALTER SCHEMA public OWNER TO pg_database_owner');
  });
}

export const dropping = (name: string): string => `DROP DATABASE IF EXISTS ${identifier(name)} WITH (FORCE)`;

/** The caller has proved that the database is ours. */
export async function dropDatabase({ admin }: Server, name: string): Promise<void> {
  try {
    await admin.run(dropping(name));
  } catch (error) {
    // A task may have marked a database of its own as a template, which cannot be dropped as it is.
    if (sqlStateOf(error) !== '42809') throw error;
    await admin.run(`ALTER DATABASE ${identifier(name)} IS_TEMPLATE false`);
    await admin.run(dropping(name));
  }
}

/** Ends the sessions in databases of ours. Says whether there were any. */
export function disconnect(session: Session, names: string[]): Promise<boolean> {
  const clients = `pg_stat_activity WHERE datname = ANY ($1) AND backend_type = 'client backend'`;
  return session.any(`SELECT pg_terminate_backend(pid) FROM ${clients}`, [names]);
}

/**
 * Runs statements that need databases of ours to have no sessions, though their clients may reconnect at once.
 * They shut out newcomers and then wait, so a second connection ends whoever slipped in before.
 * Forbidding connections would be simpler, and after a crash would leave a database that nobody can open.
 */
export async function withoutConnections({ admin }: Server, names: string[], sql: string): Promise<void> {
  // Postgres looks again only every 100 ms, so it pays to see the sessions gone first.
  await until(async () => !(await disconnect(admin, names)), 50);
  const running = admin.run(sql);
  const finished = Promise.allSettled([running]).then(() => true);
  const finishesSoon = (): Promise<boolean> => Promise.race([finished, setTimeout(80, false, { ref: false })]);
  if (!(await finishesSoon())) {
    await Session.with(admin.url, async (second) => {
      do await disconnect(second, names);
      while (!(await finishesSoon()));
    }).catch(() => {
      // The statements say what became of them.
    });
  }
  await running;
}
