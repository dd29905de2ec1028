// `up` with a compose stack, and `down` of a full stack, against Compose and the peer, on an engine of the benchmark's own.
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { startEngine, whyNoEngine } from '../../test/support/engine.js';
import { makeImage } from '../../test/support/engine-images.js';
import { makeReadyMade, stackFile } from '../../test/support/ready-made.js';
import { withPeer } from '../contenders.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { fasterThan, median, report, total, withinMsOf } from '../report.js';
import { writeFiles } from '../scratch.js';

/** Both services end at once on SIGTERM, which is Compose's best case. */
const quickest = {
  services: {
    cache: {
      image: 'isolate-test/redis',
      ports: ['16379:6379'],
      volumes: ['cache:/data'],
      healthcheck: { test: 'redis-cli ping', interval: '1s' },
    },
    files: {
      image: 'isolate-test/busybox',
      init: true,
      command: 'httpd -f -h /data',
      ports: ['18080:80'],
      volumes: ['files:/data'],
      healthcheck: { test: 'nc 127.0.0.1 80 < /dev/null', interval: '1s' },
    },
  },
  volumes: { cache: {}, files: {} },
};

const stacks = [
  { title: 'Mailpit and SeaweedFS', readyMade: ['mail', 's3'], services: ['mailpit', 's3'] },
  { title: 'Postgres and Redis', readyMade: ['postgres', 'redis'], services: ['postgres', 'redis'] },
  { title: 'two services that end at once', readyMade: [], services: Object.keys(quickest.services) },
];

// The engine's network reaches no other server, so the databases are on the built-in one.
const plain = { databases: { main: {} }, env: { DATABASE_URL: '${databases.main.url}' } };
// The image has no package manager, so this one gets its packages after `up`.
const rest = { redis: true, container: { image: 'isolate-test/busybox' }, dependencies: false };

export default async function (bench) {
  const reason = whyNoEngine();
  if (reason) return console.log(`\nLeft out: containers. They need a Docker engine, and ${reason}.`);
  const engine = await startEngine();
  try {
    await makeImage(engine, 'busybox');
    await Promise.all(stacks.flatMap(({ readyMade }) => readyMade).map((name) => makeReadyMade(engine, name)));
    await withProject(bench, { ...bench.cell, files: { 'compose.yaml': quickest } }, async (project) => {
      for (const stack of stacks) await measure(project, engine, stack);
    });
  } finally {
    await engine.remove();
  }
}

async function measure(project, engine, { title, readyMade, services }) {
  const run = (...command) => {
    const [file, ...args] = [...engine.through, ...command];
    // The built-in server stays, so a home of its own keeps the benchmark from waiting for it to end.
    return project.run(file, args, { env: { ...engine.env, ISOLATE_HOME: `${project.root}/state-with-engine` } });
  };
  const before = await engine.inventory();
  const files = readyMade.length > 0 ? readyMade.map((name) => `isolate:${name}`) : ['compose.yaml'];
  const withStack = { ...plain, compose: { files, services } };

  const withProfile =
    (label, profile, running) =>
    async ({ name, time }) => {
      writeFiles(project.path, { 'isolation.yaml': { ...profile, spares: 0 } });
      const task = JSON.parse((await time(`isolate up, ${label}`, () => run('isolate', 'up', name, '--json'))).stdout);
      const states = Object.entries(task.services).map(([service, { state }]) => [service, state]);
      assert.deepEqual(Object.fromEntries(states), Object.fromEntries(running.map((service) => [service, 'running'])));
      if (profile.container) {
        await project.run('pnpm', ['install', '--frozen-lockfile'], { cwd: task.path });
        await project.settle();
      }
      await time(`isolate down, ${label}`, () => run('isolate', 'down', name));
      await waitForDeletion(dirname(task.path));
      await project.settle();
      assert.deepEqual(await engine.inventory(), before);
    };
  const besideRedis = services.map((name) => (name === 'redis' ? 'compose.redis' : name));
  const composeAlone = async ({ name, time }) => {
    const sources = readyMade.flatMap((stack) => ['-f', stackFile(stack)]);
    const compose = (...args) => run('docker', 'compose', '-p', name, ...sources, ...args);
    await time('docker compose up --wait', () => compose('up', '--wait'));
    await time('docker compose down -v', () => compose('down', '-v'));
  };

  try {
    const times = await inTurns(project, [
      withProfile('no stack', plain, []),
      withProfile('compose stack', withStack, services),
      withProfile('full stack', { ...withStack, ...rest }, [...besideRedis, 'container', 'redis']),
      composeAlone,
      withPeer(project),
    ]);
    const both = total('Compose, then wt remove', times['docker compose down -v'].values, times['wt remove'].values);
    const [slower] = [times['isolate up, no stack'], times['docker compose up --wait']].sort(
      (a, b) => median(b.values) - median(a.values),
    );
    report(`Containers, ${title}: ${project.title}`, { ...times, both }, [
      withinMsOf(times['isolate up, compose stack'], slower, 300),
      fasterThan(times['isolate down, compose stack'], times['docker compose down -v']),
      fasterThan(times['isolate down, full stack'], both, 2),
    ]);
  } finally {
    await run('isolate', 'down', '--all', '--force').finally(() => run('isolate', 'shutdown'));
  }
}

/** `settle` does not see the background work of that other home. */
async function waitForDeletion(folder) {
  const deadline = Date.now() + 300_000;
  while (existsSync(folder) && readdirSync(folder).some((name) => name.startsWith('.trash-'))) {
    assert(Date.now() < deadline, `The deletion in ${folder} has not ended in 5 minutes`);
    await setTimeout(50);
  }
}
