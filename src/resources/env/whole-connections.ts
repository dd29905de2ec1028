// A connection in parts is replaced whole. With only its host changed, the rest would lead to the developer's database.
import { referencesIn } from '../../profile/references.js';
import { declaredServices } from '../../profile/services.js';
import { isShared, isSharedAddress } from '../../profile/shared.js';
import { isLocalHost } from '../../system/addresses.js';
import { type Variables, without } from '../../system/environment.js';
import { serviceNamed } from '../../system/protocols.js';
import { mainKey } from '../../task/databases.js';
import { portReference, rootOf } from '../../task/endpoints.js';
import type { Endpoint, TaskRecord } from '../../task/record.js';
import { blockedHost, blockedValue, closedPort, hasBlockedHost } from './connections.js';
import { type Group, groupsIn, usualKeys, usualPorts } from './part-groups.js';
import { type Engine, type Field, protocolsOf } from './parts.js';

interface PartsContext {
  task: Pick<TaskRecord, 'profile' | 'endpoints'>;
  /** What the profile sets, with its references. */
  set: Variables;
  /** Whether a person gave the key its value in the task. */
  isChosen?: (key: string) => boolean;
}

const addressFields: Field[] = ['host', 'port', 'socket'];

/** The key of the profile under which a server of this engine would be. */
const rootFor = (engine: Engine): string => protocolsOf(engine)[0]?.service?.key ?? 'databases';

/** The new value of each part that must change or be added, with references for the task's own servers. */
export function wholeConnections(variables: Variables, context: PartsContext): Variables {
  const { task, set, isChosen } = context;
  const groups = groupsIn({ ...variables, ...set });
  const changes = groups.map((group): Variables => {
    const named = namedServer(group, set);
    if (named) return named.startsWith('compose.') ? composeParts(group, named, task) : ownParts(group, named);
    if (!group.engine || group.members.every(({ key, value }) => key in set || value === '')) return {};
    if (isLeftAlone(group, variables, context)) return {};
    const plain = impliedServer(group, groups, variables, context);
    return plain ? ownParts(group, plain) : blockedParts(group, context);
  });
  const isKept = (key: string): boolean => key in set || task.profile.shared.includes(key) || isChosen?.(key) === true;
  return without(Object.assign({}, ...changes), isKept);
}

/** The start of the references, such as `databases.main`, that the profile uses for one of the parts. */
function namedServer({ members, engine }: Group, set: Variables): string | undefined {
  // APP_USER may well be the database's user, and APP_PORT the web server's port.
  const fields: Field[] = engine ? ['name', 'port', 'host', 'user', 'password'] : ['port', 'host'];
  const references = fields.flatMap((field) =>
    members.flatMap((member) => (member.field === field ? referencesIn(set[member.key] ?? '') : [])),
  );
  const isServer = (name: string) =>
    name.startsWith('databases.') || serviceNamed(name.replace(/\..*/, '')) || (engine && name.startsWith('compose.'));
  return references.find(isServer)?.replace(/\.\w+$/, '');
}

/** The task's database or service, where the name leaves no doubt that the connection means that. */
function impliedServer(group: Group, all: Group[], variables: Variables, context: PartsContext): string | undefined {
  const { profile } = context.task;
  const { engine, qualifiers, members } = group;
  const isPartlySet = members.some(({ key, field }) => key in context.set && field !== 'host');
  if (!engine || engine === 'other' || group.isFile || isPartlySet) return undefined;
  // POSTGRES_USER and the like, with no host, set up a service of the compose stack.
  if (profile.compose && !group.valueIn('host')) return undefined;
  const root = rootFor(engine);
  const [ofUrl] = referencesIn(context.set[group.name.replace('*', 'URL')] ?? '');
  if (ofUrl?.startsWith(`${root}.`)) return ofUrl.replace(/\.\w+$/, '');
  const qualified = Object.keys(profile.databases).find((key) => qualifiers.includes(key.toUpperCase()));
  if (qualified && root === 'databases') return `databases.${qualified}`;

  const isSameKind = (other: Group): boolean => other !== group && !!other.engine && rootFor(other.engine) === root;
  const isOnlyOne =
    isLocal(group) &&
    !qualifiers.some((word) => word.startsWith('TEST')) &&
    !all.some(isSameKind) &&
    urlsLike(group, variables).length === 0 &&
    !Object.values(profile.env).some((text) => text.includes(`\${${root}.`));
  if (qualifiers.length > 0 && !isOnlyOne) return undefined;
  if (root !== 'databases') return declaredServices(profile).find(({ key }) => key === root)?.key;
  const main = mainKey(profile);
  return main && `databases.${main}`;
}

