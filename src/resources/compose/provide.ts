import { join } from 'node:path';
import { textsIn } from '../../profile/references.js';
import type { Profile } from '../../profile/schema.js';
import { composeSlot } from '../../profile/services.js';
import { saveTask } from '../../state/tasks.js';
import { together } from '../../system/async.js';
import { entryAt } from '../../system/files.js';
import { writeWhole } from '../../system/write.js';
import { runReporting } from '../docker/cli.js';
import { type Engine, refusal, unless } from '../docker/engine.js';
import type { DockerJob } from '../docker/names.js';
import { containersOf, serviceOf } from '../docker/owned.js';
import { withServicePorts } from '../services/ports.js';
import { stackFile } from '../services/values.js';
import { pathsOf } from './files.js';
import { checkStack, isOfStack, waitForStack } from './health.js';
import { readModel, withCompose } from './model.js';
import { privatise, sharedParts, writableMounts } from './privatise.js';
import { wrapCompose } from './wrapper.js';

/** Writes the task's own compose file. Says whether a service mounts a package, and so must wait for the install. */
export async function planStack(job: DockerJob, compose: NonNullable<Profile['compose']>): Promise<boolean> {
  const { task, docker, progress } = job;
  const model = await readModel(job, compose);
  const services = Object.entries(model.services);
  docker.published = services.flatMap(([name, { ports = [] }]) => ports.map(({ target }) => composeSlot(name, target)));
  task.ports = withServicePorts(task.ports, task, task.ports.services);
  privatise(job, model);
  docker.serving = services.flatMap(([name, { ports, healthcheck }]) =>
    ports?.length || (healthcheck && !healthcheck.disable) ? name : [],
  );
  docker.shared = sharedParts(job, model);
  saveTask(task);
  writeWhole(stackFile(task), JSON.stringify(model, null, 2), { file: 0o600, folder: 0o700 });
  wrapCompose(task, pathsOf(compose, task.worktree.path));

  for (const part of docker.shared) progress.notice(`The compose stack is not all private: it shares ${part}.`);
  for (const [, text] of task.profile.container ? textsIn(task.profile) : []) {
    const [spelling, service] = /(?:localhost|127\.0\.0\.1):\$\{compose\.([^}]+)\.\d+\}/.exec(text) ?? [];
    if (!service) continue;
    progress.notice(`In the task's container, ${spelling} does not reach ${service}. Use \${compose.${service}.host}.`);
  }
  return services.some(([, service]) => writableMounts(service).some((path) => entryAt(join(path, 'package.json'))));
}

/** Brings the stack in line with the task's compose file, and waits until it works. */
export function startStack(engine: Engine, job: DockerJob, flags: string[]): Promise<void> {
  return job.progress.step('compose', async (output) => {
    // A verdict from before says nothing about now, and Compose would leave such a container as it is.
    const sick = (await containersOf(engine, job)).filter(isOfStack).filter(({ Status }) => /unhealthy/.test(Status));
    await together(sick.map(({ Id }) => unless([304], engine.getContainer(Id).stop({ t: 1 }))));

    const up = ['--file', stackFile(job.task), 'up', '--detach', '--remove-orphans', ...flags];
    const { status, stderr } = await withCompose(job, (command, env) => runReporting([...command, ...up], env, output));
    if (status === 0) return waitForStack(engine, job);
    if (/dependency failed|didn't complete successfully/.test(stderr)) await checkStack(engine, job);
    const said = stderr.split('\n').filter((line) => !/^(Container|Network|Volume) \S+ +\w+$/.test(line));
    throw refusal('The compose stack did not start', [...new Set(said)].join('\n'));
  });
}

/** Starts a stack that has been stopped, without reading the project's files again. */
export async function wakeStack(engine: Engine, job: DockerJob): Promise<void> {
  const stack = (await containersOf(engine, job)).filter(isOfStack);
  const running = stack.filter(({ State }) => State === 'running').map(serviceOf);
  if (running.length > 0 && job.docker.serving.every((name) => running.includes(name))) return;
  await startStack(engine, job, ['--no-build']);
}
