import { dirname, resolve } from 'node:path';
import { environmentAt } from '../../docker/cli.js';
import {
  type ContainerSettings,
  isRootless,
  isRunning,
  lastOutput,
  onLoopback,
  runScript,
  runsWith,
  startContainer,
  userInside,
} from '../../docker/containers.js';
import { type Engine, refusal } from '../../docker/engine.js';
import { ensureImage, hasImage } from '../../docker/images.js';
import { IsolateError } from '../../errors.js';
import { expand } from '../../profile/references.js';
import type { Profile } from '../../profile/schema.js';
import { settleAll } from '../../system/async.js';
import { readText } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import { runProgram } from '../../system/program.js';
import { innerPorts, isLoopback, machineName } from '../../task/endpoints.js';
import { tagFor } from '../../task/processes/tags.js';
import { saveTask } from '../../task/tasks.js';
import { hostOf, valuesOf } from '../../task/values.js';
import { storeVariables } from '../dependencies/ecosystems/index.js';
import { type DockerContext, labelsFor, nameOf, taskLabel } from '../docker-project/names.js';
import { ensureNetwork, type Network } from '../docker-project/network.js';
import { innerHome, mountsOf, prepareHome, provideStore } from './mounts.js';
import { ensureRelay, isOwnAddress } from './relay.js';

/** Many programs fail for a user that /etc/passwd lacks. Node's images have pnpm and yarn only through corepack. */
const preparation = `
grep -q "^[^:]*:[^:]*:$1:" /etc/passwd || echo "isolate:x:$1:$2::${innerHome}:/bin/sh" >> /etc/passwd
for name in pnpm yarn; do command -v $name || corepack enable $name; done`;

/** Settles the image and the store of the task's container, and runs it. */
export async function provideContainer(engine: Engine, context: DockerContext, container: Container): Promise<void> {
  const { task, docker } = context;
  const store = docker.store && task.profile.dependencies === true ? docker.store : provideStore(context);
  const image = provideImage(engine, context, container);
  [docker.image, docker.store] = await settleAll([image, store, prepareHome(context)]);
  saveTask(task);
  await ensureContainer(engine, context);
}

/** Runs the container that the record describes, with a way from it to the task's services on the machine. */
export async function ensureContainer(engine: Engine, context: DockerContext): Promise<void> {
  const network = await ensureNetwork(engine, context);
  const [isNative, rootless] = await Promise.all([isOwnAddress(network.gateway), isRootless(engine)]);
  const user = userInside(rootless);
  const settings = settingsOf(context, network, user, isNative);
  if (rootless && (context.task.databases || Object.keys(context.task.services).length > 0)) {
    context.progress.notice(
      "A rootless engine keeps containers from the machine's loopback, where the task's database and services are. Run them under `compose`.",
    );
  }

  const start = async (): Promise<void> => {
    if (await runsWith(engine, settings)) return;
    await context.progress.step('start the container', async () => {
      await startContainer(engine, settings);
      await runScript(engine, settings.name, preparation, ...user).catch(async (error: unknown) => {
        if (await isRunning(engine, settings.name)) throw error;
      });
      if (await isRunning(engine, settings.name)) return;
      throw refusal(`The image ${settings.Image} cannot run /bin/sh`, await lastOutput(engine, settings.name));
    });
  };
  await settleAll([start(), isNative && ensureRelay(context.task, network)]);
}

function settingsOf(context: DockerContext, network: Network, user: string[], isNative: boolean): ContainerSettings {
  const { task, docker } = context;
  const inner = innerPorts(task);
  const { ExposedPorts, PortBindings } = onLoopback(
    Object.entries(task.ports.named).map(([name, port]) => [port, inner[name] ?? port]),
  );
  // An engine in a virtual machine knows the machine's name, and takes it to the machine's loopback.
  const names = [...(isNative ? [machineName] : []), ...(isLoopback(hostOf(task)) ? [] : [hostOf(task)])];
  const variables = { HOME: innerHome, COREPACK_ENABLE_DOWNLOAD_PROMPT: '0', ...storeVariables(docker.store) };
  return {
    name: nameOf(docker, 'container'),
    Image: docker.image,
    Labels: labelsFor(task, 'container'),
    // A shell that waits for input keeps the container alive, and needs no other program.
    Entrypoint: ['/bin/sh'],
    Cmd: ['-s'],
    OpenStdin: true,
    Healthcheck: { Test: ['NONE'] },
    User: user.join(':'),
    WorkingDir: task.worktree.path,
    Env: Object.entries(variables).map(([key, value]) => `${key}=${value}`),
    ExposedPorts,
    HostConfig: {
      Init: true,
      Mounts: mountsOf(context),
      PortBindings,
      NetworkMode: network.name,
      ExtraHosts: names.map((name) => `${name}:${isNative ? network.gateway : 'host-gateway'}`),
    },
  };
}

type Container = NonNullable<Profile['container']>;

/** Pulls or builds the image of the task's container, and gives its name. */
async function provideImage(engine: Engine, context: DockerContext, container: Container): Promise<string> {
  const { task, docker, progress } = context;
  if (container.build !== undefined) return build(engine, context, container.build, container.context);
  const image = expand(container.image ?? '', valuesOf(task));
  await ensureImage(engine, docker.host, image, progress);
  return image;
}

/** Docker's client builds it, because dockerode has neither BuildKit's syntax nor the user's logins. */
async function build(engine: Engine, context: DockerContext, file: string, folder = dirname(file)): Promise<string> {
  const { task, docker, progress } = context;
  const path = resolve(task.worktree.path, file);
  const recipe = readText(path);
  if (recipe === undefined) {
    const hint = `Correct \`container.build\` in ${task.profileFile}, or commit the file: a task has only what is in its branch.`;
    throw new IsolateError('invalid_profile', `${task.worktree.path} has no ${file}.`, hint);
  }
  const image = `${nameOf(docker, 'container')}:${hash([recipe, folder], 12)}`;
  if (await hasImage(engine, image)) return image;

  return progress.step(`build ${file}`, async (output) => {
    const options = ['--file', path, '--tag', image, '--label', `${taskLabel}=${task.id}`, '--force-rm'];
    const env = { ...environmentAt(docker.host), ...tagFor(task, 'step') };
    const args = ['build', ...options, resolve(task.worktree.path, folder)];
    const { status, stderr } = await runProgram('docker', args, { cwd: '/', env, onLine: output });
    if (status !== 0) throw refusal(`${file} could not be built`, stderr);
    return image;
  });
}
