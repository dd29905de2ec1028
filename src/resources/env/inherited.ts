import { join } from 'node:path';
import type { TaskRecord } from '../../state/record.js';
import { ownEnvironment, type Variables, without } from '../../system/environment.js';
import { isWithin } from '../../system/files.js';
import { standInsFor } from './connections.js';
import type { Viewpoint } from './values.js';
import { taskVariables } from './variables.js';

/** Lists what a task set, so that a command for another task can leave all of it out. */
const keysVariable = 'ISOLATE_KEYS';

/** What a package manager sets for a script of the checkout that called us. */
const scriptVariable = /^(npm_(package|lifecycle)_|npm_config_local_prefix$|INIT_CWD$|PNPM_SCRIPT_SRC_DIR$)/;

/** libpq settings that would outrank or contradict the task's own. */
const serverSetting = /^PG(HOSTADDR|SERVICE|SSLMODE|REQUIRESSL|CHANNELBINDING|OPTIONS)$/;

/** The caller's environment, without anything that another task put there. */
export function hostEnvironment(): Variables {
  const theirs = process.env[keysVariable]?.split(',') ?? [];
  return without(ownEnvironment(), (key) => theirs.includes(key) || /^ISOLATE_(?!HOME$)/.test(key));
}

/** Stand-ins for the caller's connection URLs that the profile neither sets nor shares. */
export function inheritedStandIns(task: TaskRecord): Variables {
  const own = taskVariables(task);
  const isDropped = (key: string): boolean => task.postgres !== undefined && serverSetting.test(key);
  return standInsFor(hostEnvironment(), (key) => key in own || task.profile.shared.includes(key) || isDropped(key));
}

/** What a shell must set, over the caller's environment, to be in the task. */
export function overridesFor(task: TaskRecord, viewpoint?: Viewpoint): Variables {
  const overrides = { ...inheritedStandIns(task), ...taskVariables(task, viewpoint) };
  return { ...overrides, [keysVariable]: Object.keys(overrides).join(',') };
}

/** The whole environment of a command in the task. */
export function environmentFor(task: TaskRecord, viewpoint?: Viewpoint): Variables {
  const isOutranking = (key: string): boolean => task.postgres !== undefined && serverSetting.test(key);
  const inherited = without(hostEnvironment(), (key) => scriptVariable.test(key) || isOutranking(key));
  const { path } = task.worktree;
  const checkouts = [task.repo.path, join(path, '..')];
  const isForeign = (folder: string): boolean =>
    folder.includes('/node_modules') && checkouts.some((checkout) => isWithin(checkout, folder));
  const ownFolders = (list = ''): string[] => list.split(':').filter((folder) => folder && !isForeign(folder));
  return {
    ...inherited,
    ...(inherited.NODE_PATH && { NODE_PATH: ownFolders(inherited.NODE_PATH).join(':') }),
    PATH: [join(path, 'node_modules/.bin'), ...ownFolders(inherited.PATH)].join(':'),
    ...overridesFor(task, viewpoint),
  };
}
