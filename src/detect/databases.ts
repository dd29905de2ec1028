import type { Draft } from './draft.js';
import { findMigrations } from './migrations/find.js';
import type { Migrations, Step } from './migrations/place.js';
import { findSeed } from './migrations/seed.js';
import { type Project, sideline, sourceOf, uses } from './project.js';

const drivers = ['pg', 'postgres', 'pg-promise', 'slonik', '@vercel/postgres', '@neondatabase/serverless'];
const postgresDialect = /^(pg|pgsql|postgres|postgresql|pg-native)$/;
const fileDialect = /sqlite|libsql|turso/;
const postgresUrl = /^postgres(ql)?:\/\//;
const settingsFile =
  /(^|\/)(config\/[^/]+|config|database|knexfile|ormconfig|data-source)\.(json|ya?ml|toml|[cm]?[jt]s)$/;

/** The names that frameworks and hosts give to the application's own database. */
const ownUrl =
  /^(TEST_|SHADOW_)?(DIRECT_)?(DATABASE|DB|POSTGRES|POSTGRESQL|PG|DIRECT)_?(PRISMA_|DIRECT_|TEST_|SHADOW_)?(UR[LI]|CONNECTION_STRING)(_NON_POOLING|_UNPOOLED|_NO_SSL|_DIRECT|_TEST)?$/;
const connectionPart = /^(PG|PG_|POSTGRES_|POSTGRESQL_|DB_|DATABASE_)([A-Z_]+)$/;
const referenceOfPart: Record<string, string> = {
  HOST: 'host',
  HOSTNAME: 'host',
  PORT: 'port',
  NAME: 'name',
  DB: 'name',
  DATABASE: 'name',
  USER: 'user',
  USERNAME: 'user',
  PASSWORD: 'password',
  PASS: 'password',
};

export function draftDatabases(draft: Draft, project: Project, declared: Map<string, string>): void {
  const [migrations, ...others] = findMigrations(project);
  const settings = new Map([...(migrations?.variables ?? []).map((key) => [key, ''] as const), ...declared]);
  if (migrations?.generate) draft.append('setup', plain(migrations.generate), 'Prisma writes its client in each task.');

  const hasDriver = project.packages.some((pkg) => uses(pkg, ...drivers));
  const hasUrl = [...settings.values()].some((value) => postgresUrl.test(value));
  const isPostgres = migrations?.dialect ? postgresDialect.test(migrations.dialect) : hasDriver || hasUrl;
  if (!isPostgres) {
    if (migrations) draftOtherDatabase(draft, migrations);
    return;
  }

  const migrate = migrations && plain(migrations.migrate);
  const seed = migrations && findSeed(draft, project, migrations);
  const source = migrations?.migrate.inputs?.[0]?.replace('/**', '');
  draft.set(
    ['databases', 'main'],
    { migrate, seed },
    migrations && `${migrations.tool} builds each task's Postgres database${source ? ` from ${source}` : ''}.`,
  );
  if (!migrations)
    draft.leave('No migrations were found, so databases start empty. Add `migrate` under `databases.main`.');
  else if (!source)
    draft.leave('No migration files were found. Name them in `inputs`, so that they run once for all tasks.');
  for (const { tool, pkg } of others) {
    draft.leave(`${tool} in ${pkg.folder} has migrations too. Add them to \`migrate\`, or give them a database.`);
  }

  const hasParts = draftParts(draft, settings);
  const hasUrls = draftUrls(draft, settings, migrations);
  if (!hasUrls && (!hasParts || migrations?.tool === 'psql')) {
    draft.set(
      ['env', 'DATABASE_URL'],
      '${databases.main.url}',
      'No file names a variable for the database, so tasks get the usual one, DATABASE_URL.',
    );
  }
  const fixed = project.files.filter((file) => holdsConnection(project, file));
  if (fixed.length > 0) {
    draft.leave(
      `A database on this machine is named in ${fixed.join(', ')}. Before the first \`up\`, make sure that the task's variables win over it, or tasks will migrate that one.`,
    );
  }
}

