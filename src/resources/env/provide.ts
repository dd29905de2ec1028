import { explain, IsolateError } from '../../errors.js';
import { expandAll, type KeyPath } from '../../profile/references.js';
import { revisionOf } from '../../steps/revisions.js';
import { settleAll } from '../../system/async.js';
import type { TaskRecord } from '../../task/record.js';
import { sourceCheckout } from '../../task/repo.js';
import type { UpContext } from '../../task/resource.js';
import type { TaskContext } from '../../task/tasks.js';
import { hostOf, type Viewpoint, valuesOf } from '../../task/values.js';
import { blockedNotice } from './connections.js';
import type { EnvFiles } from './files.js';
import { includedFiles } from './include.js';
import { blockedInheritedKeys } from './inherited.js';
import { envLine } from './spelling.js';
import { type Included, syncEnvFiles } from './sync.js';
import { profileVariables } from './variables.js';
import { applyDraft, draftEnvFiles } from './write.js';

/** Refuses a plan whose values could not be written or used. */
export async function validateValues(task: TaskRecord): Promise<void> {
  const at = async (path: KeyPath) => (await import('../../profile/load.js')).locationOf(task.profileFile, path);
  if (!/^[\w.-]+$/.test(hostOf(task))) {
    const message = `${await at(['host'])}\`host\` gives ${JSON.stringify(hostOf(task))}, which is not a host name.`;
    throw new IsolateError('invalid_profile', message, 'Use ${task.slug}, which always fits, and no scheme or port.');
  }
  for (const [index, { env }] of task.profile.envFiles.entries()) {
    const variables = { ...profileVariables(task), ...expandAll(env, valuesOf(task)) };
    for (const [key, value] of Object.entries(variables)) {
      try {
        envLine(key, value);
      } catch (error) {
        const { code, message, hint } = explain(error);
        const path = key in env ? ['envFiles', index, 'env', key] : ['env', key];
        throw new IsolateError(code, (await at(path)) + message, hint);
      }
    }
  }
}

/** The last sync of each task in this command. */
const synced = new WeakMap<TaskRecord, { included: Included; files: EnvFiles; revisions: string }>();

const revisionsOf = (task: TaskRecord): string => String([revisionOf(task, 'install'), revisionOf(task, 'setup')]);

async function sync(context: TaskContext, included: Included): Promise<EnvFiles> {
  const files = await syncEnvFiles(context, included);
  synced.set(context.task, { included, files, revisions: revisionsOf(context.task) });
  return files;
}

export async function provideFiles(context: UpContext): Promise<void> {
  const { repo, task, progress } = context;
  // What the profile reads through `hostEnv` is meant for isolate itself, so it needs no notice.
  const blocked = blockedInheritedKeys(task).filter((key) => !Object.hasOwn(task.hostEnv, key));
  if (blocked.length > 0) progress.notice(blockedNotice(blocked, 'your environment'));
  // A bare repository's source may be this very task, which counts as one only once it is in place.
  if (repo.bare) await context.reached('checkout');
  const source = await sourceCheckout(repo);
  const found =
    context.included ?? (source && source !== task.worktree.path ? includedFiles(source, task.profile) : []);
  const [, paths] = await settleAll([context.reached('hook'), found]);
  await sync(context, { source, paths });
}

/** An install script or a step may make an env file of its own, even one that goes on to fail. */
export async function syncGeneratedFiles(context: UpContext): Promise<void> {
  const last = synced.get(context.task);
  if (last && last.revisions !== revisionsOf(context.task)) await sync(context, last.included);
}

/**
 * Gives a way to write the task's env files from another viewpoint. A command that has not synced them yet takes
 * nothing from the main checkout.
 */
export async function envFileWriter(context: TaskContext): Promise<(viewpoint?: Viewpoint) => unknown> {
  const files = synced.get(context.task)?.files ?? (await sync(context, { source: undefined, paths: [] }));
  return (viewpoint) => applyDraft(context, draftEnvFiles(context, files, viewpoint));
}
