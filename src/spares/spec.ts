import { dirname, join } from 'node:path';
import { earlyValues, referencesIn, textsIn } from '../profile/references.js';
import { type Profile, profileSchema } from '../profile/schema.js';
import type { Progress } from '../progress.js';
import { ecosystems } from '../resources/dependencies/ecosystems/index.js';
import { blockedValue } from '../resources/env/connections.js';
import { environmentFor } from '../resources/env/inherited.js';
import { type Variables, without } from '../system/environment.js';
import { entryAt, readLine, realPath, resolveUserPath } from '../system/files.js';
import { hash } from '../system/hash.js';
import { plainCheckout } from '../task/identity.js';
import { tagVariable } from '../task/processes/tags.js';
import type { Checkout, TaskRecord } from '../task/record.js';
import type { Repo } from '../task/repo.js';
import { isShellState } from '../task/shell-state.js';

/** What a checkout is made from, whichever task it becomes. */
export type SpareSpec = Pick<TaskRecord, 'repo' | 'profile' | 'hostEnv'>;

/** Undefined leaves the number to the demand. With `progress`, it tells the user of an override that it cannot use. */
export function sparesWanted({ spares }: Profile, progress?: Progress): number | undefined {
  const override = process.env.ISOLATE_SPARES ?? '';
  if (/^\d$/.test(override)) return Number(override);
  if (override) progress?.notice(`ISOLATE_SPARES=${override} is ignored, because it is not a number from 0 to 9.`);
  return spares;
}

/** Has the variables that are the same for every task, and so those by which spares are compared. It owns nothing. */
export function spareCheckout({ repo, profile, hostEnv }: SpareSpec, path: string): Checkout {
  const { env, dependencies } = profile;
  const isTaskBound = (key: string, value = ''): boolean =>
    referencesIn(value).length > 0 || blockedValue(key, value) !== undefined;
  const constants = without(env, (key) => isTaskBound(key, env[key]));
  const shared = profile.shared.filter((entry) => isShellState(String(entry)));
  const names = { id: 'spare', name: 'spare', slug: 'spare' };
  const bare = profileSchema.parse({ env: constants, dependencies, shared });
  return plainCheckout({ ...names, repo, profile: bare, profileFile: null, hostEnv }, path);
}

/** What runs in a spare keeps the worker's tag, and so ends with the worker. */
export function spareEnvironment(checkout: Checkout): Variables {
  const tag = process.env[tagVariable];
  return { ...environmentFor(checkout), ...(tag && { [tagVariable]: tag }) };
}

/** The variables that every task of this spec would have from here. */
export const commonEnvironment = (spec: SpareSpec, taskPath: string): Variables =>
  environmentFor(spareCheckout(spec, join(dirname(taskPath), 'spare')));

/** Changes with the profile, the settings of git and of package managers, Node, or a package manager itself. */
export function keyOf({ gitDir }: Repo, spec: SpareSpec, taskPath: string): string {
  const env = commonEnvironment(spec, taskPath);
  const installers = ecosystems.flatMap(({ ahead }) => ahead ?? []);
  const isSetting = (key: string): boolean =>
    isShellState(key) || /^(HOME|CI)$/i.test(key) || installers.some(({ settings }) => settings.test(key));
  const variables = Object.entries(without(env, (key) => !isSetting(key))).sort();
  const config = env.XDG_CONFIG_HOME || '~/.config';
  const gitFiles = ['~/.gitconfig', `${config}/git/config`, `${config}/git/attributes`];
  const tools = installers.flatMap(({ toolFiles }) => toolFiles(env.PATH?.replace(/^[^:]*:/, ''), config));
  const versions = [...tools, ...gitFiles, join(gitDir, 'info/attributes')].map((path) => {
    const real = path && realPath(resolveUserPath('/', path));
    return real && [real, entryAt(real)?.mtimeMs];
  });
  const { dependencies, env: given, envFiles, shared, ports, databases, redis } = spec.profile;
  const values = earlyValues({ ...spec, name: '', slug: '' });
  const named = [...textsIn([dependencies, given, envFiles])].flatMap(([, text]) => referencesIn(text));
  const profile = [dependencies, given, envFiles, shared, ports, Object.keys(databases), redis];
  // The rest of git's config changes with each branch, and husky writes the path of its hooks at each install.
  const gitSettings = readLine(join(gitDir, 'config'))?.match(
    /^\s*(autocrlf|eol|symlinks|smudge|process)\s*=.*|^\[submodule\b.*(\n[ \t].*)*/gim,
  );
  const hasHook = entryAt(join(gitDir, 'hooks/post-checkout')) !== undefined;
  const machine = [dirname(taskPath), gitSettings, hasHook, variables, versions, process.version];
  return hash([machine, profile, named.map((name) => values[name])]);
}
