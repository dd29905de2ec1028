import { homePath } from '../../state/home.js';
import { withLock } from '../../state/locks.js';
import { saveTask } from '../../state/tasks.js';
import { together } from '../../system/async.js';
import { planStack, startStack, wakeStack } from '../compose/provide.js';
import { ensureContainer, planContainer } from '../container/provide.js';
import { ensureRedis } from '../redis/container.js';
import { stopDaemon } from '../services/daemon.js';
import { type Engine, withEngine } from './engine.js';
import type { DockerJob } from './names.js';
import { ensureNetwork } from './network.js';
import { containersOf, partOf } from './owned.js';
import { removeContainer } from './remove.js';

/** The stages of `up` that containers wait for, and that wait for the task's own container. */
interface Milestones {
  checkedOut: Promise<unknown>;
  installed: () => Promise<unknown>;
  onContainer: (started: Promise<unknown>) => void;
}

const redisImageOf = ({ task: { redis } }: DockerJob): string | undefined =>
  redis && 'image' in redis ? redis.image : undefined;

/** Several commands may find the same task asleep at once. */
function exclusively(job: DockerJob, work: (engine: Engine) => Promise<unknown>): Promise<unknown> {
  return withLock(homePath('locks', `containers-${job.task.id}`), () => withEngine(job.docker.host, work));
}

/** Brings the task's containers in line with its profile, each as early as it can start. */
export async function provideContainers(job: DockerJob, { checkedOut, installed, onContainer }: Milestones) {
  const { task, docker } = job;
  const { container, compose } = task.profile;
  const redisImage = redisImageOf(job);
  await exclusively(job, async (engine) => {
    await engine.ping();
    if (docker.used) await removeUnwanted(engine, job);
    docker.used = true;
    saveTask(task);

    const network = container || redisImage ? ensureNetwork(engine, job) : undefined;
    const redis = redisImage && network?.then((found) => ensureRedis(engine, job, found, redisImage));
    const own =
      container &&
      network &&
      together([network, checkedOut.then(() => planContainer(engine, job, container))]).then(([found]) =>
        ensureContainer(engine, job, found),
      );
    // The install waits for this alone, so it needs its own explanation of a failure.
    if (own) onContainer(withEngine(docker.host, () => own));
    const stack =
      compose &&
      together([checkedOut.then(() => planStack(job, compose)), network]).then(async ([needsPackages]) => {
        if (needsPackages) await installed();
        await startStack(engine, job, []);
      });
    await together([redis, own, stack]);
  });
}

/** What the profile no longer has. Its volumes stay until the task goes. */
async function removeUnwanted(engine: Engine, job: DockerJob): Promise<void> {
  const { container, compose } = job.task.profile;
  const wanted: Record<string, unknown> = { container, compose, redis: redisImageOf(job) };
  const unwanted = (await containersOf(engine, job)).filter((entry) => !wanted[partOf(entry)]);
  await together(unwanted.map((entry) => removeContainer(engine, entry)));
  if (!container) await stopDaemon(job.task, 'relay');
  if (!compose) job.docker.shared = [];
}

/** Starts what `stop`, `shutdown` or a reboot has stopped, as the record describes it. */
export async function wakeContainers(job: DockerJob): Promise<void> {
  const { container, compose } = job.task.profile;
  const redisImage = redisImageOf(job);
  await exclusively(job, async (engine) => {
    const network = container || redisImage ? await ensureNetwork(engine, job) : undefined;
    await together([
      network && redisImage && ensureRedis(engine, job, network, redisImage),
      network && container && job.docker.image && ensureContainer(engine, job, network),
      compose && wakeStack(engine, job),
    ]);
  });
}
