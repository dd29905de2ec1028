import pg from 'pg';
import * as z from 'zod/mini';
import { codeOf, IsolateError, messageOf } from '../../errors.js';
import type { Progress } from '../../progress.js';
import type { ServerRecord } from '../../state/record.js';
import { hash } from '../../system/hash.js';
import { redact } from '../../system/secrets.js';
import { adminUrl } from './cluster.js';
import { clusterOf } from './running.js';
import { partsOf, urlFor } from './urls.js';
import { ensureRunning } from './wake.js';

export const identifier = pg.escapeIdentifier;
export const literal = pg.escapeLiteral;

const factsSchema = z.object({
  version: z.number(),
  user: z.string(),
  isSuperuser: z.boolean(),
  createsRoles: z.boolean(),
  createsDatabases: z.boolean(),
});

/** One connection to one database. */
export class Session {
  readonly url: string;
  readonly #client: pg.Client;

  private constructor(url: string) {
    this.url = url;
    // What the URL leaves out must not come from the caller's PG variables, which may be a task's.
    const fixed = { ssl: false, options: '-c statement_timeout=0', application_name: 'isolate' };
    this.#client = new pg.Client({ ...fixed, connectionString: url, connectionTimeoutMillis: 30_000 });
    // A connection that is lost fails the next query, which is where it is reported.
    this.#client.on('error', () => {});
  }

  static async with<T>(url: string, work: (session: Session) => Promise<T>): Promise<T> {
    const session = new Session(url);
    try {
      await session.#client.connect().catch((error: unknown) => {
        throw session.#failure(error, 'Check that the server runs and that its URL is right, then try again.');
      });
      return await work(session);
    } finally {
      await session.#client.end();
    }
  }

  async run(sql: string, parameters?: unknown[]): Promise<unknown[]> {
    try {
      return (await this.#client.query(sql, parameters)).rows;
    } catch (error) {
      throw this.#failure(error, 'Fix what Postgres reports, then run the command again.');
    }
  }

  async rows<Row extends z.ZodMiniType>(row: Row, sql: string, parameters?: unknown[]): Promise<z.output<Row>[]> {
    return z.array(row).parse(await this.run(sql, parameters));
  }

  /**
   * The server finishes a statement even when its client has been killed, and holds this lock until it has.
   * So whoever comes next never drops a database that is still being created.
   */
  async withLock<T>(name: string, work: () => Promise<T>): Promise<T> {
    const key = [BigInt(`0x${hash(name, 15)}`).toString()];
    await this.run('SELECT pg_advisory_lock($1)', key);
    try {
      return await work();
    } finally {
      // If the connection has gone, so has the lock.
      await this.run('SELECT pg_advisory_unlock($1)', key).catch(() => {});
    }
  }

  #failure(cause: unknown, hint: string): IsolateError {
    const { host, port } = partsOf(this.url);
    const message = `Postgres at ${host}:${port}: ${redact(messageOf(cause))}`;
    return new IsolateError('postgres_failed', message, hint, { cause });
  }
}

/** Postgres's own code for the failure of a statement. */
export const sqlStateOf = (error: unknown): string | undefined => codeOf(error instanceof Error ? error.cause : error);

/** A server, reached as the user who creates databases on it. */
export interface Server extends z.output<typeof factsSchema> {
  record: ServerRecord;
  admin: Session;
}

export async function withServer<T>(
  record: ServerRecord,
  progress: Progress,
  work: (server: Server) => Promise<T>,
): Promise<T> {
  await ensureRunning(record, progress);
  return Session.with('url' in record ? record.url : adminUrl(clusterOf(record.cluster)), async (admin) => {
    const [facts] = await admin.run(
      `SELECT current_setting('server_version_num')::int AS version, rolname AS user, rolsuper AS "isSuperuser",
         rolsuper OR rolcreaterole AS "createsRoles", rolsuper OR rolcreatedb AS "createsDatabases"
       FROM pg_roles WHERE rolname = current_user`,
    );
    return work({ ...factsSchema.parse(facts), record, admin });
  });
}

export function inDatabase<T>(server: Server, database: string, work: (session: Session) => Promise<T>): Promise<T> {
  return Session.with(urlFor(server.admin.url, { database }), work);
}
