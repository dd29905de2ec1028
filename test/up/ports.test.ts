import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { waitsOrEnds } from '../support/background.js';
import { librarySandbox } from '../support/library.js';
import { mayUnshare } from '../support/namespaces.js';
import { sandbox, write } from '../support/sandbox.js';

const range = { FIRST: '${ports.first}', LAST: '${ports.last}' };
const named = (count) => Array.from({ length: count }, (_, index) => `p${index}`);
const portsOf = ({ env }) => named(env.LAST - env.FIRST + 1).map((_, index) => Number(env.FIRST) + index);

async function listen(port, host) {
  const server = createServer().listen(port, host);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
}

test('a range stays put on a second `up`, also while its own server runs and as ports are named', async () => {
  const box = librarySandbox();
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
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': { env: range } });
  const task = await box.json(shop, ['up', 'fix']);
  const neighbour = await box.json(shop, ['up', 'neighbour']);

  write(task.path, { 'isolation.yaml': { ports: named(12), env: range } });
  const grown = await box.json(shop, ['up', 'fix']);
  expect(new Set(Object.values(grown.ports)).size).toBe(12);
  expect(portsOf(grown)).toEqual(expect.arrayContaining(Object.values(grown.ports)));
  expect(portsOf(grown).filter((port) => portsOf(neighbour).includes(port))).toEqual([]);
});

const ipv6 = networkInterfaces().lo.filter(({ family }) => family === 'IPv6');
const hosts = ['127.0.0.1', '0.0.0.0', '127.0.0.2', ...ipv6.map(({ address }) => address)];

test.each(hosts)('a port in use on %s is skipped', async (host) => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': { env: range } });
  const busy = portsOf(await box.json(shop, ['up', 'fix']))[7];
  await box.json(shop, ['down', 'fix']);

  await listen(busy, host);
  expect(portsOf(await box.json(shop, ['up', 'fix']))).not.toContain(busy);
});

test('running out of ports is an error, and no range is given twice', async () => {
  // With a network and claims of its own, it takes no ports from the other tests.
  const box = sandboxWithClaims('mount -t tmpfs none /tmp/isolate-ports; set -- unshare --net "$@"');
  const shop = await box.repo({ 'isolation.yaml': { ports: named(1000) } });
  const up = async (name) => JSON.parse((await box.isolate(shop, ['up', name, '--json'])).stdout);
  const results = [];
  for (const name of named(13)) results.push(await up(name));

  // Twelve fit, or eleven where the first range splits the rest.
  const tasks = results.filter(({ error }) => !error);
  expect([11, 12]).toContain(tasks.length);
  for (const { error } of results.slice(tasks.length)) expect(error.code).toBe('ports_exhausted');
  expect(new Set(tasks.flatMap(({ ports }) => Object.values(ports))).size).toBe(tasks.length * 1000);
  expect((await box.json(shop, ['list'])).tasks).toHaveLength(tasks.length);
});

test('fifty tasks of two repositories have disjoint ranges, though none listens', async () => {
  const box = librarySandbox();
  const files = { 'isolation.yaml': { env: range } };
  const repos = [await box.repo(files), await box.repo(files, { name: 'blog' })];
  const tasks = [];
  for (const name of named(22)) for (const repo of repos) tasks.push(await box.json(repo, ['up', name]));
  const atOnce = ['a', 'b', 'c'].flatMap((name) => repos.map((repo) => box.json(repo, ['up', name])));
  tasks.push(...(await Promise.all(atOnce)));
  expect(new Set(tasks.flatMap(portsOf)).size).toBe(500);
});

/** A sandbox whose commands find what `script` mounts in place of the machine's folder of claims. */
function sandboxWithClaims(script, variables = {}) {
  const mount = `mkdir -p -m 1777 /tmp/isolate-ports; ${script}; exec "$@"`;
  return sandbox(variables, onTestFinished, ['unshare', ...mayUnshare, '--mount', 'sh', '-ec', mount, 'sh']);
}

test('two tasks that choose their ports at the same moment get different ones, also where no claim can be made', async () => {
  const box = sandboxWithClaims('mount -t tmpfs -o ro closed /tmp/isolate-ports');
  const files = { 'isolation.yaml': { env: range } };
  const [shop, blog] = [await box.repo(files), await box.repo(files, { name: 'blog' })];
  // The first `up` is held at its first probe, when it has read which ranges are taken and has yet to record its own.
  write(box.root, {
    'hold.cjs': `const fs = require('node:fs');
      const { prototype } = require('node:net').Server;
      const { listen } = prototype;
      delete process.env.NODE_OPTIONS;
      prototype.listen = function (...args) {
        prototype.listen = listen;
        fs.readFileSync(__dirname + '/gate');
        return this.listen(...args);
      };`,
  });
  await box.run(box.root, 'mkfifo', ['gate']);
  const first = box.json(shop, ['up', 'one'], { env: { NODE_OPTIONS: `--require ${box.root}/hold.cjs` } });
  const gate = await fs.promises.open(join(box.root, 'gate'), 'w');

  const second = box.isolate(blog, ['up', 'two', '--json']);
  await waitsOrEnds(second, join(box.home, 'locks/ports'));
  await gate.close();

  const tasks = [await first, JSON.parse((await second).stdout)];
  expect(new Set(tasks.flatMap(portsOf)).size).toBe(20);
});

test("another home's range is passed over while its task exists, and its claim is void after, though it cannot be deleted", async () => {
  const claims = fs.mkdtempSync(join(sandbox().root, 'claims-'));
  const box = sandboxWithClaims(`mount --bind -o "$ACCESS" ${claims} /tmp/isolate-ports`, { ACCESS: 'rw' });
  const shop = await box.repo({ 'isolation.yaml': { env: range } });
  const theirs = join(box.root, 'their-task.json');
  write(box.root, { 'their-task.json': {} });
  const longAgo = new Date(Date.now() - 3_600_000);
  for (let block = 20_000; block < 32_760; block += 10) {
    fs.symlinkSync(theirs, join(claims, String(block)));
    fs.lutimesSync(join(claims, String(block)), longAgo, longAgo);
  }
  expect((await box.json(shop, ['up', 'fix'], { status: 1 })).error.code).toBe('ports_exhausted');
  expect(fs.readdirSync(claims)).toHaveLength(1276);

  fs.rmSync(theirs);
  expect(portsOf(await box.json(shop, ['up', 'fix'], { env: { ACCESS: 'ro' } }))).toHaveLength(10);
  const { env } = await box.json(shop, ['up', 'other']);
  const links = fs.readdirSync(claims).filter((name) => name.startsWith(env.FIRST));
  expect(links.map((name) => fs.readlinkSync(join(claims, name)))).toEqual([expect.stringContaining(box.home)]);
});
