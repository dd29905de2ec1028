import { join } from 'node:path';
import { expandAll } from '../../profile/references.js';
import { hostEnvironment, keysOfCaller, keysVariable, type Variables, without } from '../../system/environment.js';
import { isWithin } from '../../system/files.js';
import type { Launch } from '../../system/program.js';
import { composePath, isInside } from '../../task/endpoints.js';
import { tagFor } from '../../task/processes/tags.js';
import type { Checkout, TaskRecord } from '../../task/record.js';
import type { Command } from '../../task/resource.js';
import { withoutShellState } from '../../task/shell-state.js';
import { type Viewpoint, valuesOf } from '../../task/values.js';
import { programFolders, variablesOfAll } from '../dependencies/ecosystems/index.js';
import { hasBlockedHost } from './connections.js';
import { replacementsFor } from './replacements.js';
import { taskVariables } from './variables.js';

/** What a package manager sets for a script of the checkout that called us. */
const scriptVariable =
  /^(npm_(package|lifecycle)_|npm_config_local_prefix$|INIT_CWD$|PROJECT_CWD$|PNPM_SCRIPT_SRC_DIR$)/;

/** libpq settings that would outrank or contradict the task's own. */
const serverSetting = /^PG(HOSTADDR|SERVICE|SSLMODE|REQUIRESSL|CHANNELBINDING|OPTIONS)$/;

const isOutranking = (task: Checkout, key: string): boolean => task.databases !== undefined && serverSetting.test(key);

/** The task's values for the caller's connections and paths that the profile neither sets nor shares. */
function inheritedValues(task: Checkout, viewpoint?: Viewpoint): Variables {
  const inherited = without(hostEnvironment(), (key) => isOutranking(task, key));
  return expandAll(replacementsFor(task, inherited).templates, valuesOf(task, viewpoint));
}

/** The caller's variables that the task gets with a value that cannot connect. */
export function blockedInheritedKeys(task: TaskRecord): string[] {
  const [own, values] = [taskVariables(task), inheritedValues(task)];
  return Object.keys(values).filter((key) => !(key in own) && hasBlockedHost(values[key] ?? ''));
}

/** What a shell must set, over the caller's environment, to be in the task. */
export function overridesFor(task: Checkout, viewpoint?: Viewpoint): Variables {
  const ofTools = variablesOfAll(({ variables }) => variables?.(task));
  const overrides = { ...inheritedValues(task, viewpoint), ...ofTools, ...taskVariables(task, viewpoint) };
  return { ...overrides, [keysVariable]: Object.keys(overrides).join(',') };
}

/** What a shell must unset to be in the task: what another task left there, and what would outrank the task's own. */
export function leftoversFor(task: TaskRecord): string[] {
  const [theirs, overrides] = [keysOfCaller(), overridesFor(task)];
  const isLeftover = (key: string): boolean =>
    theirs.includes(key) || isOutranking(task, key) || /^ISOLATE_(FENCE|RESTORE)$/.test(key);
  return Object.keys(process.env).filter((key) => /^\w+$/.test(key) && isLeftover(key) && !(key in overrides));
}

/** The whole environment of a command in the task. `isTyped` is for a command of the caller's, and not the profile's. */
export function environmentFor(task: Checkout, viewpoint?: Viewpoint, isTyped = false): Variables {
  const callers = withoutShellState(task, hostEnvironment(), isTyped);
  const inherited = without(callers, (key) => scriptVariable.test(key) || isOutranking(task, key));
  const { path } = task.worktree;
  const checkouts = [task.repo.path, join(path, '..')];
  const isForeign = (folder: string): boolean =>
    folder.includes('/node_modules') && checkouts.some((checkout) => isWithin(checkout, folder));
  const ownFolders = (list = ''): string[] => list.split(':').filter((folder) => folder && !isForeign(folder));
  const environment = {
    ...inherited,
    ...(inherited.NODE_PATH && { NODE_PATH: ownFolders(inherited.NODE_PATH).join(':') }),
    PATH: [...programFolders(path), ...ownFolders(inherited.PATH)].join(':'),
    ...overridesFor(task, viewpoint),
  };
  return { ...environment, ...composePath(task, environment.PATH) };
}

/** Gives a command the task's variables, under those that it has of its own. */
export function withVariables(task: Checkout, { role, viewpoint, skipsBuildCaches }: Command, launch: Launch): Launch {
  const uncached = skipsBuildCaches && variablesOfAll(({ withoutBuildCaches }) => withoutBuildCaches?.(task));
  const own = { ...uncached, ...launch.env };
  if (isInside(task, viewpoint)) return { ...launch, env: { ...overridesFor(task, viewpoint), ...own } };
  const base = environmentFor(task, viewpoint, role === 'exec' || role === 'shell');
  const { path } = task.worktree;
  const searchPath = launch.cwd !== path && { PATH: [...programFolders(path, launch.cwd), base.PATH].join(':') };
  return { ...launch, env: { ...base, ...searchPath, ...own, ...tagFor(task, role) } };
}
