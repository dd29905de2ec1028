import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { sandbox, write } from './support/sandbox.js';

const range = { FIRST: '${ports.first}', LAST: '${ports.last}' };
const named = (count) => Array.from({ length: count }, (_, index) => `p${index}`);
const portsOf = ({ env }) => named(env.LAST - env.FIRST + 1).map((_, index) => Number(env.FIRST) + index);

async function listen(port, host) {
  const server = createServer().listen(port, host);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
}

test('a range stays put on a second `up`, also while its own server runs and as ports are named', async () => {
  const box = sandbox();
  const shop = await box.repo({ 'isolation.yaml': { ports: ['web', 'api'], env: range } });
  const task = await box.json(shop, ['up', 'fix']);
  expect(portsOf(task)).toHaveLength(10);

  await listen(task.ports.web, '127.0.0.1');
  write(task.path, { 'isolation.yaml': { ports: ['admin', 'api', 'web'], env: range } });
  const again = await box.json(shop, ['up', 'fix']);
  expect(portsOf(again)).toEqual(portsOf(task));
  expect(again.ports).toEqual({ ...task.ports, admin: task.ports.web + 2 });
});

test('a task that names more than ten ports gets a larger range, clear of its neighbour', async () => {
  const box = sandbox();
  const shop = await box.repo({ 'isolation.yaml': { env: range } });
  const task = await box.json(shop, ['up', 'fix']);
  const neighbour = await box.json(shop, ['up', 'neighbour']);

  write(task.path, { 'isolation.yaml': { ports: named(12), env: range } });
  const grown = await box.json(shop, ['up', 'fix']);
  expect(new Set(Object.values(grown.ports)).size).toBe(12);
  expect(portsOf(grown)).toEqual(expect.arrayContaining(Object.values(grown.ports)));
  expect(portsOf(grown).filter((port) => portsOf(neighbour).includes(port))).toEqual([]);
});

test.each(['127.0.0.1', '0.0.0.0', '127.0.0.2'])('a port in use on %s is skipped', async (host) => {
  const box = sandbox();
  const shop = await box.repo({ 'isolation.yaml': { env: range } });
  const busy = portsOf(await box.json(shop, ['up', 'fix']))[7];
  await box.json(shop, ['down', 'fix']);

  await listen(busy, host);
  expect(portsOf(await box.json(shop, ['up', 'fix']))).not.toContain(busy);
});

test('running out of ports is an error, and no range is given twice', async () => {
  const box = sandbox();
  const shop = await box.repo();
  await box.json(shop, ['up', 'first']);
  write(shop, { 'isolation.yaml': { ports: named(12_760) } });
  expect((await box.json(shop, ['up', 'greedy'], { status: 1 })).error.code).toBe('ports_exhausted');
  expect((await box.json(shop, ['list'])).tasks).toHaveLength(1);
});

test('fifty tasks of two repositories have disjoint ranges, though none listens', async () => {
  const box = sandbox();
  const files = { 'isolation.yaml': { env: range } };
  const repos = [await box.repo(files), await box.repo(files, { name: 'blog' })];
  const tasks = [];
  for (const name of named(25)) tasks.push(...(await Promise.all(repos.map((repo) => box.json(repo, ['up', name])))));
  expect(new Set(tasks.flatMap(portsOf)).size).toBe(500);
});
