import { greetingAt, isRunning, lastOutput, onLoopback, runsWith, startContainer } from '../../docker/containers.js';
import { type Engine, unless } from '../../docker/engine.js';
import { ensureImage } from '../../docker/images.js';
import { IsolateError } from '../../errors.js';
import { until } from '../../system/async.js';
import { hash } from '../../system/hash.js';
import { redact } from '../../system/secrets.js';
import { endpointOf } from '../../task/endpoints.js';
import { type DockerContext, labelsFor, nameOf } from '../docker-project/names.js';
import { ensureNetwork } from '../docker-project/network.js';

/** Runs the task's Redis from an image that, like the official ones, serves on 6379 and keeps its data in /data. */
export async function ensureRedis(engine: Engine, context: DockerContext): Promise<void> {
  const { task, docker, progress } = context;
  const { image } = task.services.redis as { image: string };
  const { port = 0, password } = endpointOf(task, 'redis') ?? {};
  const [name, network] = [nameOf(docker, 'redis'), await ensureNetwork(engine, context)];
  await ensureImage(engine, docker.host, image, progress);
  const { ExposedPorts, PortBindings } = onLoopback([[port, 6379]]);
  const Mounts = [{ Type: 'volume' as const, Source: name, Target: '/data' }];
  const HostConfig = { PortBindings, Mounts, NetworkMode: network.name };
  const Labels = { ...labelsFor(task, 'redis'), ...(password && { 'dev.isolate.password': hash(password) }) };
  const Cmd = password ? await commandWith(engine, image, password) : undefined;
  const settings = { name, Image: image, Labels, ExposedPorts, HostConfig, Cmd };
  const answers = (): Promise<boolean> => answersTo(port, password);
  if ((await runsWith(engine, settings)) && (await answers())) return;

  await progress.step('start Redis', async () => {
    // One with other settings is about to be replaced, and saves its data when it is stopped.
    if (!(await runsWith(engine, settings))) await unless([304, 404], engine.getContainer(name).stop({ t: 30 }));
    await startContainer(engine, settings);
    await until(async () => (await answers()) || !(await isRunning(engine, name)), 60_000);
    if (await answers()) return;
    const message = `Redis did not start from ${image}:\n${redact(await lastOutput(engine, name), [password ?? ''])}`;
    const hint =
      'Name an image that runs Redis 6 or later on port 6379, with no password of its own, under `redis.image`.';
    throw new IsolateError('redis_failed', message, hint);
  });
}

/** The image's command with the password's SHA-256 added. Undefined unless it is a server that takes that: 6.2 or later. */
async function commandWith(engine: Engine, image: string, password: string): Promise<string[] | undefined> {
  const { Cmd, Env } = (await engine.getImage(image).inspect()).Config;
  const isOld = Env?.some((line) => /^REDIS_VERSION=([1-5]|6\.0)\./.test(line));
  if (isOld || !/(^|\/)(redis|valkey)-server$/.test(Cmd?.[0] ?? '')) return undefined;
  return [...Cmd, '--user', 'default', 'on', `#${hash(password, 64)}`, '~*', '&*', '+@all'];
}

/** A server that has started with no password is given it here, and loses the clients that came before. */
async function answersTo(port: number, password: string | undefined): Promise<boolean> {
  const ask = async (...requests: string[]): Promise<string> =>
    (await greetingAt(port, `${requests.join('\r\n')}\r\n`)) ?? '';
  const greeting = await ask('PING');
  if (!password) return /^(\+PONG|-NOAUTH)/.test(greeting);
  if (greeting.startsWith('+PONG')) await ask(`CONFIG SET requirepass ${password}`, 'CLIENT KILL TYPE normal');
  return (await ask(`AUTH ${password}`, 'PING')).startsWith('+OK\r\n+PONG');
}