/** Whether the profile, or a person in the task, has said where the connection is to lead. */
function isLeftAlone(group: Group, variables: Variables, { task: { profile }, set, isChosen }: PartsContext): boolean {
  const sharedNames = profile.shared.filter((entry) => typeof entry === 'string');
  if (sharedNames.some((key) => group.fieldOf(key) !== undefined && group.fieldOf(key) !== 'password')) return true;
  const isSet = (field: Field): boolean => group.keysOf(field).some((key) => key in set);
  if (isSet('port') || isSet('socket') || (isSet('host') && (isSet('name') || !isLocal(group)))) return true;
  if (!isLocal(group) && group.keysOf('host').some((key) => isChosen?.(key))) return true;

  const host = isLocal(group) ? 'localhost' : group.host.toLowerCase();
  const ports = group.port ? [group.port] : usualPorts(group.engine);
  if (ports.some((port) => isSharedAddress(profile, { host, port }))) return true;
  // A name or a login goes with a shared URL that has none, or that is built from it.
  const sharedUrls = urlsLike(group, variables).filter(([key, value]) => isShared(profile, key, value));
  const isMentioned = (text: string): boolean => group.members.some(({ key }) => text.includes(key));
  return sharedUrls.some(([, value]) => !hasAddress(group) || isMentioned(value));
}

const isLocal = ({ host }: Group): boolean =>
  host === '' || host.startsWith('/') || isLocalHost(host) || hasBlockedHost(host);

const hasAddress = (group: Group): boolean => addressFields.some((field) => group.valueIn(field));

function urlsLike({ engine }: Group, variables: Variables): [string, string][] {
  const isAlike = (url: string): boolean => /^\W*(redis|valkey)/.test(url) === (engine === 'redis');
  return Object.entries(variables).filter(([, value]) => isAlike(value) && blockedValue('', value) !== undefined);
}

function ownParts(group: Group, server: string): Variables {
  const service = serviceNamed(server);
  const reference = (field: string): string => `\${${server}.${field}}`;
  const wanted: Field[] = service ? ['host', 'port', 'password'] : ['host', 'port', 'name', 'user', 'password'];
  const missing = wanted
    .filter((field) => group.keysOf(field).length === 0)
    .flatMap((field) => usualKeys(group, field).map((key) => ({ key, field, value: '' })));
  const entries = [...group.members, ...missing].flatMap(({ key, field, value }): [string, string][] => {
    if (field === 'socket' || key === 'PGHOSTADDR') return [[key, '']];
    if (field === 'host' && /^[^:]+:\d+$/.test(value)) return [[key, `${reference('host')}:${reference('port')}`]];
    // A service has one user, and its databases are numbers that every such server has.
    if (service && !wanted.includes(field)) return field === 'user' && value !== '' ? [[key, service.user]] : [];
    return [[key, reference(field)]];
  });
  return Object.fromEntries(entries);
}

/** A compose service takes its name and login from the project's own files, so only the address changes. */
function composeParts(group: Group, server: string, { endpoints }: PartsContext['task']): Variables {
  const own = endpoints.filter((endpoint) => endpoint.port && rootOf(endpoint) === server);
  const at = (port: number | undefined): Endpoint[] => own.filter(({ innerPort }) => innerPort === port);
  const [endpoint] = own.length === 1 ? own : [group.port, ...usualPorts(group.engine)].flatMap(at);
  const slot = endpoint && portReference(endpoint);
  const port = slot ? `\${${slot}}` : closedPort;
  const set = (field: Field, value: string): string[][] => {
    const isMissing = group.keysOf(field).length === 0 && field !== 'socket' && slot;
    return (isMissing ? usualKeys(group, field) : group.keysOf(field)).map((key) => [key, value]);
  };
  return Object.fromEntries([...set('host', `\${${server}.host}`), ...set('port', port), ...set('socket', '')]);
}

function blockedParts(group: Group, { task: { profile } }: PartsContext): Variables {
  // The compose stack may be set up from the name and the login, and a SQLite file has no use for a login.
  const keepsLogin = profile.compose !== undefined || group.isFile;
  const isOnlyPassword = group.members.every(({ field, value }) => field === 'password' || value === '');
  if (!hasAddress(group) && (keepsLogin || isOnlyPassword)) return {};
  const hosts = group.keysOf('host').length > 0 ? group.keysOf('host') : usualKeys(group, 'host');
  const host = blockedHost(hosts[0] ?? '');
  const entries = group.members.flatMap(({ key, field, value }): [string, string][] => {
    if (value === '' || field === 'host') return [];
    if (field === 'port') return [[key, closedPort]];
    if (field === 'socket') return [[key, `/dev/null/${host}`]];
    // libpq also uses its own login for every URL that has none, and such a URL may be shared.
    const isStillUsed = keepsLogin || key === 'PGPASSWORD' || (field === 'name' && group.engine === 'redis');
    return isStillUsed ? [] : [[key, host]];
  });
  return Object.fromEntries([...hosts.map((key) => [key, host]), ...entries]);
}
