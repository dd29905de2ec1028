import { setTimeout } from 'node:timers/promises';
import type { ContainerInfo } from 'dockerode';
import { IsolateError } from '../../errors.js';
import { redact } from '../../system/secrets.js';
import { lastOutput } from '../docker/containers.js';
import type { Engine } from '../docker/engine.js';
import { type DockerJob, partLabel } from '../docker/names.js';
import { containersOf, serviceOf } from '../docker/owned.js';
import { passwordsOf } from '../env/values.js';
import { composeSlot, referencedSlots } from '../services/ports.js';
import { greetingAt } from '../services/probe.js';

/** How long a service with no health check has to open the ports that the profile uses. */
const listenMilliseconds = 120_000;

export const isOfStack = ({ Labels }: ContainerInfo): boolean =>
  Labels[partLabel] === 'compose' && Labels['com.docker.compose.oneoff'] !== 'True';

/**
 * Waits until every service is healthy, listens, or has done its job and exited with 0.
 * Compose's own `--wait` looks only twice a second, and takes a job that has ended for a failure.
 */
export async function waitForStack(engine: Engine, job: DockerJob): Promise<void> {
  const began = Date.now();
  for (;;) {
    const stack = await checkStack(engine, job);
    const silent = (await Promise.all(stack.map((container) => silentPorts(job, container)))).flat();
    if (silent.length === 0 && !stack.some(({ Status }) => Status.includes('health: starting'))) return;
    if (silent[0] && Date.now() - began > listenMilliseconds) {
      throw await failure(engine, job, silent[0].container, `does not listen on its port ${silent[0].port}`);
    }
    await setTimeout(Math.min(250, 15 + (Date.now() - began) / 20));
  }
}

/** Gives the containers of the stack, unless one of them has failed. */
export async function checkStack(engine: Engine, job: DockerJob): Promise<ContainerInfo[]> {
  const stack = (await containersOf(engine, job)).filter(isOfStack);
  for (const container of stack) {
    const { State, Status } = container;
    const hasFinished = Status.startsWith('Exited (0)') && !job.docker.serving.includes(serviceOf(container));
    if (Status.includes('(unhealthy)')) throw await failure(engine, job, container, 'is unhealthy');
    if (['exited', 'restarting', 'dead'].includes(State) && !hasFinished) {
      throw await failure(engine, job, container, `has ended with status ${/\((\d+)\)/.exec(Status)?.[1]}`);
    }
  }
  return stack;
}

async function silentPorts(
  { task }: DockerJob,
  container: ContainerInfo,
): Promise<{ container: ContainerInfo; port: number }[]> {
  if (container.Status.includes('health')) return [];
  const referenced = referencedSlots(task.profile);
  const silent = await Promise.all(
    container.Ports.map(async ({ Type, PrivatePort: port, PublicPort }) => {
      const isUsed = Type === 'tcp' && PublicPort && referenced.includes(composeSlot(serviceOf(container), port));
      return isUsed && (await greetingAt(PublicPort)) === undefined ? [{ container, port }] : [];
    }),
  );
  return silent.flat();
}

async function failure(engine: Engine, job: DockerJob, container: ContainerInfo, what: string): Promise<IsolateError> {
  const [{ name }, service] = [job.task, serviceOf(container)];
  const check = (await engine.getContainer(container.Id).inspect()).State.Health?.Log?.at(-1)?.Output.trim();
  const lines = [
    `The compose service ${service} ${what}.`,
    check && `Its health check said: ${check}`,
    await lastOutput(engine, container.Id),
  ];
  return new IsolateError(
    'container_failed',
    redact(lines.filter(Boolean).join('\n'), passwordsOf(job.task)),
    `Fix the cause, then resume with \`isolate up ${name}\`. \`isolate logs ${name} ${service}\` shows all its output.`,
  );
}
