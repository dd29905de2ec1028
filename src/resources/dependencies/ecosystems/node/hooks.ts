import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { tryJson } from '../../../../system/attempt.js';
import type { Variables } from '../../../../system/environment.js';
import { entryAt, isWithin, readLine, realPath } from '../../../../system/files.js';
import { git } from '../../../../system/git.js';
import { writeWhole } from '../../../../system/write.js';
import { hideFromGit } from '../../../../task/excludes.js';
import { type Checkout, isTask } from '../../../../task/record.js';
import type { CheckoutContext } from '../../../../task/tasks.js';
import type { InstallHooks, PlannedInstall } from '../../ecosystem.js';
import { detectProject } from './managers.js';
import { providePnpmHook } from './pnpm-hook.js';
import { writeYarnShims } from './programs.js';
import { discardProvisional } from './provisional.js';
import { pnpmSetting, privateImports, shareYarnDownloads } from './settings.js';

const inputsOf = (all: PlannedInstall[]): string[] => all.flatMap(({ files }) => files.inputs);

export const hooks: InstallHooks = {
  configure: (context, all) => configureTurbo(context, ['.', ...inputsOf(all).map(dirname)]),
  async prepare({ worktree }, all) {
    providePnpmHook(worktree.path, all);
    await discardProvisional(worktree.path);
  },
  step(task, install) {
    if (install.isPrivate && !task.profile.container) shareYarnDownloads(task.worktree.path, install.files.inputs);
    return { env: settingsFor(task, install) };
  },
  finish({ worktree }, all) {
    writeYarnShims(worktree.path, inputsOf(all));
  },
};

function settingsFor(task: Checkout, { run: command, cwd, isPrivate, files }: PlannedInstall): Variables {
  // A pnpm project's own install script runs pnpm without naming it here.
  const runsPnpm = /\bpnpm\b/.test(command) || detectProject(join(task.worktree.path, cwd))?.manager === 'pnpm';
  return {
    // pnpm asks before it replaces a node_modules, and with no terminal it gives up. npm warns of that setting.
    ...(runsPnpm && pnpmSetting('confirm_modules_purge', 'false')),
    ...(isPrivate && privateImports(task, files.inputs)),
  };
}

/**
 * turbo's own file for one checkout turns its remote cache off, which no variable does without breaking `--no-cache`.
 * It also holds for a turbo that is run without the task's variables. `folders` are where the task's projects are.
 */
async function configureTurbo(context: CheckoutContext, folders: string[]): Promise<void> {
  const { task } = context;
  const { worktree, profile } = task;
  if ('TURBO_CACHE_DIR' in profile.env || profile.shared.includes('TURBO_CACHE_DIR')) return;
  for (const folder of new Set(folders)) {
    if (!['turbo.json', 'turbo.jsonc'].some((name) => entryAt(join(worktree.path, folder, name)))) continue;
    const path = join(folder, '.turbo/config.json');
    const file = join(worktree.path, path);
    const current = readLine(file);
    // Settings that do not parse are dropped: turbo could not have read them either.
    const settings = tryJson(current ?? '{}', z.record(z.string(), z.unknown()));
    // A spare's file differs, so that its task writes one of its own, and hides that from git.
    const text = JSON.stringify({ ...settings, enabled: false, ...(isTask(task) && { cacheDir: '.turbo/cache' }) });
    if (text === current || !isWithin(realPath(worktree.path), realPath(dirname(file)))) continue;
    if (current !== undefined && (await git(worktree.path, ['ls-files', '--', `:(literal)${path}`]))) continue;
    if (isTask(task)) await hideFromGit({ ...context, task }, [path]);
    writeWhole(file, text, { file: 0o600 });
  }
}
