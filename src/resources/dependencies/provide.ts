import { join } from 'node:path';
import { keptOutputs, presentAmong } from '../../steps/outputs.js';
import { forgetOthers, idsOf, isCurrent, measure, resultOf, runStep } from '../../steps/step.js';
import { without } from '../../system/environment.js';
import { entryAt } from '../../system/files.js';
import { randomId } from '../../system/hash.js';
import { trackedFiles } from '../../task/git-index.js';
import type { Checkout, StepResult } from '../../task/record.js';
import type { UpContext } from '../../task/resource.js';
import { isShellState } from '../../task/shell-state.js';
import { saveTask } from '../../task/tasks.js';
import { valuesOf } from '../../task/values.js';
import type { InstallHooks, ListTracked, PlannedInstall } from './ecosystem.js';
import { ecosystems, storeOf, storeVariables } from './ecosystems/index.js';
import { acceptOutputs, birthOf, digestOf, installFiles } from './files.js';
import { installsOf } from './install.js';

/** Runs each install that is behind what it is made from. */
export async function installDependencies(context: UpContext): Promise<void> {
  const { task } = context;
  const all = await planInstalls(task, (pathspecs) => trackedFiles(task, pathspecs));
  const ids = all.map(({ id }) => id);
  forgetOthers(task.steps.install, ids);
  const hooks = await loadHooks();
  for (const { configure } of hooks) await configure(context, all);
  const resultsOf = (some: string[]): StepResult[] => some.flatMap((id) => task.steps.install[id] ?? []);
  for (const [index, install] of all.entries()) {
    if (await provide(context, install, { all, hooks })) await acceptOutputs(task, resultsOf(ids.slice(0, index)));
  }
}

export const loadHooks = (): Promise<InstallHooks[]> =>
  Promise.all(ecosystems.flatMap((ecosystem) => ecosystem.hooks?.() ?? []));

export function planInstalls(task: Checkout, listTracked: ListTracked): Promise<PlannedInstall[]> {
  const { path } = task.worktree;
  const all = installsOf(task);
  const ids = idsOf(all.map(({ cwd }) => cwd));
  return Promise.all(
    all.map(async (install, index) => ({
      ...install,
      name: all.length > 1 ? `install ${index + 1}` : 'install',
      id: ids[index] ?? '',
      files: await installFiles(path, install, all, listTracked),
      after: ids.filter((_, earlier) => earlier < index && all[earlier]?.cwd === install.cwd),
    })),
  );
}

type Batch = { all: PlannedInstall[]; hooks: InstallHooks[] };

/** Says whether the install ran. */
async function provide(context: UpContext, install: PlannedInstall, { all, hooks }: Batch): Promise<boolean> {
  const { task } = context;
  const [{ path }, results] = [task.worktree, task.steps.install];
  const [done, before] = [results[install.id], await measureInstall(task, install)];
  const isSame = await isCurrent(task, done, before);
  if (isSame && done?.birth === birthOf(path, done?.outputs)) return false;

  const isAhead = context.spare?.installs.some(
    ({ id, contents }) => id === install.id && contents === before.key.files,
  );
  for (const { prepare } of hooks) await prepare(task, all);
  const hasPackages =
    !isAhead && [...install.files.outputs, ...(install.outputs ?? [])].some((output) => entryAt(join(path, output)));
  const lostLinks = hasPackages && (await (await import('./sharing.js')).unshare(context, install, all, 'before'));
  const runs = !isAhead && (!isSame || lostLinks);
  if (runs) {
    delete results[install.id];
    // An install that is killed must not pass for the one before it, even if its inputs are then put back.
    if (done) saveTask(task);
    const { name, run, cwd } = install;
    const changes = hooks.map(({ step }) => step(task, install));
    await runStep(context, Object.assign({ kind: 'install', name, run, cwd }, ...changes));
    await (await import('./sharing.js')).unshare(context, install, all, 'after');
  }
  for (const { finish } of hooks) finish(task, all);

  const outputs = [
    ...(await presentAmong(path, install.files.outputs)),
    ...(await keptOutputs(context, install.name, install.outputs)),
  ];
  // What `setup` made stands, if the packages have only been made private.
  const runId = done && !done.birth && !runs ? done.runId : randomId(8);
  const after = runs ? await measureInstall(task, install) : before;
  results[install.id] = { ...after, outputs, birth: birthOf(path, outputs), runId };
  saveTask(task);
  return runs;
}

export async function measureInstall(task: Checkout, install: PlannedInstall): Promise<StepResult> {
  const { env, container } = task.profile;
  const [files, store] = [install.files.inputs, storeOf(task, valuesOf(task))];
  const result = resultOf(await measure(task, install.name, install), {
    command: install.run,
    files: digestOf(task.worktree.path, files),
    platform: [storeVariables(store), container ? task.docker?.image : process.versions.modules],
    settings: [install.isPrivate, install.outputs],
    variables: without(env, (name) => !isShellState(name) && !ecosystems.some(({ settings }) => settings?.test(name))),
    after: install.after.map((id) => task.steps.install[id]?.runId),
  });
  return { ...result, files };
}
