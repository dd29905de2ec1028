import type { DockerRecord, TaskRecord } from '../../task/record.js';
import type { TaskContext } from '../../task/tasks.js';

/** The context of a task that has something on a Docker engine. */
export type DockerContext = TaskContext & { docker: DockerRecord };

/** Holds the task's random id, which proves that a thing is the task's. */
export const taskLabel = 'dev.isolate.task';
export const partLabel = 'dev.isolate.part';
export const projectLabel = 'com.docker.compose.project';
export const serviceLabel = 'com.docker.compose.service';

/** A part is `container`, `compose`, `helper`, or the key of a service. */
export function labelsFor(task: TaskRecord, part?: string): Record<string, string> {
  return { [taskLabel]: task.id, ...(part && { [partLabel]: part }) };
}

/** Compose names things `<project>-<service>` and `<project>_<key>`, so ours cannot meet any of its. */
export const nameOf = ({ project }: DockerRecord, part: string): string => `${project}.${part}`;

/** The services that a task has besides its compose stack. */
export const ownServices = ({ profile, services }: TaskRecord): string[] => [
  ...(profile.container ? ['container'] : []),
  ...Object.keys(services),
];

/** A compose service goes by its name, unless one of the task's own has it. */
export const composeTitle = (task: TaskRecord, service: string): string =>
  ownServices(task).includes(service) ? `compose.${service}` : service;

/** Each port of the service that has this title, with the task's port that leads there. */
export const portsOfService = (task: TaskRecord, title: string): Record<string, number> =>
  Object.fromEntries(
    task.endpoints.flatMap(({ root, service, innerPort, port }) =>
      port && (service ? composeTitle(task, service) : root) === title ? [[innerPort, port]] : [],
    ),
  );
