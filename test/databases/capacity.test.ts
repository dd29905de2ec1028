import { join } from 'node:path';
import { expect, test } from 'vitest';
import { column, query } from '../support/postgres.js';
import { exists, read, write } from '../support/sandbox.js';
import { addItem, builtIn, items, session, shop } from './support.js';

const connect = (url, count) => Promise.all(Array.from({ length: count }, () => session(url)));
const openOn = async ({ url }) =>
  (await column(url, 'select count(*)::int - 1 from pg_stat_activity where client_port is not null'))[0];

/** Saves most of the work of logging in, which is not what these tests are about. */
async function trustEveryone(server) {
  write(server.folder, { 'data/pg_hba.conf': 'host all all 127.0.0.1/32 trust\n' });
  await query(server.url, 'select pg_reload_conf()');
}

test('fifty tasks have 20 connections each, and past the limit up fails and says why', {
  timeout: 600_000,
}, async () => {
  const { box, repo, up, isolate, failure, server } = await shop(builtIn);
  const first = await up('task-0');
  await trustEveryone(server());
  const tasks = [first];
  while (tasks.length < 43) tasks.push(await up(`task-${tasks.length}`));
  tasks.push(...(await Promise.all(Array.from({ length: 7 }, (_, index) => up(`task-${43 + index}`)))));
  for (const { url } of tasks) await connect(url, 20);
  expect([tasks.length, await openOn(server())]).toEqual([50, 1000]);

  for (let round = 0; round < 9; round++) await connect(first.url, 50);
  await connect(first.url, 49);
  expect((await up('task-1')).state).toBe('ready');
  await expect.poll(() => openOn(server())).toBe(1499);
  await connect(first.url, 1);
  await expect(items(first.url)).rejects.toThrow('remaining connection slots');

  write(tasks[2].path, { 'migrations/002.sql': 'create table more ()' });
  for (const name of ['task-1', 'task-2', 'new']) {
    const { message, hint } = await failure('up', name);
    expect(message).toMatch(
      /no connection left.* 150\d are open, and it allows 1500\. Most go to shop_task_0_\w+ \(520\)/,
    );
    expect(hint).toContain('`isolate stop <task>`');
  }
  expect((await box.isolate(repo, ['exec', 'task-1', '--', 'true'])).exitCode).toBe(0);
  await isolate('down', 'task-0');
  for (const name of ['task-2', 'new']) expect(await items((await up(name)).url)).toEqual([]);
});

test('a server that runs with the limit of 0.2.0 is restarted once nobody is connected', async () => {
  const { box, up, isolate, server } = await shop(builtIn);
  const { url } = await up('one');
  await addItem(url, 'kept');
  await isolate('shutdown');
  const { bin, folder, port, account } = server();
  const settings = [`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', 'max_connections=500'];
  const args = ['-D', join(folder, 'data'), ...settings.flatMap((setting) => ['-c', setting])];
  const old = box.run(folder, join(bin, 'postgres'), args, { ...account });
  const pidFile = join(folder, 'data/postmaster.pid');
  await expect.poll(() => exists(pidFile) && read(pidFile), { timeout: 60_000 }).toContain('ready');

  const app = await session(url);
  await up('one');
  expect((await app.query('show max_connections')).rows).toEqual([{ max_connections: '500' }]);
  await app.end();
  await expect.poll(() => openOn(server())).toBe(0);
  await up('one');
  expect([await column(url, 'show max_connections'), await items(url)]).toEqual([['1530'], ['kept']]);
  expect((await old).exitCode).toBe(0);
});
