import { randomUUID } from 'node:crypto';
import { chownSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa, execaSync } from 'execa';
import getPort from 'get-port';
import pg from 'pg';
import { findProgram } from '../scripts/programs.js';
import { writeFiles } from './scratch.js';

/** Starts a cluster with Postgres's default settings on loopback, for all contenders to share. */
export async function startPostgres(folder, bin = dirname(realpathSync(findProgram('pg_ctl')))) {
  const [host, port, user, password] = ['127.0.0.1', await getPort(), 'bench', randomUUID()];
  writeFiles(folder, { password });

  // Postgres refuses to run as root.
  const nobody = 65534;
  const owner = process.getuid() === 0 ? { uid: nobody, gid: nobody } : {};
  if (owner.uid) for (const path of [folder, join(folder, 'password')]) chownSync(path, nobody, nobody);
  const options = { ...owner, cwd: folder };
  const pgCtl = join(bin, 'pg_ctl');

  await execa(
    options,
  )`${join(bin, 'initdb')} -D data -U ${user} --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N`;
  await execa(options)`${pgCtl} start -D data -l log -o ${`-h ${host} -p ${port} -k ''`}`;
  // This comes before the listener that removes the folder.
  process.prependListener('exit', () => execaSync(options)`${pgCtl} stop -D data -m immediate`);

  const url = (database) => `postgres://${user}:${password}@${host}:${port}/${database}`;
  const [{ server_version }] = await query(url('postgres'), 'show server_version');
  return {
    bin,
    url,
    version: `Postgres ${server_version}`,
    env: { PGHOST: host, PGPORT: String(port), PGUSER: user, PGPASSWORD: password },
  };
}

export async function query(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}
