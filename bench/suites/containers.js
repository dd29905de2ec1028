// `up` with a compose stack, and `down` of a full stack, against Compose alone, on an engine of the benchmark's own.
import assert from 'node:assert/strict';
import { startEngine, whyNoEngine } from '../../test/support/engine.js';
import { makeImage } from '../../test/support/engine-images.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { fasterThan, median, report, withinMsOf } from '../report.js';
import { writeFiles } from '../scratch.js';

/** Both services end at once on SIGTERM, which is Compose's best case. */
const stack = {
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

/** The containers of the full stack, for Compose to run them all. */
const idle = { image: 'isolate-test/busybox', init: true, command: 'sleep 86400', ports: ['13000:3000'] };
const withDevContainer = { ...stack, services: { ...stack.services, dev: idle } };

// The engine's network reaches no other server, so the databases are on the built-in one.
const plain = { databases: { main: {} }, env: { DATABASE_URL: '${databases.main.url}' } };
const withStack = { ...plain, compose: { services: Object.keys(stack.services) } };
// The image has no package manager, so this one installs nothing.
const full = { ...withStack, redis: true, container: { image: 'isolate-test/busybox' }, dependencies: false };

export default async function (bench) {
  const reason = whyNoEngine();
  if (reason) return console.log(`\nLeft out: containers. They need a Docker engine, and ${reason}.`);
  const engine = await startEngine();
  try {
    await Promise.all(['busybox', 'redis'].map((name) => makeImage(engine, name)));
    await withProject(
      bench,
      { ...bench.cell, files: { 'compose.yaml': stack, 'three.yaml': withDevContainer } },
      (project) => measure(project, engine),
    );
  } finally {
    await engine.remove();
  }
}

async function measure(project, engine) {
  const run = (...command) => {
    const [file, ...args] = [...engine.through, ...command];
    // The built-in server stays, so a home of its own keeps the benchmark from waiting for it to end.
    return project.run(file, args, { env: { ...engine.env, ISOLATE_HOME: `${project.root}/state-with-engine` } });
  };
  const before = await engine.inventory();

  const withProfile =
    (label, profile, services) =>
    async ({ name, time }) => {
      writeFiles(project.path, { 'isolation.yaml': { ...profile, spares: 0 } });
      const task = JSON.parse((await time(`isolate up, ${label}`, () => run('isolate', 'up', name, '--json'))).stdout);
      const states = Object.values(task.services).map(({ state }) => state);
      assert.deepEqual(states, Array(services).fill('running'));
      await time(`isolate down, ${label}`, () => run('isolate', 'down', name));
      assert.deepEqual(await engine.inventory(), before);
    };
  const composeAlone = async ({ name, time }) => {
    await time('docker compose up --wait', () => run('docker', 'compose', '-p', name, 'up', '--wait'));
    await time('docker compose down -v', () => run('docker', 'compose', '-p', name, 'down', '-v'));
  };

  const composeThree = async ({ name, time }) => {
    const compose = (...args) => run('docker', 'compose', '-p', name, '-f', 'three.yaml', ...args);
    await compose('up', '--wait');
    await time('docker compose down -v, dev container too', () => compose('down', '-v'));
  };

  try {
    const times = await inTurns(project, [
      withProfile('no stack', plain, 0),
      withProfile('compose stack', withStack, 2),
      withProfile('full stack', full, 4),
      composeAlone,
      composeThree,
    ]);
    const [slower] = [times['isolate up, no stack'], times['docker compose up --wait']].sort(
      (a, b) => median(b.values) - median(a.values),
    );
    report(`Containers: ${project.title}`, times, [
      withinMsOf(times['isolate up, compose stack'], slower, 300),
      fasterThan(times['isolate down, compose stack'], times['docker compose down -v'], 1),
      fasterThan(times['isolate down, full stack'], times['docker compose down -v'], 1),
      fasterThan(times['isolate down, full stack'], times['docker compose down -v, dev container too']),
    ]);
  } finally {
    await run('isolate', 'down', '--all', '--force').finally(() => run('isolate', 'shutdown'));
  }
}
