import * as z from 'zod/mini';
import type { Progress } from '../../../../progress.js';
import type { ServerRecord } from '../../../../task/record.js';
import type { DatabaseServer } from '../../engine.js';
import { connectionLimit } from './built-in/running.js';
import { createDatabase, disconnect, dropDatabase, dropping, listDatabases, withoutConnections } from './databases.js';
import { dropRole, ensureRole, loginWith, putRole } from './roles.js';
import { openServer, type Server } from './server.js';
import { identifier, literal, ServerFull, sqlStateOf } from './session.js';

export async function connect(record: ServerRecord, progress: Progress, mayRestart?: boolean): Promise<DatabaseServer> {
  const server = await openServer(record, progress, mayRestart);
  const { admin } = server;
  return {
    ...server,
    list: (prefix) => listDatabases(server, prefix),
    find: async (name) => (await listDatabases(server, name)).find((entry) => entry.name === name),
    sizeOf: async (name) => (await admin.column(z.number(), 'SELECT pg_database_size($1)::float8', [name]))[0] ?? 0,
    create: (name, owner, source) => createDatabase(server, name, owner, source),
    import: async (url, target) => (await import('./copy.js')).copyFrom(server, url, target),
    grantFor: (settings) => `GRANT SET ON PARAMETER ${settings} TO ${identifier(server.user)}`,
    label: async (name, label) => void (await admin.run(commenting(name, label))),
    async seal(name, template) {
      await admin.run(sealing(name));
      if (!template) return void (await disconnect(admin, [name]));
      // The role must not own the template, or that would pass to the first task with all the rest.
      await admin.run(`ALTER DATABASE ${identifier(name)} OWNER TO CURRENT_USER`);
      if (server.createsRoles) await admin.run(`ALTER ROLE ${identifier(template.role)} NOLOGIN`);
    },
    rename: (from, to) => withoutConnections(server, [from], renaming(from, to)),
    async swap({ draft, name, retired }, label) {
      const keeping = label ? [commenting(retired, label), sealing(retired)] : [];
      const statements = [renaming(name, retired), renaming(draft, name), ...keeping];
      // In one transaction, so a crash leaves the old data or the new.
      await withoutConnections(server, [name, draft], statements.join(';'));
      // A drop waits for a checkpoint, which takes longer than all the rest. Should it not happen, a later command does it.
      if (!label) admin.runOnClose(dropping(retired));
    },
    drop: (name) => dropDatabase(server, name),
    flush: async () => void (server.isSuperuser && (await admin.run('CHECKPOINT'))),
    requireRoom: (wanted) => requireRoom(server, wanted),
    async sessionsFrom(ports, own, role) {
      const rows = await admin.rows(
        z.object({ port: z.number(), database: z.string() }),
        `SELECT client_port AS port, datname AS database FROM pg_stat_activity
         WHERE client_port = ANY($1) AND datname <> ALL($2) AND NOT (usename = $3 AND datname = 'postgres')`,
        [ports, own, role],
      );
      return new Map(rows.map(({ port, database }) => [port, database]));
    },
    putRole: (role, password) => putRole(server, role, password),
    ensureRole: (role, password) => ensureRole(server, role, password),
    async dropRole(role, options) {
      try {
        await dropRole(server, role);
        return true;
      } catch (error) {
        if (options?.mayStay && sqlStateOf(error) === dependentObjectsExist) return false;
        throw error;
      }
    },
    async handOver(names, login) {
      const statements = names.map(([from, to]) => renaming(from, to));
      if (login) {
        statements.push(`ALTER ROLE ${identifier(login.from)} RENAME TO ${identifier(login.to)}`);
        statements.push(`ALTER ROLE ${identifier(login.to)} ${loginWith(login.password)}`);
      }
      await admin.run(statements.join(';'));
    },
    steps: async () => (await import('./steps.js')).stepTools(server),
  };
}

const dependentObjectsExist = '2BP01';

const commenting = (name: string, label: object): string =>
  `COMMENT ON DATABASE ${identifier(name)} IS ${literal(JSON.stringify(label))}`;

/** A database that admits nobody can be copied at any time, and cannot change. */
const sealing = (name: string): string => `ALTER DATABASE ${identifier(name)} ALLOW_CONNECTIONS false`;

const renaming = (from: string, to: string): string => `ALTER DATABASE ${identifier(from)} RENAME TO ${identifier(to)}`;

const usageSchema = z.object({ limit: z.number(), reserved: z.number(), used: z.number() });

const others = `pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`;

/**
 * Fails unless `wanted` more connections fit beside everyone else's. Postgres keeps its last slots for superusers, so
 * that we got in does not show that a task can.
 */
async function requireRoom({ admin, isSuperuser, isPrivate, record }: Server, wanted = 1): Promise<void> {
  if (!isSuperuser || isPrivate) return;
  const [row] = await admin.run(
    `SELECT current_setting('max_connections')::int AS "limit", (SELECT count(*)::int FROM ${others}) AS used,
       current_setting('superuser_reserved_connections')::int
         + coalesce(current_setting('reserved_connections', true)::int, 0) AS reserved`,
  );
  const { limit, reserved, used } = usageSchema.parse(row);
  if (used + wanted <= limit - reserved) return;
  const busiest = await admin.column(
    z.string(),
    `SELECT format('%s (%s)', datname, count(*)) FROM ${others} GROUP BY datname ORDER BY count(*) DESC, 1 LIMIT 3`,
  );
  const isBuiltIn = 'cluster' in record;
  const server = isBuiltIn ? 'The built-in Postgres server' : 'The server under `postgres.server`';
  const remedy = isBuiltIn
    ? limit < connectionLimit
      ? 'An older version started it, and after `isolate shutdown` it allows more.'
      : 'With `postgres.server: task`, each new task has a server of its own.'
    : 'Or raise its `max_connections`.';
  throw new ServerFull(
    `${server} has no connection left for this task: ${used} are open, and it allows ${limit - reserved}. Most go to ${busiest.join(', ')}.`,
    remedy,
  );
}
