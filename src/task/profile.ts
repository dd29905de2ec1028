import { join } from 'node:path';
import * as z from 'zod/mini';
import type { LoadedProfile } from '../profile/load.js';
import type { Values } from '../profile/references.js';
import { defaultHost, profileName, profileSchema } from '../profile/schema.js';
import { attempt } from '../system/attempt.js';
import { hostEnvironment } from '../system/environment.js';
import { readText } from '../system/files.js';
import { tryGit } from '../system/git.js';
import { hash } from '../system/hash.js';
import type { TaskRecord } from './record.js';
import { type KnownRepo, type Repo, repoFolder, sourceCheckout, trustedCheckout } from './repo.js';
import { tryState, writeState } from './store.js';
import { readTasks } from './tasks.js';

declare const PACKAGE_VERSION: string;

/** The YAML parser is slow to load, so `up` keeps the last profile that it accepted. */
export const profileCache = ({ id }: KnownRepo): string => repoFolder(id, 'profile.json');

const parser = () => import('../profile/load.js');

/** The profile that governs a task: its own checkout's, or for a new one, that of the checkout we run in. */
export async function profileFor(repo: Repo, task?: TaskRecord, cache?: string): Promise<LoadedProfile> {
  const loaded = await readProfile(repo, task, cache);
  return task && loaded.profile.host === defaultHost
    ? { ...loaded, profile: { ...loaded.profile, host: task.defaultHost } }
    : loaded;
}

async function readProfile(repo: Repo, task?: TaskRecord, cache?: string): Promise<LoadedProfile> {
  if (task?.worktree.untrusted) return (await parser()).loadProfile([], {});
  const own = !task || task.worktree.phase === 'planned' ? trustedCheckout(repo) : task.worktree.path;
  const checkouts = [own, await sourceCheckout(repo)].filter((folder) => folder !== undefined);
  // Inside a task, the caller's own values are hidden behind the task's, and only its record still has them.
  const callerId = process.env.ISOLATE_TASK_ID;
  const caller = callerId ? readTasks().find(({ id }) => id === callerId) : undefined;
  const environment = { ...task?.hostEnv, ...caller?.hostEnv, ...hostEnvironment() };
  const cached = cache && checkouts[0] && (await throughCache(cache, join(checkouts[0], profileName), environment));
  if (cached) return cached;
  const { loadProfile, parseProfile } = await parser();
  if (checkouts.length > 0) return loadProfile(checkouts, environment);
  const { status, stdout } = await tryGit(repo.gitDir, ['show', `HEAD:${profileName}`]);
  return status === 0 ? parseProfile(stdout, `HEAD:${profileName}`, environment) : loadProfile([], environment);
}

async function throughCache(cache: string, file: string, environment: Values): Promise<LoadedProfile | undefined> {
  const text = readText(file);
  if (text === undefined) return undefined;
  const key = hash([PACKAGE_VERSION, text]);
  const known = tryState(cache, z.object({ key: z.string(), profile: profileSchema, needs: z.array(z.string()) }));
  if (known?.key === key && known.needs.every((name) => environment[name] !== undefined)) {
    const hostEnv = Object.fromEntries(known.needs.map((name) => [name, environment[name] ?? '']));
    return { profile: known.profile, file, hostEnv };
  }
  const loaded = (await parser()).parseProfile(text, file, environment);
  const { profile, hostEnv } = loaded;
  attempt(() => writeState(cache, { key, profile, needs: Object.keys(hostEnv) }, { flush: false }));
  return loaded;
}
