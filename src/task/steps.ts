import { join } from 'node:path';
import { IsolateError } from '../errors.js';
import type { Command } from '../processes/launch.js';
import { referencesIn, textsIn } from '../profile/references.js';
import type { Step } from '../profile/schema.js';
import { installStep } from '../resources/dependencies/install.js';
import { acceptInstall, discardProvisional } from '../resources/dependencies/provisional.js';
import { pnpmSetting, storeVariables } from '../resources/dependencies/settings.js';
import { valuesOf } from '../resources/env/values.js';
import type { Job } from '../state/job.js';
import type { TaskRecord } from '../state/record.js';
import type { SpareCheckout } from '../state/spares.js';
import { saveTask } from '../state/tasks.js';
import { entryAt } from '../system/files.js';
import { hash } from '../system/hash.js';
import { type Fingerprint, fingerprint } from '../system/inputs.js';

/** Takes the task out of use, on disk, before something about it changes. */
export function beginWork({ task }: Job): void {
  if (task.state !== 'ready') return;
  task.state = 'creating';
  saveTask(task);
}

export async function run(job: Job, name: string, command: Omit<Command, 'role'>): Promise<void> {
  beginWork(job);
  const { runStep } = await import('../processes/step.js');
  await runStep(job, name, command);
}

/** A step as it stands now. */
export interface Measured extends Fingerprint {
  step: Step;
  /** Covers the command, the values that it names other than databases, and its inputs. */
  key: string;
}

export async function measure(task: TaskRecord, name: string, step: Step): Promise<Measured> {
  const found = await fingerprint(task.worktree.path, step.inputs ?? []);
  if (step.inputs && found.files.length === 0) {
    const { placeOf } = await import('../profile/load.js');
    const [path = []] =
      [...textsIn(task.profile)].find(([at, text]) => at.at(-2) === 'inputs' && text === step.inputs?.[0]) ?? [];
    throw new IsolateError(
      'invalid_profile',
      `${placeOf(task.profileFile, path)}The inputs of ${name} (${step.inputs.join(', ')}) match no file in ${task.worktree.path}.`,
      'Correct them, or commit the files: a task has only what is in its branch.',
    );
  }
  const values = valuesOf(task);
  const named = referencesIn(step.run).filter((reference) => !reference.startsWith('databases.'));
  return { ...found, step, key: hash([step.run, named.map((reference) => values[reference]), found.contents]) };
}

export function markDone({ task }: Job, name: string, { key, step, contents }: Measured): void {
  const mark = { key, inputs: step.inputs ?? [], contents };
  if (JSON.stringify(task.done[name]) === JSON.stringify(mark)) return;
  task.done[name] = mark;
  saveTask(task);
}

/**
 * Installs when the lockfile, the command, the store or Node has changed, or the packages have gone. Says whether
 * it ran anything. `done` is the install that came with a spare.
 */
export async function installDependencies(job: Job, done?: SpareCheckout['install']): Promise<boolean> {
  const { task } = job;
  const step = installStep(task);
  if (!step) {
    delete task.done.dependencies;
    return false;
  }
  const measureNow = async (): Promise<Measured> => {
    const found = await fingerprint(task.worktree.path, step.inputs);
    const installed = ['', '.pnpm', '.package-lock.json'].map(
      (part) => !!entryAt(join(task.worktree.path, 'node_modules', part)),
    );
    const settings = [
      storeVariables(task, valuesOf(task)),
      task.profile.container ? task.docker?.image : process.versions.modules,
    ];
    return { ...found, step, key: hash([step.run, found.contents, settings, installed]) };
  };
  const before = await measureNow();
  if (task.done.dependencies?.key === before.key) return false;
  delete task.done.dependencies;
  const isDone = done?.contents === before.contents;
  const runsCommand = !isDone || done.isPending;
  if (!isDone) await discardProvisional(task.worktree.path);
  const [name, command] = isDone ? ['install scripts', 'pnpm rebuild --recursive --pending'] : ['install', step.run];
  // pnpm asks before it replaces a node_modules, and with no terminal it gives up.
  if (runsCommand) await run(job, name, { run: command, env: pnpmSetting('confirm_modules_purge', 'false') });
  acceptInstall(task.worktree.path);
  markDone(job, 'dependencies', runsCommand ? await measureNow() : before);
  return runsCommand;
}

/** Runs the setup steps that have not run, or whose inputs have changed. Says whether any did. */
export async function runSetup(job: Job): Promise<boolean> {
  const { task } = job;
  const steps = task.profile.setup;
  // A step is known by its command, so that adding another before it does not run it again.
  const marks = steps.map(({ run }, index) => {
    const repeats = steps.slice(0, index).filter((other) => other.run === run).length;
    return `setup ${hash([run, repeats], 8)}`;
  });
  for (const name of Object.keys(task.done))
    if (name.startsWith('setup ') && !marks.includes(name)) delete task.done[name];

  let hasRun = false;
  for (const [index, step] of steps.entries()) {
    const [name, mark = ''] = [steps.length > 1 ? `setup ${index + 1}` : 'setup', marks[index]];
    const before = await measure(task, name, step);
    if (task.done[mark]?.key === before.key) continue;
    delete task.done[mark];
    await run(job, name, { run: step.run });
    markDone(job, mark, before);
    hasRun = true;
  }
  return hasRun;
}
