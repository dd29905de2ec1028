import { blockedValue } from '../resources/env/connections.js';
import { mentionsIn } from '../resources/fence/scan/mentions.js';
import { fallbacksInCode, getsSchemeInCode } from './code.js';
import type { Draft } from './draft.js';
import type { Project } from './project.js';
import { fallbacksOf } from './proxies.js';
import { type Server, serverAt } from './servers.js';
import { type EnvFile, settingsIn } from './settings.js';

const publicPrefix = /^(NEXT_PUBLIC|NUXT_PUBLIC|EXPO_PUBLIC|REACT_APP|VITE|PUBLIC)_/;
const ownAddress = /^((BASE|APP|SITE|WEB|WEBAPP|FRONTEND|CLIENT|AUTH|BETTER_AUTH|NEXTAUTH)_URL|URL|ORIGIN)$/;
const loopback = /^(?:(https?|wss?):\/\/)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d+)(\/.*)?$/;

const otherOrigin = /^[a-z]+:\/\/(?!(localhost|127\.0\.0\.1|0\.0\.0\.0):)[\w.*-]+(:\d+)?$/;

/** A path made of plain words. Anything else could be a token. */
const plainPath = /^(\/[a-z]{1,12}\d?(-[a-z]{1,12})?)*\/?$/;

/** Points the variables that name this project's servers at the task's own. */
export function draftAddresses(draft: Draft, project: Project, envFiles: EnvFile[], servers: Server[]): void {
  const files = [...defaultsOf(project, settingsIn(envFiles), servers), ...envFiles];
  const settings = settingsIn(files);
  const [front] = servers;
  const shared: string[] = [];
  const cutOff: string[] = [];

  /** The task's spelling of a local address. */
  function translate(key: string, address: string): string | undefined {
    const [, scheme, port = '', path = ''] = loopback.exec(address.trim()) ?? [];
    const isOwn =
      servers.length === 1 && front?.usualPort === undefined && ownAddress.test(key.replace(publicPrefix, ''));
    const server = serverAt(servers, Number(port), key) ?? (port && isOwn ? front : undefined);
    if (!server || !plainPath.test(path)) return undefined;
    // Browsers resolve every name under `localhost`. Node does not on every system.
    const isForNode = server !== front && !server.framework && !publicPrefix.test(key);
    if (!isForNode && scheme === 'http') return `\${urls.${server.name}}${path}`;
    return `${scheme ? `${scheme}://` : ''}${isForNode ? 'localhost' : '${task.host}'}:\${ports.${server.name}}${path}`;
  }

  for (const [key, value] of settings) {
    if (draft.has(['env', key]) || key === 'PORT') continue;
    const addresses = value.split(',').map((address) => translate(key, address));
    const listener = key.endsWith('_PORT') ? serverAt(servers, Number(value), key) : undefined;
    if (portsNamedBy(key, files).size > 1 && (listener || addresses.every(Boolean))) {
      draft.leave(`${key} differs between packages. Set it in the \`env\` of each process and env file.`);
    } else if (addresses.every(Boolean)) {
      draft.set(['env', key], addresses.join(','));
    } else if (/ORIGIN|CORS/.test(key) && addresses.some(Boolean)) {
      // Another local origin is left out: by spelling it, the profile would let the task connect to it.
      const origins = value
        .split(',')
        .flatMap((origin, index) => addresses[index] ?? otherOrigin.exec(origin.trim())?.[0] ?? []);
      draft.set(['env', key], origins.join(','));
    } else if (listener) {
      draft.set(['env', key], `\${ports.${listener.name}}`);
    } else if (front && value === '' && ownAddress.test(key.replace(publicPrefix, ''))) {
      const address = getsSchemeInCode(project, key)
        ? `\${task.host}:\${ports.${front.name}}`
        : `\${urls.${front.name}}`;
      draft.set(['env', key], address, `By its name, ${key} is the application's own address.`);
    } else if (settings.get(key.replace(/_[A-Z]+$/, '_ENABLED')) !== 'false' && !draft.mentions(key)) {
      const isFenced = !/^\d+$/.test(value) && mentionsIn('.env', `${key}=${value}`).length > 0;
      if (blockedValue(key, value) || isFenced) cutOff.push(key);
      else if (isLocalService(key, value)) shared.push(key);
    }
  }
  if (cutOff.length > 0) {
    draft.leave(
      `Tasks cannot reach what ${cutOff.join(', ')} ${cutOff.length > 1 ? 'name. List each' : 'names. List it'} under \`shared\`, or set it under \`env\`.`,
    );
  }
  if (shared.length > 0) {
    draft.leave(
      `All tasks would share the local services in ${shared.join(', ')}. Set each under \`env\`, or list it under \`shared\`.`,
    );
  }
}

/** What code and configuration use where the env files say nothing. Left as they are, those are the main checkout's. */
function defaultsOf(project: Project, settings: Map<string, string>, servers: Server[]): EnvFile[] {
  const inCode = fallbacksInCode(project)
    .filter(({ key, value }) => !settings.get(key) && serverAt(servers, Number(loopback.exec(value)?.[2])))
    .map(({ path, key, value }) => ({ path, folder: path, isExample: true, values: { [key]: value } }));
  return [...inCode, ...servers.flatMap(({ pkg, caddy }) => caddy?.defaults ?? fallbacksOf(project, pkg))];
}

/** The ports in a variable's value, as each folder has it. */
function portsNamedBy(key: string, files: EnvFile[]): Set<string> {
  const folders = new Map(files.flatMap(({ folder, values }) => (values[key] ? [[folder, values[key]] as const] : [])));
  return new Set([...folders.values()].map((value) => String(value.match(/(?<=^|:)\d+\b/g))));
}

function isLocalService(key: string, value: string): boolean {
  return (
    /(\/\/|@|^)(localhost|127\.0\.0\.1):\d/.test(value) ||
    (key.endsWith('HOST') && /^(localhost|127\.0\.0\.1)$/.test(value))
  );
}
