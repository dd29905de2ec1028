import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import getPort from 'get-port';
import pg from 'pg';
import { isRoot } from '../support/namespaces.js';
import { builtInServer, postgresBin, query } from '../support/postgres.js';
import { about } from '../support/repository.js';
import { inRunCache } from '../support/run-cache.js';
import { project, read, sandbox, write } from '../support/sandbox.js';

const folder = join(project, 'test/fixtures');
const password = 'a'.repeat(32);

export const releases = fs.readdirSync(folder).flatMap((name) => /^state-(.+)\.json$/.exec(name)?.[1] ?? []);

/** A sandbox with all the files that `record-state.js` saw that release write. */
export async function stateOf(release) {
  const box = sandbox({ DRIVER: inRunCache('pg.cjs') });
  const [bin, port] = [postgresBin(), await getPort({ host: '127.0.0.1' })];
  const values = { root: box.root, bin, port, password, now: new Date().toISOString() };
  const text = read(folder, `state-${release}.json`)
    .replaceAll('"<device>"', String(fs.statSync(box.root).dev))
    .replace(/<(root|bin|port|password|now)>/g, (_, name) => values[name]);
  const hashOf = (path) => createHash('sha256').update(JSON.parse(text).files[path]).digest('hex').slice(0, 20);
  const fixture = JSON.parse(text.replace(/<hash (.+?)>/g, (_, path) => hashOf(path)));

  const { stdout: version } = await box.run(box.root, join(bin, 'postgres'), ['--version']);
  // Postgres does not run as root, and its user must be able to pass through.
  const account = isRoot ? { uid: 65534, gid: 65534 } : undefined;
  fs.chmodSync(box.root, 0o711);
  for (const [path, file] of Object.entries(fixture.files)) {
    if (dirname(path) === 'state/postgres') Object.assign(file.json, { major: +/\d+/.exec(version), port, account });
    write(box.root, { [path]: file.json ?? (file.base64 ? Buffer.from(file.base64, 'base64') : file) });
  }
  return { ...box, ...about(box, join(box.root, 'shop')), fixture };
}

/** Puts the release's roles and databases, with their labels, on the new server that the command starts. */
export async function withDatabases(box) {
  const { escapeIdentifier: quoted, escapeLiteral: literal } = pg;
  await box.isolate(box.main, ['exec', 'ready', '--', 'true'], { reject: true });
  const server = builtInServer(box.home);
  for (const { name, logsIn, comment } of box.fixture.roles) {
    const role = `role ${quoted(name)}`;
    const login = `${logsIn ? 'login' : 'nologin'} createdb password '${password}'`;
    await query(server.url, `create ${role} ${login}; comment on ${role} is ${literal(comment)}`);
  }
  for (const { name, owner, isOpen, comment } of box.fixture.databases) {
    const database = `database ${quoted(name)}`;
    await query(server.url, `create ${database} owner ${quoted(owner)}`);
    // What a template holds belongs to the role of its name.
    const maker = box.fixture.roles.some((role) => role.name === name) ? name : owner;
    const rows = name.startsWith('shop_ready') ? "insert into items values ('before')" : '';
    await query(
      server.urlOf(name),
      `create table items (name text); alter table items owner to ${quoted(maker)}; ${rows}`,
    );
    const label = comment === null ? '' : `comment on ${database} is ${literal(comment)}`;
    await query(server.url, `alter ${database} allow_connections ${isOpen}; ${label}`);
  }
  return server;
}
