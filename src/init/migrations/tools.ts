import { posix } from 'node:path';
import { quoteForShell } from '../../system/shell.js';
import { type Package, type Project, sideline, topPackage, uses } from '../project.js';
import { optionOf } from '../scripts.js';
import { variablesReadBy } from '../settings.js';
import { namedScript, runOf, scriptOrTool, scriptRunning, toolRun } from './calls.js';
import { folderNamedBy, type Migrations, migrationsFolder, type PackageView, setting, viewOf } from './package-view.js';
import { prismaConfigFile, prismaFiles, prismaSchema } from './prisma-client.js';
import { sqlFolder } from './sql-folder.js';

/** A tool's own configuration says more than a script's name, and that says more than a folder of SQL. */
export function findMigrations(project: Project): Migrations[] {
  const views = [...new Set([topPackage(project), ...project.packages])].map((pkg) => viewOf(project, pkg));
  for (const finders of [[prisma8, prisma, drizzle, knex, nodePgMigrate], [ownScript], [sqlFolder]]) {
    const found = views.flatMap((view) => finders.map((find) => find(view)).find(Boolean) ?? []);
    if (found.length > 0) return found;
  }
  return [];
}

export const prismaConfig = (view: PackageView): string => view.read(prismaConfigFile(view));

/** Beside Prisma 8, version 7 has a package and a command of its own. */
export const prismaCli = (pkg: Package): string => (uses(pkg, '@prisma/prisma7') ? 'prisma7' : 'prisma');

function prisma(view: PackageView): Migrations | undefined {
  const { pkg, files, read, inputs } = view;
  const schema = prismaSchema(view);
  if (!schema) return undefined;
  const cli = prismaCli(pkg);
  const config = prismaConfig(view);
  const datasource = /^\s*datasource\s[^}]*/m.exec(read(schema))?.[0] ?? '';
  const home = posix.dirname(schema);
  const isFound = config || pkg.prisma.schema || home === 'prisma' || home === '.';
  const flag = isFound ? '' : ` --schema ${quoteForShell(schema)}`;

  const configured = /\bmigrations\s*:\s*\{[^}]*?\bpath\s*:\s*["'`]([^"'`]+)/.exec(config)?.[1];
  const folder = [configured, `${home}/migrations`, `${home}/../migrations`].find((path) => inputs(path).length > 0);
  const models = inputs(...files.filter((file) => file.endsWith('.prisma') && posix.dirname(file) === home));
  const migrate = folder
    ? { run: scriptOrTool(pkg, /^prisma7? migrate deploy\b/, `${cli} migrate deploy${flag}`), inputs: inputs(folder) }
    : { run: scriptOrTool(pkg, /^prisma7? db push\b/, `${cli} db push${flag}`), inputs: models };
  const generate = /^\s*generator\s/m.test(read(schema))
    ? { run: scriptOrTool(pkg, /^prisma7? generate\b/, `${cli} generate${flag}`), ...prismaFiles(view) }
    : undefined;
  const dialect = setting(datasource, 'provider');
  return { tool: 'Prisma', pkg, migrate, dialect, variables: variablesReadBy(datasource + config), generate };
}

