import type { ContainerInfo } from 'dockerode';
import type { TaskRecord } from '../../state/record.js';
import type { DockerRecord } from '../../state/services.js';
import { together, until } from '../../system/async.js';
import type { RemovedTask, ServiceInfo } from '../../types.js';
import { isLive } from './containers.js';
import { type Engine, unless } from './engine.js';
import { partLabel, projectLabel, serviceLabel, taskLabel } from './names.js';

type Removed = Pick<RemovedTask, 'services' | 'volumes'>;
export type Owner = { task: TaskRecord; docker: DockerRecord };

/** What we made, and what someone's `docker compose` made in the task's project. Both labels hold the task's id. */
async function owned<T extends { Id: string }>(
  { task, docker }: Owner,
  list: (filters: { label: string[] }) => Promise<T[]>,
): Promise<T[]> {
  const labels = [`${taskLabel}=${task.id}`, `${projectLabel}=${docker.project}`];
  const found = await Promise.all(labels.map((label) => list({ label: [label] })));
  return [...new Map(found.flat().map((entry) => [entry.Id, entry])).values()];
}

export function containersOf(engine: Engine, owner: Owner): Promise<ContainerInfo[]> {
  return owned(owner, (filters) => engine.listContainers({ all: true, filters }));
}

/** A compose service's name, `container` or `redis`. */
export const serviceOf = ({ Labels }: ContainerInfo): string =>
  (Labels[partLabel] ?? 'compose') === 'compose' ? (Labels[serviceLabel] ?? '') : (Labels[partLabel] ?? '');

export async function statesOf(engine: Engine, owner: Owner): Promise<Record<string, ServiceInfo['state']>> {
  function stateOf(entry: ContainerInfo): ServiceInfo['state'] {
    if (entry.State === 'running') return entry.Status.includes('(unhealthy)') ? 'unhealthy' : 'running';
    // A job may fail after `up` has returned. Above 127, it was a signal such as `stop`'s that ended it.
    const status = Number(/^Exited \((\d+)\)/.exec(entry.Status)?.[1]);
    const isJob =
      (entry.Labels[partLabel] ?? 'compose') === 'compose' && !owner.docker.serving.includes(serviceOf(entry));
    return isJob && status > 0 && status < 128 ? 'unhealthy' : 'stopped';
  }
  // The engine lists the newest first, and a service's own container is older than those of `docker compose run`.
  return Object.fromEntries((await containersOf(engine, owner)).map((entry) => [serviceOf(entry), stateOf(entry)]));
}

export async function volumesOf(engine: Engine, { docker }: Owner): Promise<string[]> {
  const { Volumes } = await engine.listVolumes({ filters: { name: [docker.project] } });
  return (Volumes ?? []).map(({ Name }) => Name).filter((name) => name.startsWith(docker.project));
}

/** Stops the containers in good order, and gives their number. */
export async function stopContainers(engine: Engine, owner: Owner): Promise<number> {
  const live = (await containersOf(engine, owner)).filter(isLive);
  await together(live.map(({ Id }) => unless([304, 404], engine.getContainer(Id).stop())));
  return live.length;
}

export async function removeContainer(engine: Engine, { Id, Mounts }: ContainerInfo): Promise<void> {
  const container = engine.getContainer(Id);
  // 409 means that the engine is still removing it, for a command that was killed.
  const remove = (): Promise<unknown> => unless([404], container.remove({ force: true, v: true }));
  await until(
    () =>
      unless(
        [409],
        remove().then(() => true),
      ).then(Boolean),
    30_000,
  );
  // An unnamed volume that Compose has handed on to a newer container no longer goes with it.
  const unnamed = Mounts.flatMap(({ Name = '' }) => (/^[0-9a-f]{64}$/.test(Name) ? Name : []));
  await together(unnamed.map((name) => unless([404, 409], engine.getVolume(name).remove())));
}

/** Removes all that the task has on the engine, by its labels alone. */
export async function removeAll(engine: Engine, owner: Owner): Promise<Removed> {
  const removed = await sweep(engine, owner);
  // The engine finishes what a killed `up` asked of it, which may be after the first look.
  await sweep(engine, owner);
  return removed;
}

async function sweep(engine: Engine, owner: Owner): Promise<Removed> {
  const [containers, volumes, networks, images] = await Promise.all([
    containersOf(engine, owner),
    volumesOf(engine, owner),
    owned(owner, (filters) => engine.listNetworks({ filters })),
    engine.listImages({ filters: { label: [`${taskLabel}=${owner.task.id}`] } }),
  ]);
  // A tag that someone gave one of our images is theirs, and keeps it.
  const imageNames = images.flatMap(({ Id, RepoTags }) => {
    const tags = (RepoTags ?? []).filter((tag) => !tag.startsWith('<none>'));
    return tags.length > 0 ? tags.filter((tag) => tag.startsWith(owner.docker.project)) : Id;
  });

  // An empty network need not wait for the containers, and takes the engine nearly as long as they do.
  await together(networks.map(({ Id }) => vacate(engine, Id)));
  const emptied = together(containers.map((container) => removeContainer(engine, container)));
  const removeNetwork = (id: string): Promise<unknown> => unless([404], engine.getNetwork(id).remove());
  await together([
    emptied,
    ...networks.map(({ Id }) => removeNetwork(Id).catch(() => emptied.then(() => removeNetwork(Id)))),
    ...volumes.map((name) => emptied.then(() => unless([404], engine.getVolume(name).remove()))),
    ...imageNames.map((name) => emptied.then(() => unless([404, 409], engine.getImage(name).remove()))),
  ]);
  return { services: containers.map(serviceOf), volumes };
}

/** Takes every container off a network, anyone else's too. One that is just ending may refuse, and leaves anyway. */
async function vacate(engine: Engine, id: string): Promise<void> {
  const network = engine.getNetwork(id);
  const members = Object.keys((await unless([404], network.inspect()))?.Containers ?? {});
  await Promise.allSettled(members.map((Container) => network.disconnect({ Container, Force: true })));
}
