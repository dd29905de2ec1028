import { codeOf, fallbacksInCode } from './code.js';
import { type Connection, connectionsIn, draftConnection, hostAndPort } from './connections.js';
import type { Draft } from './draft.js';
import type { Project } from './project.js';
import { variablesReadBy } from './settings.js';

export const postgresDialect = /^(pg|pgsql|postgres|postgresql|pg-native)$/;
export const postgresUrl = /^postgres(ql)?:\/\//;

/** The names that frameworks and hosts give to the application's own database. */
const ownUrl =
  /^(TEST_|SHADOW_)?(DIRECT_)?(DATABASE|DB|POSTGRES|POSTGRESQL|PG|DIRECT)_?(PRISMA_|DIRECT_|TEST_|SHADOW_)?(UR[LI]|CONNECTION_STRING)(_NON_POOLING|_UNPOOLED|_NO_SSL|_DIRECT|_TEST)?$/;

/** Words in a part's name that tell of a use of the application's database, and not of another database. */
const uses = /^(TEST(ING)?|SHADOW|DEV(ELOPMENT)?|LOCAL|READ|WRITE|REPLICA)$/;
const dialectWords = ['CLIENT', 'CONNECTION', 'DIALECT', 'TYPE', 'DRIVER'];

/** What the migration tool asks of the variables. */
interface Needs {
  /** The variables that its configuration reads. */
  variables: string[];
  /** The `migrate` of a database for tests. */
  migrate: unknown;
}

/** The variable with which the env files choose Postgres among several kinds of database, if they do. */
export function postgresChoiceIn(project: Project, settings: Map<string, string>): string | undefined {
  return connectionsIn(project, [...settings.keys()], settings)
    .flatMap(({ pattern }) => dialectWords.map((word) => pattern.replace('*', word)))
    .find((key) => postgresDialect.test(settings.get(key) ?? ''));
}

/** Points the variables of the application's database at the task's. Says whether the main one has any. */
export function draftDatabaseVariables(
  draft: Draft,
  project: Project,
  declared: Map<string, string>,
  needs: Needs,
): boolean {
  const inCode = fallbacksInCode(project).filter(({ key, value }) => ownUrl.test(key) && postgresUrl.test(value));
  const unset = [...needs.variables, ...inCode.map(({ key }) => key)].map((key) => [key, ''] as const);
  const settings = new Map([...unset, ...declared]);
  const draftAll = (keys: string[]): boolean => {
    const hasUrl = draftUrls(draft, keys, settings, needs);
    const own = ownAmong(connectionsIn(project, keys, settings), settings, needs, hasUrl);
    for (const connection of own) draftParts(draft, connection, settings, needs);
    return hasUrl || own.some(({ hostKey }) => databaseFor(hostKey) === 'main');
  };
  if (draftAll([...settings.keys()])) return true;
  return draftAll([...new Set(codeOf(project).flatMap(({ text }) => variablesReadBy(text)))]);
}

function databaseFor(key: string): string {
  return /(^|_)SHADOW_/.test(key) ? 'shadow' : /(^|_)TEST(ING)?(_|$)/.test(key) ? 'test' : 'main';
}

/** Adds the database that a variable is for, and gives the start of its references. */
function provideFor(draft: Draft, key: string, { migrate }: Needs): string {
  const name = databaseFor(key);
  if (name !== 'main') draft.set(['databases', name], name === 'test' ? { migrate } : {});
  return `databases.${name}`;
}

function draftUrls(draft: Draft, keys: string[], settings: Map<string, string>, needs: Needs): boolean {
  const isRead = (key: string): boolean => needs.variables.includes(key) && /UR[LI]|STRING/.test(key);
  const candidates = keys.filter((key) => {
    const value = settings.get(key) ?? '';
    if (hostAndPort.test(value)) return false;
    return postgresUrl.test(value) || isRead(key) || (ownUrl.test(key) && !/^(?!postgres)\w+:\/\//.test(value));
  });
  const own = candidates.filter((key) => ownUrl.test(key) || isRead(key) || candidates.length === 1);
  for (const key of own) {
    // Prisma keeps its tables in the schema that the URL names.
    const schema = /[?&](schema=(?!public\b)\w+)/.exec(settings.get(key) ?? '')?.[1];
    draft.set(['env', key], `\${${provideFor(draft, key, needs)}.url}${schema ? `?${schema}` : ''}`);
  }
  return own.some((key) => databaseFor(key) === 'main');
}

/** Tells the application's own database, as in `DB_*` or `SHOP_DB_*`, from another's, as in `ANALYTICS_DB_*`. */
function ownAmong(all: Connection[], settings: Map<string, string>, needs: Needs, hasUrl: boolean): Connection[] {
  const connections = all.filter(({ engine }) => engine === 'postgres' || engine === 'sql');
  const ownerOf = ({ qualifiers }: Connection): string => qualifiers.filter((word) => !uses.test(word)).join('_');
  const countUnder = (prefix: string): number => [...settings.keys()].filter((key) => key.startsWith(prefix)).length;
  const evident = connections.filter((connection) => {
    const owner = ownerOf(connection);
    // A project's own prefix is on more than its database.
    const isProjects =
      countUnder(`${owner}_`) > Math.max(settings.size / 2, countUnder(connection.pattern.split('*')[0] ?? ''));
    return owner === '' || isProjects || needs.variables.includes(connection.hostKey);
  });
  const owners = new Set((evident.length > 0 || hasUrl ? evident : connections).map(ownerOf));
  return evident.length > 0 || owners.size === 1 ? connections.filter((one) => owners.has(ownerOf(one))) : [];
}

function draftParts(draft: Draft, connection: Connection, settings: Map<string, string>, needs: Needs): void {
  const database = provideFor(draft, connection.hostKey, needs);
  const references = ['host', 'port', 'name', 'user', 'password'].map((field) => [field, `\${${database}.${field}}`]);
  draftConnection(draft, connection, settings, { ...Object.fromEntries(references), socket: '' });

  const keyOf = (word: string): string => connection.pattern.replace('*', word);
  for (const word of dialectWords) {
    const [key, value] = [keyOf(word), settings.get(keyOf(word))];
    if (value === undefined || postgresDialect.test(value) || draft.has(['env', key])) continue;
    const name = /^(CLIENT|CONNECTION)$/.test(word) ? 'pg' : 'postgres';
    draft.set(['env', key], name, `${key} chooses among databases. Tasks use Postgres, whose driver is installed.`);
  }
  for (const key of ['SSL', 'TLS', 'SSL_ENABLED', 'TLS_ENABLED'].map(keyOf)) {
    if (settings.get(key) === 'true') draft.set(['env', key], 'false');
  }
}
