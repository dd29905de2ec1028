import { offeredService } from '../../profile/services.js';
import { protocols } from '../../system/protocols.js';
import { partOf, protocolsOf } from './parts.js';

const schemes = protocols.flatMap(({ dataSchemes }) => dataSchemes ?? []).join('|');
const urlStart = `((?:(?:jdbc|r2dbc):)?(?:${schemes})(?:[+-][\\w-]+)?)://`;
/** What may stand before a URL: a quote that is curly or never closed, or the start of `${NAME:-default}`. */
const lead = /^[\s\u200b"'`“”„‘’«]*(?:\$\{\w+:?[-=])?/;
const connectionUrl = new RegExp(`${lead.source}${urlStart}`, 'i');
/** An escaped quote, a bracket or a comma after a URL belongs to the text around it. */
const urlInText = new RegExp(`\\b${urlStart}(?:\\$\\{[\\w:-]*\\}|[^\\s"'\`”’»;}])*(?<![\\\\)\\],])`, 'gi');

/** A SQLite file by its absolute path. With a relative one, each checkout has its own. */
const fileUrl = /^(file:(?=\/.*\.(?:db|sqlite3?)\b)|sqlite3?:\/\/\/(?=\/))/i;

/** The other form of a Postgres connection string: `host=localhost dbname=shop`. */
const keywordString = /^(\w+=\S*\s+)*dbname=/;

/** With these, a client finds a database without any URL. */
const isServerSetting = (key: string): boolean => /^PG(DATABASE|SERVICE)$/.test(key) || partOf(key)?.field === 'host';

/** No name under `.invalid` resolves, and a client's error prints the name, which says what to do. */
const blockedDomain = 'in-isolation-yaml.invalid';

export function hasBlockedHost(value: string): boolean {
  return value.includes(blockedDomain);
}

/** Nothing listens here. With 0 or with a name, a project would fall back on its default port. */
export const closedPort = '1';

export const isBlockedValue = (value: string): boolean => hasBlockedHost(value) || value === closedPort;

export function blockedHost(key: string): string {
  const label = key.toLowerCase().replaceAll(/[^a-z0-9]+/g, '-');
  return `set-${label.slice(0, 58)}.${blockedDomain}`;
}

/** A value that cannot connect, for a variable that would take a task to a database that is not its own. */
export function blockedValue(key: string, value: string): string | undefined {
  if (!/:\/|dbname=/.test(value) && !isServerSetting(key)) return undefined;
  const host = blockedHost(key);
  const [scheme, file] = [connectionUrl.exec(value)?.[1], fileUrl.exec(value)?.[1]];
  if (scheme) return `${scheme}://${host}/0`;
  if (file) return `${file}/dev/null/${host}`;
  if (keywordString.test(value)) return `host=${host}`;
  return value !== '' && isServerSetting(key) ? host : undefined;
}

export function holdsConnectionUrl(text: string): boolean {
  return text.includes('://') && text.search(urlInText) >= 0;
}

/** For text that is more than one URL, and has no key to name. */
export function withBlockedUrls(text: string): string {
  return text.replace(urlInText, (_, scheme: string) => `${scheme}://set-it.${blockedDomain}/0`);
}

/** How the profile gives a task its own server for a host variable, if it can. */
function exampleFor(host: string): string | undefined {
  const engine = partOf(host)?.engine;
  if (engine === 'postgres' || engine === 'sql') return '${databases.main.host}` with `databases: { main: {} }';
  const key = engine && offeredService(protocolsOf(engine)[0]?.kind)?.key;
  return key && `\${${key}.host}\` with \`${key}: true`;
}

export function blockedNotice(keys: string[], source: string): string {
  const host = keys.find((key) => partOf(key)?.field === 'host') ?? '';
  const example = exampleFor(host);
  const whole = example ? ` One part brings the others: \`${host}: ${example}\`.` : '';
  return `${keys.join(', ')} from ${source} would reach a database outside the task, so the task has a value that cannot connect. Set it under \`env\` in the profile, or list it under \`shared\`.${whole}`;
}
