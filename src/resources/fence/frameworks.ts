// The settings of programs that cannot load the fence, and what makes each of them use the task's database.
import { dirname, join } from 'node:path';
import type { Variables } from '../../system/environment.js';
import { mainKey } from '../../task/databases.js';
import type { Checkout } from '../../task/record.js';
import { smallText } from '../env/files.js';
import { partOf } from '../env/parts.js';
import { type Remedy, usualRemedy } from './remedies.js';
import { activeLines, kindOf, type Mention } from './scan/mentions.js';

/** An address in a settings file. */
export interface Setting {
  task: Checkout;
  mention: Mention;
  lines: string[];
  /** The variables that the task's programs get, with their references. */
  given: Variables;
}

/** Gives what the task lacks, or undefined if something outranks the address. */
type Check = (setting: Setting) => Remedy | undefined;

const checks: [file: RegExp, check: Check][] = [
  [/^((\w+_)?settings(_\w+)?|config|database|db|settings\/\w+)\.py$/, sourceCode],
  [/^(config\/((mongoid|cable)\.yml|(dev|test)\.exs)|[^/]+\.prisma|prisma\.config\.\w+)$/, sourceCode],
  [/^alembic\.ini$/, alembic],
  [/^config\/database\.yml$/, rails],
  [/^wrangler\.(toml|jsonc?)$/, wrangler],
  [/^application(-(dev|local))?\.(properties|ya?ml)$/, spring],
  [/^flyway\.\w+$/, (setting) => jdbc(setting, 'FLYWAY_URL', 'FLYWAY_USER', 'FLYWAY_PASSWORD')],
  [/^appsettings(\.Development)?\.json$/, aspNet],
];

export function checkFor(path: string): Check | undefined {
  const endings = [1, 2].map((length) => path.split('/').slice(-length).join('/'));
  return checks.find(([file]) => endings.some((ending) => file.test(ending)))?.[1];
}

/** One part of a connection brings the others. */
function isGiven({ given }: Setting, key: string): boolean {
  const connection = partOf(key)?.connection;
  return key in given || (!!connection && Object.keys(given).some((other) => partOf(other)?.connection === connection));
}

const lineOf = ({ lines, mention }: Setting): string => lines[mention.line - 1] ?? '';

/** The reference to a part of the task's main database. */
const own = ({ task }: Setting, field: string): string => `\${databases.${mainKey(task.profile) ?? 'main'}.${field}}`;

const viaVariable = ({ task, mention }: Setting, variable: string | undefined): Remedy =>
  usualRemedy(task.profile, { ...mention, variable });

/** For a framework that prefers these variables by itself. Their values suit Postgres alone. */
function viaPreferred(setting: Setting, env: Variables): Remedy | undefined {
  const [first = ''] = Object.keys(env);
  if (first in setting.given) return undefined;
  return setting.mention.kind === 'Postgres' ? { env } : viaVariable(setting, first);
}

