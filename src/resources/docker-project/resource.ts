import { codeOf, IsolateError, messageOf } from '../../errors.js';
import { Progress } from '../../progress.js';
import type { Resource } from '../../task/resource.js';
import { recordPath, saveTask, type TaskContext } from '../../task/tasks.js';
import type { ServiceInfo } from '../../types.js';
import { checkEngine, onEngine, orNotice, planProject, wantedParts } from './client.js';
import type { LogSource } from './logs.js';
import { composeTitle, ownServices, portsOfService } from './names.js';

/** All that a task has on a Docker engine, found by its labels. Other resources start their own containers in it. */
export const dockerProject: Resource = {
  plan: ({ task }) => (task.profile.container || task.profile.compose) && planProject(task),
  provide: [
    { after: [], leadsTo: 'network', run: openProject },
    { after: ['network'], leadsTo: 'services', run() {} },
  ],
  stop: (context) =>
    onEngine(context, (engine, own, { stopContainers }) => stopContainers(engine, own)).catch(
      orNotice(context, `So the containers of ${context.task.name} were left as they are.`),
    ),
  inspect: async (context) => ({ services: await inspectContainers(context) }),
  async checkProject({ profile, task }) {
    if (profile.container || profile.compose || profile.postgres.image) await checkEngine(task);
    return [];
  },
  async checkTask(context) {
    const { name } = context.task;
    return Object.entries(await inspectContainers({ ...context, progress: new Progress() }))
      .filter(([, { state }]) => state === 'unhealthy')
      .map(([service]) => ({
        check: 'containers',
        message: `${service} is unhealthy.`,
        fix: `Fix the cause (\`isolate logs ${name} ${service}\`), then run \`isolate up ${name}\`.`,
      }));
  },
  preload: (task) => task.docker?.used && import('./index.js'),
  // Releasing them reports an engine that is down, once all else is done.
  stopWriters: (context) =>
    onEngine(context, async (engine, own, { stopWriters }) => (await stopWriters(engine, own)) > 0).catch(
      orNotice(context),
    ),
  preview: (context) =>
    onEngine(context, async (engine, own, { containersOf, titleOf, volumesOf }) => ({
      services: (await containersOf(engine, own)).map((entry) => titleOf(own, entry)),
      volumes: (await volumesOf(engine, own)).sort(),
    })).catch(orNotice(context, 'The containers and volumes would remain there.')),
  // Containers take the longest to remove, so they do not wait for the folder.
  release: (context) =>
    onEngine(context, (engine, own, { removeAll }) => removeAll(engine, own)).catch((cause: unknown) => {
      if (codeOf(cause) !== 'docker_unavailable') throw cause;
      const { name, docker, repo, slug } = context.task;
      throw new IsolateError(
        'docker_unavailable',
        `${messageOf(cause)} The containers, networks and volumes of ${name} (${docker?.project}*) remain there. The rest of it is gone.`,
        `Start the engine, then finish with \`isolate down ${name}\`. If that engine is gone for good, delete ${recordPath(repo.id, slug)}.`,
        { cause },
      );
    }),
};

/** Removes the containers that the profile no longer has, whose volumes stay until the task goes, and makes the network. */
async function openProject(context: TaskContext): Promise<void> {
  const { task } = context;
  const [{ docker }, wanted] = [task, wantedParts(task)];
  if (!docker || (!docker.used && wanted.length === 0)) return;
  const { withEngine, removeUnwanted, ensureNetwork } = await import('./index.js');
  await withEngine(docker.host, async (engine) => {
    await engine.ping();
    if (docker.used) await removeUnwanted(engine, { task, docker }, wanted);
    docker.used = true;
    saveTask(task);
    // Compose makes its own.
    if (wanted.some((part) => part !== 'compose')) await ensureNetwork(engine, { ...context, docker });
  });
}

async function inspectContainers(context: TaskContext): Promise<Record<string, ServiceInfo>> {
  const { task } = context;
  const states = await onEngine(context, (engine, own, { statesOf }) => statesOf(engine, own)).catch(
    orNotice(context, "So the state of the task's containers is unknown."),
  );
  const names = [
    ...ownServices(task),
    ...(task.profile.compose?.services ?? []).map((service) => composeTitle(task, service)),
    ...Object.keys(states ?? {}),
  ];
  const otherwise = task.docker?.used && !states ? 'unknown' : 'stopped';
  return Object.fromEntries(
    names.map((name) => [name, { state: states?.[name] ?? otherwise, ports: portsOfService(task, name) }]),
  );
}

/** The logs of the task's containers, by service. */
export async function serviceLogs(context: TaskContext): Promise<[string, LogSource][]> {
  const logs = onEngine(context, async (engine, own) => (await import('./logs.js')).containerLogs(engine, own));
  return (await logs.catch(orNotice(context, 'So the logs of containers cannot be read.'))) ?? [];
}
