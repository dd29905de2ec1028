import { mkdirSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { declaredInstalls } from '../../../../profile/schema.js';
import { hostEnvironment, type Variables, without } from '../../../../system/environment.js';
import { entryAt, isWithin, readLine, realPath } from '../../../../system/files.js';
import { hash } from '../../../../system/hash.js';
import type { Checkout } from '../../../../task/record.js';
import { lockfiles } from './managers.js';
import { pnpmHookOf } from './pnpm-hook.js';

/** pnpm 10 reads the first spelling of a setting, and later versions the second. */
export function pnpmSetting(name: string, value: string): Variables {
  return { [`npm_config_${name}`]: value, [`pnpm_config_${name}`]: value };
}

/** Leaves out the settings that the profile gives, or lets the caller give. */
const unlessChosen = ({ profile }: Checkout, settings: Variables): Variables =>
  without(settings, (key) => key in profile.env || profile.shared.includes(key));

/** For every command of the task, unless its profile chooses shared links. */
export function importVariables(task: Checkout): Variables {
  if (declaredInstalls(task.profile).some((install) => install.import === 'auto')) return {};
  const inputs = Object.values(task.steps.install).flatMap(({ files }) => files ?? []);
  return privateImports(task, inputs);
}

/**
 * Has each package manager copy from its store, which is a clone on a disk that has them, and link nothing.
 * Some settings disturb other programs, so only a project that may use a manager gets its settings.
 */
export function privateImports(task: Checkout, installInputs: string[]): Variables {
  const { worktree, repo, profile } = task;
  // Git's hooks get their variables before the files are there.
  const checkout = entryAt(worktree.path) ? worktree.path : repo.path;
  const manifest = readLine(join(checkout, 'package.json')) ?? '';
  const commands = JSON.stringify([profile.dependencies, profile.setup]);
  const mayUse = (manager: keyof typeof lockfiles): boolean =>
    new RegExp(`\\b${manager}\\b`).test(manifest + commands) ||
    [...lockfiles[manager], ...installInputs].some(
      (path) => lockfiles[manager].includes(basename(path)) && entryAt(join(checkout, path)),
    );
  const hasClones = process.platform === 'darwin' && !profile.container;
  const yarnFolder = yarnFolderOf(worktree.path, installInputs);
  return unlessChosen(task, {
    UV_LINK_MODE: 'copy',
    ...((mayUse('pnpm') || entryAt(join(checkout, 'pnpm-workspace.yaml'))) && pnpmImports(checkout, manifest)),
    // Yarn 2 refuses a setting that it does not know.
    ...(mayUse('yarn') && !manifest.includes('"yarn@2.') && { YARN_NM_MODE: 'classic' }),
    ...(yarnFolder && { YARN_GLOBAL_FOLDER: yarnFolder }),
    ...(mayUse('bun') && {
      BUN_INSTALL_GLOBAL_STORE: '0',
      ...(!hasClones && { BUN_OPTIONS: `${hostEnvironment().BUN_OPTIONS ?? ''} --backend=copyfile`.trim() }),
    }),
  });
}

function pnpmImports(checkout: string, manifest: string): Variables {
  const hook = pnpmHookOf(checkout);
  const settings = {
    npm_config_package_import_method: 'clone-or-copy',
    // pnpm 11 ignores a variable that says `clone-or-copy`.
    pnpm_config_package_import_method: 'copy',
    ...pnpmSetting('enable_global_virtual_store', 'false'),
    pnpm_config_virtual_store_type: 'project',
    // That cache holds what a package's install script made of another checkout's files and variables.
    ...pnpmSetting('side_effects_cache', 'false'),
    ...(hook && entryAt(hook) && { npm_config_global_pnpmfile: hook }),
  };
  // npm warns of the first spelling, so it is left out where the project's pnpm is past it.
  return without(settings, (key) => key.startsWith('npm_') && /"pnpm@1[1-9]\./.test(manifest));
}

// turbo and Nx share one cache among a repository's worktrees, and its keys know nothing of a task's port or path.

/** Gives the task caches of its own, which begin empty again when its variables or its installs change. */
export function buildCacheVariables(task: Checkout): Variables {
  const { env, envFiles } = task.profile;
  const runIds = Object.values(task.steps.install)
    .flatMap(({ runId }) => runId || [])
    .sort();
  const cacheKey = hash([env, envFiles, task.hostEnv, task.ports.named, runIds], 8);
  const nx = nxFolder(task.worktree.path);
  return unlessChosen(task, {
    TURBO_CACHE_DIR: `.turbo/cache/${cacheKey}`,
    NX_CACHE_DIRECTORY: `${nx}/cache/${cacheKey}`,
    NX_WORKSPACE_DATA_DIRECTORY: `${nx}/workspace-data/${cacheKey}`,
    NX_SKIP_REMOTE_CACHE: 'true',
  });
}

/** For a step that must have its whole effect: a cache restores only declared outputs, and never a database. */
export const withoutBuildCaches = (task: Checkout): Variables =>
  unlessChosen(task, { TURBO_FORCE: 'true', NX_SKIP_NX_CACHE: 'true' });

/** A folder that the project ignores. Nx 23 may take a relative one from the main checkout. */
function nxFolder(checkout: string): string {
  if (entryAt(join(checkout, 'nx.json'))) return join(checkout, '.nx');
  return entryAt(join(checkout, 'lerna.json')) ? join(checkout, 'node_modules/.cache/nx') : '.nx';
}

// Under `nodeLinker: pnpm`, Yarn always hard-links from an index in its global folder. So the task gets a folder of its own.

/** Undefined for the other linkers. Yarn leaves alone what begins with a dot in `node_modules`. */
function yarnFolderOf(checkout: string, installInputs: string[]): string | undefined {
  const settings = ['.yarnrc.yml', ...installInputs].find(
    (path) => basename(path) === '.yarnrc.yml' && /^nodeLinker\W+pnpm\b/m.test(readLine(join(checkout, path)) ?? ''),
  );
  return settings && join(checkout, dirname(settings), 'node_modules/.yarn-global');
}

/** The downloads stay shared: they are archives, which no script edits. */
export function shareYarnDownloads(checkout: string, installInputs: string[]): void {
  const own = yarnFolderOf(checkout, installInputs);
  if (!own || entryAt(own) || !isWithin(realPath(checkout), realPath(dirname(own)))) return;
  const { YARN_GLOBAL_FOLDER: chosen, XDG_DATA_HOME: data } = hostEnvironment();
  const shared = chosen ?? join(data ? join(data, 'yarn') : join(homedir(), '.yarn'), 'berry');
  mkdirSync(own, { recursive: true });
  for (const name of ['cache', 'metadata']) {
    mkdirSync(join(shared, name), { recursive: true });
    symlinkSync(join(shared, name), join(own, name));
  }
}
