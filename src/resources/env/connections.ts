import type { Variables } from '../../system/environment.js';

const connectionUrl =
  /^\s*((?:jdbc:|prisma\+)?(?:postgres(?:ql)?|postgis|mysql2?|mariadb|mongodb|sqlserver|mssql|cockroachdb|rediss?|valkeys?)(?:[+-][\w-]+)?):\/\//i;

/** With these, a Postgres client finds a database without any URL. */
const serverSettings = ['PGHOST', 'PGHOSTADDR', 'PGDATABASE', 'PGSERVICE'];

/** No name under `.invalid` resolves, and a client's error prints the name, which says what to do. */
const standInDomain = 'in-isolation-yaml.invalid';

export function isStandIn(value: string): boolean {
  return value.includes(standInDomain);
}

/** A value that cannot connect, for a variable that would take a task to a database that is not its own. */
export function standInFor(key: string, value: string): string | undefined {
  const host = `set-${key
    .toLowerCase()
    .replaceAll(/[^a-z0-9]+/g, '-')
    .slice(0, 58)}.${standInDomain}`;
  const scheme = connectionUrl.exec(value)?.[1];
  if (scheme) return `${scheme}://${host}/0`;
  return serverSettings.includes(key) && value !== '' ? host : undefined;
}

/** Stand-ins for all the connections among `variables` that the profile does not provide for. */
export function standInsFor(variables: Variables, provided: (key: string) => boolean): Variables {
  return Object.fromEntries(
    Object.entries(variables).flatMap(([key, value]) => {
      const standIn = provided(key) ? undefined : standInFor(key, value);
      return standIn === undefined ? [] : [[key, standIn]];
    }),
  );
}

export function blockedNotice(keys: string[], source: string): string {
  return `${keys.join(', ')} from ${source} would reach a database outside the task, so the task has a value that cannot connect. Set it under \`env\` in the profile, or list it under \`shared\`.`;
}
