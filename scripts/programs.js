import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';

// Debian, Homebrew and Postgres.app keep each version of Postgres in a folder that is not on PATH.
const postgresHomes = [
  ['/usr/lib/postgresql', /^\d+$/],
  ['/opt/homebrew/opt', /^postgresql@/],
  ['/usr/local/opt', /^postgresql@/],
  ['/Applications/Postgres.app/Contents/Versions', /^\d+$/],
];

/** The path of an installed program, or undefined. Needs no npm package, since it runs before they are installed. */
export function findProgram(name) {
  const postgresFolders = postgresHomes.flatMap(([home, pattern]) =>
    (existsSync(home) ? readdirSync(home) : [])
      .filter((version) => pattern.test(version))
      .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
      .map((version) => join(home, version, 'bin')),
  );
  return [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', ...postgresFolders]
    .map((folder) => resolve(folder, name))
    .find(existsSync);
}
