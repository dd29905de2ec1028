// Says how a task gets a server of its own, as lines that can be pasted into its profile.
import { referencesIn } from '../../profile/references.js';
import { type Profile, serviceSettings } from '../../profile/schema.js';
import { offeredService } from '../../profile/services.js';
import type { Variables } from '../../system/environment.js';
import { mainKey } from '../../task/databases.js';
import type { Checkout } from '../../task/record.js';
import { defaultVariables } from '../env/variables.js';
import type { Mention } from './scan/mentions.js';
import type { Stop } from './wording.js';

export interface Remedy {
  /** The variables that the task needs. The databases, services and ports that they refer to are declared with them. */
  env: Variables;
  /** Other lines for the profile. */
  lines?: string[];
  /** What must change in the project's own files. */
  edit?: string;
}

export function stopAt(task: Checkout, mention: Mention, remedy?: Remedy): Stop {
  const { address, kind, service, path, line } = mention;
  const what = kind === 'server' && service ? `service ${service}` : kind;
  const advice = remedy ? describe(task.profile, remedy) : remedyFor(task, mention);
  return { address, owner: `the main checkout's ${what} (${path}:${line})`, remedy: advice };
}

export function remedyFor({ profile, ports }: Checkout, found: Partial<Mention>): string {
  const moved = ports.named[fixedPortName(profile, found) ?? ''];
  const remedy = describe(profile, usualRemedy(profile, found));
  return moved ? `The task's own is on port ${moved}. ${remedy.replace("For the task's own", 'To reach it')}` : remedy;
}

const fixedPortName = (profile: Profile, { port }: Partial<Mention>): string | undefined =>
  Object.values(profile.processes).find(({ fixedPort }) => port && fixedPort === port)?.port;

/** For a program that can take the address from a variable: the one that it reads already, or else the usual one. */
export function usualRemedy(profile: Profile, found: Partial<Mention>): Remedy {
  const { kind, variable, isPortAlone, service } = found;
  const field = variable && isPortAlone ? 'port' : 'url';
  const use = (reference: string, usual: string): Remedy => {
    const value = `\${${reference}}`;
    if (variable && !(variable in profile.env)) return { env: { [variable]: value } };
    const name = variable ?? Object.keys(profile.env).find((key) => profile.env[key] === value) ?? usual;
    return { env: { [name]: value }, edit: `take the address from ${name}, as the task sets it` };
  };
  // Postgres is the database that a task has, and so the best guess for one of no known kind.
  if (kind === 'Postgres' || (kind === 'database' && !service && isPortAlone))
    return use(`databases.${mainKey(profile) ?? 'main'}.${field}`, 'DATABASE_URL');
  const own = offeredService(kind);
  if (own) return use(`${own.key}.${field}`, own.urlVariable);
  if (kind !== 'server' || service) return composeRemedy(profile, found);
  const name = fixedPortName(profile, found) ?? profile.ports[0] ?? 'web';
  return use(`${field}s.${name}`, 'BASE_URL');
}

function composeRemedy({ compose }: Profile, { service, innerPort, variable, path = '' }: Partial<Mention>): Remedy {
  const name = service ?? '<service>';
  const isFoundByItself = !service || /^(docker-)?compose(\.override)?\.ya?ml$/.test(path);
  const files = isFoundByItself ? '' : `files: [${JSON.stringify(path)}], `;
  return {
    env: {},
    lines: compose?.services.includes(name) ? [] : [`compose: { ${files}services: [${name}] }`],
    edit: `set ${variable ?? 'its variable'} under \`env\` from \`\${compose.${name}.${innerPort ?? '<port>'}}\``,
  };
}

function describe(profile: Profile, { env, lines = [], edit }: Remedy): string {
  const references = Object.values(env).flatMap((value) => referencesIn(value).map((name) => name.split('.')));
  const keysUnder = (...roots: string[]): string[] => [
    ...new Set(references.flatMap(([root = '', key = '']) => (roots.includes(root) ? key : []))),
  ];
  const databases = keysUnder('databases').flatMap((key) => (key in profile.databases ? [] : `${key}: {}`));
  const ports = keysUnder('ports', 'urls').filter((key) => !profile.ports.includes(key));
  const variables = Object.entries(toDeclare(profile, env)).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
  const additions = [
    mapLine('databases', databases, profile.databases),
    ...Object.entries(serviceSettings).map(
      ([key, read]) => keysUnder(key).length > 0 && !read(profile) && `\`${key}: true\``,
    ),
    ports.length > 0 && `\`ports: [${[...profile.ports, ...ports].join(', ')}]\``,
    ...lines.map((line) => `\`${line}\``),
    mapLine('env', variables, profile.env),
  ].filter(Boolean);
  const steps = [additions.length > 0 && `add ${additions.join(' and ')} to the profile`, edit].filter(Boolean);
  // The task has the variable already, so something has overwritten it.
  const otherwise = `take the address from ${Object.keys(env)[0]}, as the task sets it`;
  return `For the task's own, ${steps.join(', and ') || otherwise}.`;
}

/** YAML allows no second key of the same name, so entries for a map that the profile has are given one by one. */
function mapLine(name: string, entries: string[], present: object): string | undefined {
  if (entries.length === 0) return undefined;
  if (Object.keys(present).length === 0) return `\`${name}: { ${entries.join(', ')} }\``;
  return `${entries.map((entry) => `\`${entry}\``).join(' and ')} under \`${name}\``;
}

/** The variables to write down. To name a database under `env` ends the default `DATABASE_URL`, so that is then among them. */
function toDeclare(profile: Profile, wanted: Variables): Variables {
  const services = Object.entries(serviceSettings).map(([key, read]) => [key, read(profile) ?? {}]);
  const withServers = { ...profile, databases: { [mainKey(profile) ?? 'main']: {} }, ...Object.fromEntries(services) };
  const defaults = defaultVariables(withServers as Profile);
  const added = Object.entries(wanted).filter(([key, value]) => !(key in profile.env) && defaults[key] !== value);
  const env = { ...profile.env, ...Object.fromEntries(added) };
  const remaining = defaultVariables({ ...withServers, env } as Profile);
  const ended = Object.entries(defaults).filter(([key]) => !(key in remaining || key in env));
  return Object.fromEntries([...ended, ...added]);
}
