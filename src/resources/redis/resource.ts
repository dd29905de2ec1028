import type { Engine } from '../../docker/engine.js';
import type { Profile } from '../../profile/schema.js';
import { declaredServices, lacksPassword } from '../../profile/services.js';
import { findOnPath } from '../../system/files.js';
import { randomId } from '../../system/hash.js';
import { endpointOf, setEndpoints } from '../../task/endpoints.js';
import { homePath } from '../../task/home.js';
import { findDaemon, stopDaemon } from '../../task/processes/daemon.js';
import type { ServiceRecord, TaskRecord } from '../../task/record.js';
import type { Released, Resource } from '../../task/resource.js';
import type { TaskContext } from '../../task/tasks.js';
import { checkEngine, planProject, wakePart, withPart } from '../docker-project/client.js';
import { type DockerContext, portsOfService } from '../docker-project/names.js';

const defaultImage = 'redis:8-alpine';
const remedy = 'Install redis-server or valkey-server, or Docker.';
const passwordNotice =
  "The task's Redis has a password, and the profile gives only its address. Set the variable that the project reads to ${redis.password} under `env`. If it can take none, set `redis: { password: false }`.";

/** A Redis of the task's own: the machine's program if there is one, and otherwise an image. */
export const redis: Resource = {
  plan({ task }) {
    const { redis: before, ...others } = task.services;
    const service = choose(task.profile, before);
    const hasPassword = declaredServices(task.profile).some(({ key, hasPassword }) => key === 'redis' && hasPassword);
    // The next task gets the same port, and only this keeps a leftover URL from opening its Redis.
    const password = hasPassword ? (endpointOf(task, 'redis')?.password ?? randomId(32)) : undefined;
    task.services = { ...others, ...(service && { redis: service }) };
    setEndpoints(task, 'redis', service ? [{ root: 'redis', innerPort: 6379, password }] : []);
    return needsOwnEngine(task.profile, service) && planProject(task, remedy);
  },
  provide: [
    {
      after: [],
      leadsTo: 'services',
      run(context) {
        if (lacksPassword(context.task.profile, 'redis')) context.progress.notice(passwordNotice);
        return startOnMachine(context)
          .then(() => context.reached('network'))
          .then(() => withPart(context, 'redis', startOnEngine));
      },
    },
  ],
  start: (context, options) => startOnMachine(context).then(() => wakePart(context, 'redis', options, startOnEngine)),
  stop: ({ task }) => stopDaemon(task, 'redis'),
  async inspect({ task }) {
    if (!programOf(task)) return {};
    const state = (await findDaemon(task, 'redis')) ? 'running' : 'stopped';
    return { services: { redis: { state, ports: portsOfService(task, 'redis') } } };
  },
  async checkProject({ profile, task }) {
    if (needsOwnEngine(profile, choose(profile, task?.services.redis))) await checkEngine(task, remedy);
    return [];
  },
  preview: ({ task }) => released(task),
  release: ({ task }) => stopDaemon(task, 'redis', 'SIGKILL').then(() => released(task)),
};

function choose({ redis }: Profile, before: ServiceRecord | undefined): ServiceRecord | undefined {
  if (!redis) return undefined;
  if (redis !== true && redis.image) return { image: redis.image };
  // Its data is in a volume, which a program installed since would not see.
  if (before && 'image' in before) return before;
  const program = findOnPath('redis-server') ?? findOnPath('valkey-server');
  return program ? { program } : { image: defaultImage };
}

const needsOwnEngine = (profile: Profile, service: ServiceRecord | undefined): boolean =>
  service !== undefined && 'image' in service && !profile.container && !profile.compose;

const programOf = ({ services: { redis } }: TaskRecord): string | undefined =>
  redis && 'program' in redis ? redis.program : undefined;

const released = ({ services }: TaskRecord): Partial<Released> => ({ services: services.redis ? ['redis'] : [] });

async function startOnMachine({ task, progress }: TaskContext): Promise<void> {
  const program = programOf(task);
  if (!program) return stopDaemon(task, 'redis');
  const { isRedisReady, startRedis } = await import('./native.js');
  if (await isRedisReady(task)) return;
  const { withLock } = await import('../../task/locks.js');
  await withLock(homePath('locks', `redis-${task.id}`), () =>
    progress.step('start Redis', () => startRedis(task, program)),
  );
}

const startOnEngine = async (engine: Engine, context: DockerContext): Promise<void> =>
  (await import('./container.js')).ensureRedis(engine, context);