/** Code is not run, so its address is accepted when the file reads a variable of the task for that kind. */
function sourceCode(setting: Setting): Remedy | undefined {
  const { lines, mention, given } = setting;
  const text = lines.join('\n');
  // A settings class takes each field from the variable of that name.
  const isClass = text.includes('BaseSettings');
  const field = isClass ? /^\s+(\w+)\s*[:=]/.exec(lineOf(setting))?.[1]?.toUpperCase() : undefined;
  const variable = mention.variable ?? (field && !/^(DEFAULT|PORT)$/.test(field) ? field : undefined);
  if (variable && isGiven(setting, variable)) return undefined;
  if (mention.variable && !mention.isPortAlone) return viaVariable(setting, variable);

  const quoted = /(?:["'{]|env\.)([A-Z][A-Z\d_]*)\b(?!["']?\s*:\s)/g;
  const read = [...text.matchAll(isClass ? /\b(\w+)\b/g : quoted)].map(([, key = '']) => key.toUpperCase());
  if (/dj_database_url\.config\(|\benv\.(db|db_url|dj_db_url)\(/.test(text)) read.push('DATABASE_URL');
  const isForIt = (key: string): boolean => {
    const kind = kindOf(key) ?? kindOf(given[key] ?? '');
    const isSql = /Postgres|SQL|Mongo/.test(mention.kind);
    const fits = kind === mention.kind || (kind === 'database' && isSql) || (!!kind && mention.kind === 'database');
    return fits && /UR[LI]|DSN|HOST|PORT|STRING/.test(key) && isGiven(setting, key);
  };
  return [...new Set(read)].some(isForIt) ? undefined : viaVariable(setting, variable);
}

/** The URL in alembic.ini counts unless the project's env.py gives another. */
function alembic(setting: Setting): Remedy | undefined {
  const { task, mention, lines } = setting;
  const location = /^\s*script_location\s*[:=]\s*(?:%\(here\)s\/)?(.*)/im.exec(lines.join('\n'))?.[1];
  const script = join(dirname(mention.path), location?.trim().replace(':', '/') ?? 'alembic', 'env.py');
  const setsUrl =
    /set_(main|section)_option|create_(async_)?engine\(|sqlalchemy\.url["']\]\s*=|\burl=(?!url\b)|^(from|import) .*\bengine\b/;
  if (activeLines(script, smallText(join(task.worktree.path, script))).some((line) => setsUrl.test(line)))
    return undefined;
  const remedy = viaVariable(setting, undefined);
  const [key] = Object.keys(remedy.env);
  // SQLAlchemy knows the scheme only by its long name.
  const url = `os.environ["${key}"].replace("postgres:", "postgresql:", 1)`;
  return key ? { ...remedy, edit: `call \`config.set_main_option("sqlalchemy.url", ${url})\` in ${script}` } : remedy;
}

/** `DATABASE_URL` outranks the primary database and `<NAME>_DATABASE_URL` each other one, unless it has a `url`. */
function rails(setting: Setting): Remedy | undefined {
  const { mention, lines, given } = setting;
  if (mention.variable && isGiven(setting, mention.variable)) return undefined;
  if (/^\s*url:/.test(lineOf(setting))) return viaVariable(setting, mention.variable);
  const section = /^development *:.*\n((?:(?: .*)?\n)*)/m.exec(`${lines.join('\n')}\n`)?.[1] ?? '';
  // With the section's own indent taken off, each database begins a line.
  const entries = section
    .replace(new RegExp(`^${/^ +(?=\S)/m.exec(section)?.[0] ?? ''}`, 'gm'), '')
    .matchAll(/^(\w+) *:(?: +&\w+)? *(?:#.*)?\n((?:(?: .*)?\n)*)/gm);
  const named = [...entries].filter(([, name]) => name !== 'variables');
  const wanted = (named.length > 0 ? named : [['', 'primary', '']]).flatMap(([, name = '', body = '']) => {
    if (/\burl:|sqlite/.test(body)) return [];
    const key = name === 'primary' ? 'DATABASE_URL' : `${name.toUpperCase()}_DATABASE_URL`;
    const isMain = name === 'primary' || /replica: *true/.test(body);
    const value = isMain ? own(setting, 'url') : `\${databases.${name.toLowerCase()}.url}`;
    return key in given || `${name.toUpperCase()}_DATABASE_URL` in given ? [] : [[key, value] as const];
  });
  return wanted.length > 0 ? viaPreferred(setting, Object.fromEntries(wanted)) : undefined;
}

/** Wrangler takes Hyperdrive's address from a variable, and lets only an env file beside its settings outrank `vars`. */
function wrangler(setting: Setting): Remedy | undefined {
  const { task, mention, lines, given } = setting;
  const key = /(\w+)["']?\s*[:=]\s*["']\w+:\/\//.exec(lineOf(setting))?.[1];
  if (key === 'localConnectionString') {
    const near = [0, 1, 2, 3, -1, -2].map((distance) => lines[mention.line - 1 - distance] ?? '');
    const binding = /binding["']?\s*[:=]\s*["'](\w+)/.exec(near.join('\n'))?.[1] ?? 'HYPERDRIVE';
    // Older versions know only the second name.
    const keys = ['CLOUDFLARE', 'WRANGLER'].map((prefix) => `${prefix}_HYPERDRIVE_LOCAL_CONNECTION_STRING_${binding}`);
    if (keys.some((name) => name in given)) return undefined;
    return viaPreferred(setting, Object.fromEntries(keys.map((name) => [name, own(setting, 'url')])));
  }
  const variable = key ?? mention.variable;
  const [devVars, dotEnv] = ['.dev.vars', '.env'].map((name) => join(dirname(mention.path), name));
  const declared = task.profile.envFiles.map(({ path }) => path);
  const hasFile = declared.some((path) => [devVars, dotEnv].includes(join(path)));
  if (hasFile && variable && isGiven(setting, variable)) return undefined;
  const remedy = viaVariable(setting, variable);
  if (hasFile) return remedy;
  return { ...remedy, lines: [...(remedy.lines ?? []), `envFiles: ${JSON.stringify([...declared, devVars])}`] };
}

function spring(setting: Setting): Remedy | undefined {
  if (setting.mention.kind !== 'Redis') {
    return jdbc(setting, 'SPRING_DATASOURCE_URL', 'SPRING_DATASOURCE_USERNAME', 'SPRING_DATASOURCE_PASSWORD');
  }
  const isSet = Object.keys(setting.given).some((key) => /^SPRING_(DATA_)?REDIS_/.test(key));
  const url = { ...setting.mention, variable: 'SPRING_DATA_REDIS_URL', isPortAlone: false };
  return isSet || !sourceCode(setting) ? undefined : usualRemedy(setting.task.profile, url);
}

function jdbc(setting: Setting, urlKey: string, userKey: string, passwordKey: string): Remedy | undefined {
  const url = `jdbc:postgresql://${own(setting, 'host')}:${own(setting, 'port')}/${own(setting, 'name')}`;
  const login = { [userKey]: own(setting, 'user'), [passwordKey]: own(setting, 'password') };
  return sourceCode(setting) && viaPreferred(setting, { [urlKey]: url, ...login });
}

function aspNet(setting: Setting): Remedy | undefined {
  const name = /"(\w+)"\s*:\s*"/.exec(lineOf(setting).replace(/.*"ConnectionStrings"/, ''))?.[1] ?? 'Default';
  const fields = { Host: 'host', Port: 'port', Database: 'name', Username: 'user', Password: 'password' };
  const pairs = Object.entries(fields).map(([key, field]) => `${key}=${own(setting, field)}`);
  return viaPreferred(setting, { [`ConnectionStrings__${name}`]: pairs.join(';') });
}
