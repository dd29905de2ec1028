import fs from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { startEngine, whyNoEngine } from './engine.js';
import { makeImage } from './engine-images.js';
import { installPackage } from './install-package.js';
import { isRoot } from './namespaces.js';
import { command, sandbox } from './sandbox.js';

/** Whether the tests may stop the engine, fill its address pools, and give its images any name. */
export const ownsEngine = process.env.TEST_DOCKER_HOST === undefined;

/** A group of tests with an engine of its own, on which the images `isolate-test/<name>` are ready. */
export function describeWithEngine(title, { images, flags = [] }, define) {
  const engine: Partial<Awaited<ReturnType<typeof startEngine>>> = {};
  const reason = whyNoEngine();
  if (reason && process.env.CI) throw new Error(`The tests of ${title} need a Docker engine, and ${reason}.`);
  if (reason) process.stderr.write(`Left out: the tests of ${title}. They need a Docker engine, and ${reason}.\n`);

  describe.skipIf(reason)(title, () => {
    async function prepare() {
      // Docker's programs are written in Go, and the short ones would spend half their time on collecting garbage.
      process.env.GOGC = '800';
      Object.assign(engine, await startEngine({ flags }));
      await Promise.all(images.map((name) => makeImage(engine, name)));
    }
    // At an engine of the developer's, the group first waits for the others to have their turns.
    beforeAll(prepare, ownsEngine ? undefined : 30 * 60_000);
    afterAll(() => engine.remove?.());
    define(engine);
  });
}

/** A sandbox beside the engine, and a repository in it whose tasks are torn down after the test. */
export async function projectOn(engine, files, variables = {}, whenDone = onTestFinished) {
  const cleanUps = [];
  const box = sandbox({ ...engine.env, ...variables }, (cleanUp) => cleanUps.push(cleanUp), engine.through);
  const repo = await box.repo(files);
  whenDone(async () => {
    await engine.start?.();
    await box.isolate(repo, ['down', '--all', '--force']);
    for (const cleanUp of cleanUps) await cleanUp();
  });

  /** The output of a program that must succeed. */
  const output = async (file, ...args) => (await box.run(repo, file, args, { reject: true })).stdout;
  return {
    box,
    repo,
    output,
    json: (args, options = undefined) => box.json(repo, args, options),
    /** The output of a script that must succeed, run by `isolate exec`. */
    sh: async (task, script) =>
      (await box.isolate(repo, ['exec', task, '--', 'sh', '-ec', script], { reject: true })).stdout,
    get: (port, path = '/') => output('busybox', 'wget', '-qO-', `http://127.0.0.1:${port}${path}`),
  };
}

/** Runs the command, which must succeed, as a user other than root. Root hands its sandbox and engine over to one. */
export async function asOrdinaryUser(engine, box, repo) {
  const { uid, gid, words } = isRoot
    ? await handOver(box, engine)
    : { ...userInfo(), words: [process.execPath, command] };
  const [file, ...first] = words;
  const isolate = async (...args) =>
    (await box.run(repo, file, [...first, ...args], { env: { HOME: box.root }, reject: true })).stdout;
  return { uid, gid, isolate };
}

async function handOver(box, engine) {
  const [uid, gid] = [4321, 4321];
  // The user must be able to read the command, wherever this checkout and Node are.
  const ownCommand = join(installPackage(box), 'worktree-isolation/dist/isolate.cjs');
  const copy = join(box.root, 'node');
  fs.mkdirSync(join(copy, 'bin'), { recursive: true });
  fs.copyFileSync(process.execPath, join(copy, 'bin/node'));
  // Some builds of Node look for their libraries beside the program's folder.
  fs.symlinkSync(join(process.execPath, '../../lib'), join(copy, 'lib'));
  // Root's Compose may be in a folder of root's.
  const plugin = join(engine.env.DOCKER_CONFIG, 'cli-plugins/docker-compose');
  const program = fs.realpathSync(plugin);
  fs.copyFileSync(program, `${plugin}.copy`);
  fs.renameSync(`${plugin}.copy`, plugin);
  await box.run(box.root, 'chown', ['-R', `${uid}:${gid}`, box.root], { reject: true });
  fs.chmodSync(engine.folder, 0o711);
  fs.chownSync(join(engine.folder, 'docker.sock'), uid, 0);
  const asUser = ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, '--clear-groups'];
  return { uid, gid, words: [...asUser, join(copy, 'bin/node'), ownCommand] };
}

const listens = 'nc 127.0.0.1 80 < /dev/null';

/**
 * A compose service that serves the files in its /data on port 80. `up` runs the health check of a service with a port
 * itself. The engine's own would start a process in each container at each interval, for as long as the test runs.
 */
export const webService = (settings = {}) => ({
  image: 'isolate-test/busybox',
  init: true,
  command: ['sh', '-c', 'mkdir -p /data; echo "serving $$WHAT"; exec httpd -f -p 80 -h /data'],
  ports: ['80'],
  healthcheck: { test: listens, interval: '1h' },
  ...settings,
});

/** The same with no port, for a test that waits for the engine's verdict on its health. */
export const watchedService = (settings = {}) =>
  webService({ ports: undefined, healthcheck: { test: listens, interval: '1s', retries: 100 }, ...settings });

/** A real registry on the engine, by its address. `push` moves an image there, and gives the name to pull. */
export async function localRegistry(engine) {
  // testcontainers takes its engine from the environment.
  Object.assign(process.env, engine.env, { TESTCONTAINERS_RYUK_DISABLED: 'true' });
  const { GenericContainer, Wait } = await import('testcontainers');
  const settings = 'version: 0.1\nstorage: { inmemory: {} }\nhttp: { addr: ":5000" }\n';
  const container = await new GenericContainer(await makeImage(engine, 'registry'))
    .withCopyContentToContainer([{ content: settings, target: '/registry.yml' }])
    .withCommand(['docker-registry', 'serve', '/registry.yml'])
    .withExposedPorts(5000)
    .withWaitStrategy(Wait.forLogMessage('listening on'))
    .start();
  onTestFinished(async () => void (await container.stop()));

  const address = `127.0.0.1:${container.getMappedPort(5000)}`;
  async function push(image, name) {
    await engine.docker(['tag', image, `${address}/${name}`]);
    await engine.docker(['push', `${address}/${name}`]);
    await engine.docker(['rmi', `${address}/${name}`]);
    return `${address}/${name}`;
  }
  return { address, push };
}
