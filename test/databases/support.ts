import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { afterAll, expect, onTestFinished } from 'vitest';
import { audit } from '../support/audit.js';
import { librarySandbox } from '../support/library.js';
import { builtInServer, column, migrator, ownServer, query, requirePg } from '../support/postgres.js';

export const builtIn = 'the built-in server';
export const asSuperuser = "a superuser's server";
export const withRoles = 'a server where we may create roles';
export const withoutRoles = 'a server where we may only create databases';
export const everyServer = [builtIn, asSuperuser, withRoles, withoutRoles];

const rights = { [asSuperuser]: 'superuser', [withRoles]: 'createdb createrole', [withoutRoles]: 'createdb' };

const shared = {};
afterAll(() => shared.stop?.());

/** One server of the user's for a whole test file, started when the first test asks. */
export function usersServer() {
  shared.server ??= ownServer((stop) => Object.assign(shared, { stop }));
  return shared.server;
}

/**
 * A repository whose profile has one migrated database, on a server of that kind.
 * `describe(step, box)` gives more `files`, and what to add to the `profile`.
 */
export async function shop(kind, migrations = undefined, describe = () => ({})) {
  const own = rights[kind] && (await usersServer());
  const user = `dev_${randomUUID().slice(0, 8)}`;
  const password = `p@ss/${randomUUID()}`;
  if (own) await query(own.url, `create role ${user} login ${rights[kind]} password '${password}'`);
  const url = own && `postgres://${user}:${encodeURIComponent(password)}@127.0.0.1:${own.port}`;
  const before = own
    ? { databases: (await own.databases()).sort(), roles: (await own.roles()).sort() }
    : { databases: [], roles: [] };

  const box = librarySandbox(own ? { SERVER_URL: url } : {});
  const tool = migrator(box, migrations);
  const { files, profile: extra } = describe(tool.step, box);
  const postgres = { server: own ? '${hostEnv.SERVER_URL}' : 'shared' };
  const profile = { postgres, databases: { main: { migrate: tool.step } }, ...extra };
  const repo = await box.repo({ ...tool.files, ...files, 'isolation.yaml': profile }, { origin: false });
  const server = () => own || builtInServer(box.home);
  const added = async (what) => (await server()[what]()).filter((name) => !before[what].includes(name));
  const isolate = (...args) => box.json(repo, args);
  return {
    box,
    repo,
    profile,
    user,
    password,
    server,
    isolate,
    runs: tool.runs,
    /** Gives the task, with its main database's `url`. */
    up: (name) => isolate('up', name).then((task) => ({ ...task, url: task.databases.main.url })),
    failure: async (...args) => (await box.json(repo, args, { status: 1 })).error,
    databases: () => added('databases'),
    templates: async () => (await added('databases')).filter((name) => name.startsWith('isolate_template_')),
    /** `running` has the pids of the test's own programs. */
    async expectNothingLeft(running = []) {
      await isolate('down', '--all', '--force');
      const { databases, roles, worktrees, claims, processes } = await audit(box, repo, { servers: own ? [own] : [] });
      expect({ databases, roles }).toEqual(before);
      expect([worktrees, claims, processes.map((entry) => Number.parseInt(entry, 10))]).toEqual([[], [], running]);
    },
  };
}

export const items = (url) => column(url, 'select name from items order by 1');
export const addItem = (url, name) => query(url, 'insert into items values ($1)', [name]);

/** A connection that stays open until the test ends. */
export async function session(url) {
  const client = new pg.Client({ connectionString: url });
  client.on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

/** Waits until a statement that begins so is waiting for a lock. */
export function blocked(url, statement) {
  const waiting = "select 1 from pg_stat_activity where wait_event_type = 'Lock' and starts_with(query, $1)";
  return expect.poll(() => column(url, waiting, [statement]), { timeout: 60_000 }).not.toEqual([]);
}

/** A command that runs SQL on `DATABASE_URL`, with the script `sql.cjs` below. */
export const sql = (text) => `node sql.cjs "${text}"`;
export const sqlScript = {
  'sql.cjs': `const client = new (${requirePg}.Client)(process.env.DATABASE_URL);
client.connect().then(() => client.query(process.argv[2])).finally(() => client.end());`,
};