/** Whether this is a configuration file that spells out a local database, by its URL or by its host and name. */
function holdsConnection(project: Project, file: string): boolean {
  if (!settingsFile.test(file) || sideline.test(file) || /test|example|sample|prod/.test(file)) return false;
  const source = sourceOf(project, file).replace(/^\s*(#|\/\/|\/?\*).*/gm, '');
  const quote = /\.ya?ml$/.test(file) ? `["']?` : `["']`;
  const gives = (key: string, value: string): boolean =>
    new RegExp(`\\b${key}["']?\\s*[:=]\\s*${quote}${value}`).test(source);
  const local = '(localhost|127\\.0\\.0\\.1)';
  return gives('\\w+', `postgres(ql)?://([^/\\s]*@)?${local}`) || (gives('host', local) && gives('database', '\\w'));
}

/** A step with no inputs is written as its command. */
function plain(step: Step): Step | string {
  return step.inputs?.length ? step : step.run;
}

function draftOtherDatabase(draft: Draft, { tool, dialect, migrate }: Migrations): void {
  if (dialect && fileDialect.test(dialect)) {
    draft.leave(
      `${tool} uses ${dialect}. If its file lies inside the checkout, each task has its own: add \`${migrate.run}\` under \`setup\`.`,
    );
  } else {
    draft.leave(
      `The database ${dialect ? `is ${dialect}` : 'does not seem to be Postgres'}, so tasks neither copy nor migrate it. Run one under \`compose\`, or list yours under \`shared\`.`,
    );
  }
}

/** For projects that spell their connection as `DB_HOST`, `DB_NAME` and so on. */
function draftParts(draft: Draft, settings: Map<string, string>): boolean {
  let found = false;
  for (const [key, value] of settings) {
    const [, prefix, part = ''] = connectionPart.exec(key) ?? [];
    if (!prefix || !(settings.has(`${prefix}HOST`) || settings.has(`${prefix}HOSTNAME`))) continue;
    found = true;
    if (referenceOfPart[part]) {
      draft.set(['env', key], `\${databases.main.${referenceOfPart[part]}}`);
    } else if (/^(CLIENT|CONNECTION|DIALECT|TYPE|DRIVER)$/.test(part) && !postgresDialect.test(value)) {
      const name = /^(CLIENT|CONNECTION)$/.test(part) ? 'pg' : 'postgres';
      draft.set(['env', key], name, `${key} chooses among databases. Tasks use Postgres, whose driver is installed.`);
    } else if (part === 'SSL' && value === 'true') {
      draft.set(['env', key], 'false');
    }
  }
  return found;
}

function draftUrls(draft: Draft, settings: Map<string, string>, migrations?: Migrations): boolean {
  const isRead = (key: string): boolean => Boolean(migrations?.variables.includes(key)) && /UR[LI]|STRING/.test(key);
  const candidates = [...settings].filter(
    ([key, value]) =>
      postgresUrl.test(value) || isRead(key) || (ownUrl.test(key) && !/^(?!postgres)\w+:\/\//.test(value)),
  );
  for (const [key, value] of candidates) {
    if (!ownUrl.test(key) && !isRead(key) && candidates.length > 1) continue;
    const name = /(^|_)SHADOW_/.test(key) ? 'shadow' : /(^|_)TEST(_|$)/.test(key) ? 'test' : 'main';
    if (name !== 'main')
      draft.set(['databases', name], name === 'test' && migrations ? { migrate: plain(migrations.migrate) } : {});
    // Prisma keeps its tables in the schema that the URL names.
    const schema = /[?&](schema=(?!public\b)\w+)/.exec(value)?.[1];
    draft.set(['env', key], `\${databases.${name}.url}${schema ? `?${schema}` : ''}`);
  }
  return candidates.some(([key]) => draft.has(['env', key]) && !/SHADOW|TEST/.test(key));
}
