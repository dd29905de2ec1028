import { PassThrough } from 'node:stream';
import type { ContainerCreateOptions, ContainerInfo } from 'dockerode';
import * as z from 'zod/mini';
import { hash } from '../system/hash.js';
import { ownSocket } from '../system/own-socket.js';
import { type Engine, unless } from './engine.js';

const settingsLabel = 'dev.isolate.settings';

export type ContainerSettings = ContainerCreateOptions & { name: string };

/** Publishes each pair of a port on the machine and one inside, on loopback alone. */
export function onLoopback(ports: [outer: number, inner: number][]): {
  ExposedPorts: ContainerCreateOptions['ExposedPorts'];
  PortBindings: Record<string, object[]>;
} {
  const PortBindings: Record<string, object[]> = {};
  for (const [outer, inner] of ports) {
    const key = `${inner}/tcp`;
    PortBindings[key] = [...(PortBindings[key] ?? []), { HostIp: '127.0.0.1', HostPort: String(outer) }];
  }
  return { ExposedPorts: Object.fromEntries(Object.keys(PortBindings).map((port) => [port, {}])), PortBindings };
}

const infoSchema = z.object({ SecurityOptions: z.nullish(z.array(z.string())) });

export async function isRootless(engine: Engine): Promise<boolean> {
  return infoSchema.parse(await engine.info()).SecurityOptions?.includes('name=rootless') === true;
}

/** The user's id and group as a container sees them. Under a rootless engine, its root is the user. */
export const userInside = (rootless: boolean): [user: string, group: string] =>
  rootless ? ['0', '0'] : [String(process.getuid?.()), String(process.getgid?.())];

export async function runsWith(engine: Engine, settings: ContainerSettings): Promise<boolean> {
  const found = await unless([404], engine.getContainer(settings.name).inspect());
  return found?.State.Running === true && found.Config.Labels[settingsLabel] === hash(settings);
}

/** Starts the container, after replacing one of that name that was made with other settings. */
export async function startContainer(engine: Engine, settings: ContainerSettings): Promise<void> {
  const container = engine.getContainer(settings.name);
  const found = await unless([404], container.inspect());
  if (found?.Config.Labels[settingsLabel] !== hash(settings)) {
    if (found) await container.remove({ force: true, v: true });
    // Without `_query`, dockerode repeats the settings, variables and all, in the URL.
    const _body = { ...settings, Labels: { ...settings.Labels, [settingsLabel]: hash(settings) } };
    await engine.createContainer({ _query: { name: settings.name }, _body } as ContainerCreateOptions);
  }
  await unless([304], container.start());
}

export async function isRunning(engine: Engine, name: string): Promise<boolean> {
  return (await unless([404], engine.getContainer(name).inspect()))?.State.Running === true;
}

export const isLive = ({ State }: ContainerInfo): boolean => ['running', 'restarting', 'paused'].includes(State);

/** The last lines that a container printed. */
export async function lastOutput(engine: Engine, name: string): Promise<string> {
  const container = engine.getContainer(name);
  const { Config } = await container.inspect();
  const logs = await container.logs({ stdout: true, stderr: true, tail: 10 }).catch(() => Buffer.alloc(0));
  if (Config.Tty) return String(logs).trim();
  const [source, text] = [new PassThrough(), new PassThrough()];
  engine.modem.demuxStream(source, text, text);
  await new Promise((resolve) => source.on('end', resolve).end(logs));
  return String(text.read() ?? '').trim();
}

/** Runs a short script in a container, and gives what it printed. */
export async function runScript(engine: Engine, name: string, script: string, ...args: string[]): Promise<string> {
  const options = { Cmd: ['/bin/sh', '-c', script, 'sh', ...args], User: '0', AttachStdout: true, Tty: true };
  const stream = await (await engine.getContainer(name).exec(options)).start({ Tty: true });
  return Buffer.concat(await stream.toArray()).toString();
}

/**
 * What the server behind a published port says first: '' if it waits for the client, and undefined if there is none.
 * Connecting proves nothing, because the engine accepts each connection itself, and closes it if nobody listens.
 */
export function greetingAt(port: number, request = ''): Promise<string | undefined> {
  const socket = ownSocket().connect(port, '127.0.0.1');
  return new Promise<string | undefined>((resolve) => {
    socket.setTimeout(request ? 2000 : 100, () => resolve(''));
    socket.on('data', (data) => resolve(String(data)));
    socket.on('close', () => resolve(undefined));
    socket.on('error', () => resolve(undefined));
    socket.write(request);
  }).finally(() => socket.destroy());
}
