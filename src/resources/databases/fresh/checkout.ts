import { join } from 'node:path';
import { parse } from 'dotenv';
import { IsolateError } from '../../../errors.js';
import { loadProfile } from '../../../profile/load.js';
import { referencesIn } from '../../../profile/references.js';
import { type Profile, serviceSettings } from '../../../profile/schema.js';
import type { Progress } from '../../../progress.js';
import { hostEnvironment, type Variables, without } from '../../../system/environment.js';
import { fields, git } from '../../../system/git.js';
import { hash } from '../../../system/hash.js';
import { urlFor } from '../../../task/databases.js';
import { ownerRecord, plainCheckout } from '../../../task/identity.js';
import { type Repo, registerRepo, sourceCheckout } from '../../../task/repo.js';
import type { Resource } from '../../../task/resource.js';
import { envText, isLocalEnvFile } from '../../env/files.js';
import { ignoredEntries } from '../../env/include.js';
import { replacementsFor } from '../../env/replacements.js';
import { provideFence } from '../../fence/provide.js';
import { chooseKey } from '../choose.js';
import type { OfflineContext } from '../context.js';
import { engines } from '../engines/index.js';

/**
 * Lets a checkout that is no task, such as the main one or CI's, build databases as a task does. Its record is
 * never saved, its env files are never written, and its role has the name of the test run and goes with it.
 */
export async function contextOutsideTask(
  found: Repo,
  run: string,
  progress: Progress,
  resources: Resource[],
): Promise<OfflineContext> {
  const { checkout } = found;
  if (checkout === undefined) {
    throw new IsolateError('usage', `${found.path} has no checked-out files.`, 'Run the tests in a checkout.');
  }
  // CI need not set the variables that only other parts of the profile name.
  const environment = new Proxy(hostEnvironment(), { get: (variables, key) => variables[String(key)] ?? '' });
  const { file, hostEnv, ...loaded } = loadProfile([checkout, (await sourceCheckout(found)) ?? checkout], environment);
  const profile = withoutServices(loaded.profile);
  chooseKey({ profile, profileFile: file });

  const repo = await registerRepo(found);
  const id = `checkout-${hash(checkout, 12)}`;
  const basics = { id, name: id, slug: id, repo: ownerRecord(repo), profile, profileFile: file, hostEnv };
  const planned = await engines[0].plan(basics, progress);
  const url = urlFor(planned.url, planned.ownsRole ? { user: run } : {});
  const databases = { ...planned, url, prefix: run, keys: [] };
  const task = { ...plainCheckout(basics, checkout), databases };
  task.blocked = replacementsFor(task, await variablesIn(checkout)).templates;
  await provideFence({ repo, task, progress });
  return { repo, task, progress, resources, databases, envFiles: async () => undefined };
}

/** Only a task has services, a container or a compose stack. Here the variables that name them stay the caller's. */
function withoutServices(profile: Profile): Profile {
  const keys = ['compose', 'container', ...Object.keys(serviceSettings)];
  const namesService = (key: string): boolean =>
    referencesIn(profile.env[key] ?? '').some((name) => keys.some((root) => name.startsWith(`${root}.`)));
  const unset = Object.fromEntries(keys.map((key) => [key, undefined]));
  return { ...profile, ...unset, env: without(profile.env, namesService) };
}

/** The checkout's env files lead to the developer's databases. Steps get blocked values, which outrank such files. */
async function variablesIn(checkout: string): Promise<Variables> {
  const [tracked, ignored] = await Promise.all([git(checkout, ['ls-files', '-z', '*.env*']), ignoredEntries(checkout)]);
  const texts = [...fields(tracked), ...ignored].filter(isLocalEnvFile).map((path) => envText(join(checkout, path)));
  return parse(texts.join('\n'));
}
