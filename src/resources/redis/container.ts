import { IsolateError } from '../../errors.js';
import { redisSlot } from '../../profile/services.js';
import { until } from '../../system/async.js';
import { isRunning, lastOutput, onLoopback, runsWith, startContainer } from '../docker/containers.js';
import type { Engine } from '../docker/engine.js';
import { ensureImage } from '../docker/images.js';
import { type DockerJob, labelsFor, nameOf } from '../docker/names.js';
import type { Network } from '../docker/network.js';
import { greetingAt } from '../services/probe.js';

/** Runs the task's Redis from an image that, like the official ones, serves on 6379 and keeps its data in /data. */
export async function ensureRedis(engine: Engine, job: DockerJob, network: Network, image: string): Promise<void> {
  const { task, docker, progress } = job;
  const [name, port] = [nameOf(docker, 'redis'), task.ports.services?.[redisSlot] ?? 0];
  const { ExposedPorts, PortBindings } = onLoopback([[port, 6379]]);
  const Mounts = [{ Type: 'volume' as const, Source: name, Target: '/data' }];
  const HostConfig = { PortBindings, Mounts, NetworkMode: network.name };
  const settings = { name, Image: image, Labels: labelsFor(task, 'redis'), ExposedPorts, HostConfig };
  const answers = async (): Promise<boolean> => /^(\+PONG|-NOAUTH)/.test((await greetingAt(port, 'PING\r\n')) ?? '');
  if ((await runsWith(engine, settings)) && (await answers())) return;

  await ensureImage(engine, docker.host, image, progress);
  await progress.step('start Redis', async () => {
    await startContainer(engine, settings);
    await until(async () => (await answers()) || !(await isRunning(engine, name)), 60_000);
    if (await answers()) return;
    const message = `Redis did not start from ${image}:\n${await lastOutput(engine, name)}`;
    throw new IsolateError('redis_failed', message, 'Name an image that runs Redis on port 6379 under `redis.image`.');
  });
}