/** Prisma 8 has a contract in place of a schema, and commands of its own. */
function prisma8(view: PackageView): Migrations | undefined {
  const { pkg, files, read, inputs } = view;
  const config = read(files.find((file) => /^prisma\.config\.[cm]?[jt]s$/.test(file)));
  const target = /["']@prisma\/orm-(\w+)\/config["']/.exec(config)?.[1];
  if (!target) return undefined;
  const contract = inputs(setting(config, 'contract'));
  const folder = setting(/\bmigrations\s*:\s*\{[^}]*/.exec(config)?.[0] ?? '', 'dir') ?? 'migrations';
  const hasMigrations = inputs(`${folder}/app`).length > 0;
  // While a project moves over, Prisma 7 may still own the migrations.
  if (!hasMigrations && prisma(view)) return undefined;
  return {
    tool: 'Prisma',
    pkg,
    migrate: hasMigrations
      ? { run: scriptOrTool(pkg, /^prisma db migrate\b/, 'prisma db migrate'), inputs: inputs(folder) }
      : { run: scriptOrTool(pkg, /^prisma db init\b/, 'prisma db init'), inputs: contract },
    dialect: target,
    variables: variablesReadBy(config),
    generate: { run: scriptOrTool(pkg, /^prisma contract emit\b/, 'prisma contract emit'), inputs: contract },
  };
}

function drizzle({ pkg, files, read, inputs }: PackageView): Migrations | undefined {
  const file = files.find((name) => /^drizzle\.config\.([cm]?[jt]s|json)$/.test(name));
  if (!file) return undefined;
  const config = read(file);
  const journal = files.find((name) => name.endsWith('/meta/_journal.json'));
  const migrations = inputs(setting(config, 'out') ?? (journal ? posix.join(journal, '../..') : 'drizzle'));
  const schema = setting(config, 'schema')?.replace(/\/[^/]*\*.*/, '');
  const own = scriptRunning(pkg, /^drizzle-kit migrate\b/) ? undefined : namedScript(pkg, /^drizzle-kit /);
  const apply = own ? runOf(pkg, own) : scriptOrTool(pkg, /^drizzle-kit migrate\b/, 'drizzle-kit migrate');
  const push = scriptOrTool(pkg, /^drizzle-kit push\b/, 'drizzle-kit push');
  const migrate = migrations.length > 0 ? { run: apply, inputs: migrations } : { run: push, inputs: inputs(schema) };
  return { tool: 'Drizzle', pkg, migrate, dialect: setting(config, 'dialect'), variables: variablesReadBy(config) };
}

function knex(view: PackageView): Migrations | undefined {
  const { pkg, files, read, inputs } = view;
  const file = files.find((name) => /(^|\/)knexfile\.[cm]?[jt]s$/.test(name) && !sideline.test(name));
  if (!file) return undefined;
  const config = read(file);
  const home = posix.dirname(file);
  const folder = setting(/\bmigrations\s*:\s*\{[^}]*/.exec(config)?.[0] ?? '', 'directory') ?? 'migrations';
  const migrations = inputs(posix.join(home, folder));
  const line = `knex migrate:latest${home === '.' ? '' : ` --knexfile ${quoteForShell(file)}`}`;
  const clients = [...config.matchAll(/\bclient\s*:\s*["'`]([\w-]+)/g)].map(([, client]) => client);
  const run = scriptOrTool(pkg, /^knex\b.* migrate:latest\b/, line);
  const migrate = { run, inputs: migrations.length > 0 ? migrations : inputs(migrationsFolder(view)) };
  return { tool: 'Knex', pkg, migrate, dialect: clients[0], variables: variablesReadBy(config) };
}

function nodePgMigrate(view: PackageView): Migrations | undefined {
  const { pkg, inputs } = view;
  if (!uses(pkg, 'node-pg-migrate')) return undefined;
  const up = scriptRunning(pkg, /^node-pg-migrate\b.* up\b/);
  // The tool's guide sets up a script with no verb, for `npm run migrate up`.
  const bare = scriptRunning(pkg, /^node-pg-migrate\b(?!.* (up|down|create|redo)\b)/);
  const call = up ?? bare ?? namedScript(pkg, /^node-pg-migrate\b/);
  const command = call?.command;
  const migrations = inputs((command && optionOf(command, '-m', '--migrations-dir')) ?? 'migrations');
  const run = call ? runOf(pkg, call, ...(call === bare ? ['up'] : [])) : toolRun(pkg, 'node-pg-migrate up');
  return {
    tool: 'node-pg-migrate',
    pkg,
    migrate: { run, inputs: migrations.length > 0 ? migrations : inputs(migrationsFolder(view)) },
    dialect: 'postgresql',
    variables: [(command && optionOf(command, '-d', '--database-url-var')) ?? 'DATABASE_URL'],
  };
}

/** Kysely, TypeORM, Sequelize, dbmate and runners of the project's own. */
function ownScript(view: PackageView): Migrations | undefined {
  const { pkg, read, inputs } = view;
  const call = namedScript(pkg, /^(turbo|nx|lerna|cd|pnpm|yarn|npm)\b/);
  if (!call) return undefined;
  const sources = call.command.words.filter((word) => view.files.includes(posix.normalize(word)));
  const migrations = inputs(folderNamedBy(view, call.command) ?? migrationsFolder(view));
  return {
    tool: `The "${call.script}" script`,
    pkg,
    migrate: { run: runOf(pkg, call), inputs: migrations.length > 0 ? [...migrations, ...inputs(...sources)] : [] },
    variables: variablesReadBy(sources.map(read).join('\n')),
  };
}
