import type { ContainerInfo } from 'dockerode';
import { isLive } from '../../docker/containers.js';
import { type Engine, unless } from '../../docker/engine.js';
import { settleAll } from '../../system/async.js';
import type { DockerRecord, TaskRecord } from '../../task/record.js';
import type { ServiceInfo } from '../../types.js';
import { composeTitle, partLabel, projectLabel, serviceLabel, taskLabel } from './names.js';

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

/** What someone's own `docker compose` made has no label of ours. */
export const partOf = ({ Labels }: ContainerInfo): string => Labels[partLabel] ?? 'compose';

/** The name that a container of the stack has in the compose files. */
export const serviceOf = ({ Labels }: ContainerInfo): string => Labels[serviceLabel] ?? '';

/** What users call a container: `container`, the key of a service, or a compose service. */
export const titleOf = ({ task }: Owner, entry: ContainerInfo): string =>
  partOf(entry) === 'compose' ? composeTitle(task, serviceOf(entry)) : partOf(entry);

export async function statesOf(engine: Engine, owner: Owner): Promise<Record<string, ServiceInfo['state']>> {
  function stateOf(entry: ContainerInfo): ServiceInfo['state'] {
    if (entry.State === 'running') return entry.Status.includes('(unhealthy)') ? 'unhealthy' : 'running';
    // A job may fail after `up` has returned. Above 127, it was a signal such as `stop`'s that ended it.
    const status = Number(/^Exited \((\d+)\)/.exec(entry.Status)?.[1]);
    const isJob = partOf(entry) === 'compose' && !owner.docker.serving.includes(serviceOf(entry));
    return isJob && status > 0 && status < 128 ? 'unhealthy' : 'stopped';
  }
  // The engine lists the newest first, and a service's own container is older than those of `docker compose run`.
  const containers = await containersOf(engine, owner);
  return Object.fromEntries(containers.map((entry) => [titleOf(owner, entry), stateOf(entry)]));
}

export async function volumesOf(engine: Engine, { docker }: Owner): Promise<string[]> {
  const { Volumes } = await engine.listVolumes({ filters: { name: [docker.project] } });
  return (Volumes ?? []).map(({ Name }) => Name).filter((name) => name.startsWith(docker.project));
}

export async function networksOf(engine: Engine, owner: Owner): Promise<string[]> {
  return (await owned(owner, (filters) => engine.listNetworks({ filters }))).map(({ Id }) => Id);
}

/** The names of the images built for the task. A tag that someone gave one of them is theirs, and keeps it. */
export async function imagesOf(engine: Engine, { task, docker }: Owner): Promise<string[]> {
  const images = await engine.listImages({ filters: { label: [`${taskLabel}=${task.id}`] } });
  return images.flatMap(({ Id, RepoTags }) => {
    const tags = (RepoTags ?? []).filter((tag) => !tag.startsWith('<none>'));
    return tags.length > 0 ? tags.filter((tag) => tag.startsWith(docker.project)) : Id;
  });
}

/** Stops the containers in good order. */
export async function stopContainers(engine: Engine, owner: Owner): Promise<void> {
  const live = (await containersOf(engine, owner)).filter(isLive);
  await settleAll(live.map(({ Id }) => unless([304, 404], engine.getContainer(Id).stop())));
}
