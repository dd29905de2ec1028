import { setTimeout } from 'node:timers/promises';
import type { ContainerInfo, Exec, Port } from 'dockerode';
import { greetingAt, lastOutput } from '../../docker/containers.js';
import type { Engine } from '../../docker/engine.js';
import { IsolateError } from '../../errors.js';
import { referencedPorts } from '../../profile/services.js';
import { settleAll } from '../../system/async.js';
import { redact } from '../../system/secrets.js';
import { passwordsOf } from '../../task/values.js';
import { type DockerContext, partLabel } from '../docker-project/names.js';
import { containersOf, serviceOf, titleOf } from '../docker-project/owned.js';

/** How long a service with no health check has to open the ports that the profile uses. */
const listenMilliseconds = 120_000;

export const isOfStack = ({ Labels }: ContainerInfo): boolean =>
  Labels[partLabel] === 'compose' && Labels['com.docker.compose.oneoff'] !== 'True';

/**
 * Waits until every service is healthy, listens, or has done its job and exited with 0.
 * Compose's own `--wait` looks only twice a second, and takes a job that has ended for a failure.
 */
export async function waitForStack(engine: Engine, context: DockerContext): Promise<void> {
  const began = Date.now();
  const referenced = referencedPorts(context.task.profile);
  const passesEarly = earlyChecks(engine);
  async function isReady(container: ContainerInfo): Promise<boolean> {
    const ports = container.Ports.filter(({ Type, PublicPort }) => Type === 'tcp' && PublicPort);
    if (container.Status.includes('(healthy)')) return true;
    if (container.Status.includes('health: starting')) {
      return ports.length > 0 && passesEarly(container.Id, async () => !(await firstSilent(ports)));
    }
    const isUsed = ({ PrivatePort }: Port): boolean =>
      referenced.some(({ service, innerPort }) => service === serviceOf(container) && innerPort === PrivatePort);
    const silent = await firstSilent(ports.filter(isUsed));
    if (!silent || Date.now() - began < listenMilliseconds) return !silent;
    throw await failure(engine, context, container, `does not listen on its port ${silent.PrivatePort}`);
  }
  while ((await settleAll((await checkStack(engine, context)).map(isReady))).includes(false)) {
    await setTimeout(Math.min(500, 15 + (Date.now() - began) / 20));
  }
}

async function firstSilent(ports: Port[]): Promise<Port | undefined> {
  const greetings = await Promise.all(ports.map(({ PublicPort }) => greetingAt(PublicPort)));
  return ports[greetings.indexOf(undefined)];
}

/**
 * The engine first runs a health check after its whole interval, often 10 or 30 seconds, so we run it too.
 * Not before the service listens: `pg_isready`, for one, also passes while a new cluster is being set up.
 */
function earlyChecks(engine: Engine): (id: string, listens: () => Promise<boolean>) => Promise<boolean> {
  const checks = new Map<string, Exec>();
  async function passes(id: string, listens: () => Promise<boolean>): Promise<boolean> {
    const check = checks.get(id);
    if (check) {
      const { Running, ExitCode } = await check.inspect();
      if (!Running && ExitCode) checks.delete(id);
      return !Running && ExitCode === 0;
    }
    if (!(await listens())) return false;
    const container = engine.getContainer(id);
    const [form, ...words] = (await container.inspect()).Config.Healthcheck?.Test ?? [];
    const started = await container.exec({ Cmd: form === 'CMD-SHELL' ? ['/bin/sh', '-c', ...words] : words });
    (await started.start({ Detach: true })).resume();
    checks.set(id, started);
    return false;
  }
  // A check that cannot be run leaves the verdict to the engine.
  return (id, listens) => passes(id, listens).catch(() => false);
}

/** Gives the containers of the stack, unless one of them has failed. */
export async function checkStack(engine: Engine, context: DockerContext): Promise<ContainerInfo[]> {
  const stack = (await containersOf(engine, context)).filter(isOfStack);
  for (const container of stack) {
    const { State, Status } = container;
    const hasFinished = Status.startsWith('Exited (0)') && !context.docker.serving.includes(serviceOf(container));
    if (Status.includes('(unhealthy)')) throw await failure(engine, context, container, 'is unhealthy');
    if (['exited', 'restarting', 'dead'].includes(State) && !hasFinished) {
      throw await failure(engine, context, container, `has ended with status ${/\((\d+)\)/.exec(Status)?.[1]}`);
    }
  }
  return stack;
}

async function failure(
  engine: Engine,
  context: DockerContext,
  container: ContainerInfo,
  what: string,
): Promise<IsolateError> {
  const [{ name }, title] = [context.task, titleOf(context, container)];
  const check = (await engine.getContainer(container.Id).inspect()).State.Health?.Log?.at(-1)?.Output.trim();
  const lines = [
    `The compose service ${serviceOf(container)} ${what}.`,
    check && `Its health check said: ${check}`,
    await lastOutput(engine, container.Id),
  ];
  return new IsolateError(
    'container_failed',
    redact(lines.filter(Boolean).join('\n'), passwordsOf(context.task)),
    `Fix the cause, then resume with \`isolate up ${name}\`. \`isolate logs ${name} ${title}\` shows all its output.`,
  );
}
