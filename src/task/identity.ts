import { join } from 'node:path';
import { earlyValues, expand } from '../profile/references.js';
import { defaultHost } from '../profile/schema.js';
import { realPath, resolveUserPath } from '../system/files.js';
import { randomId } from '../system/hash.js';
import { plainSlug, slugOf } from './names.js';
import { profileCache, profileFor } from './profile.js';
import type { Checkout, TaskRecord } from './record.js';
import type { KnownRepo } from './repo.js';

/** What a new task of this name is, before it has any resource. */
export async function newIdentity(repo: KnownRepo, name: string): Promise<TaskIdentity> {
  const { profile, file, hostEnv } = await profileFor(repo, undefined, profileCache(repo));
  return { id: randomId(12), name, slug: slugOf(name), repo: ownerRecord(repo), profile, profileFile: file, hostEnv };
}

/** The repository as a task's record names it. */
export function ownerRecord({ id, name, path }: KnownRepo): TaskIdentity['repo'] {
  return { id, name, slug: plainSlug(name) || 'repo', path };
}

export function pathFor(basics: TaskIdentity): string {
  const root = expand(basics.profile.worktree.root, earlyValues(basics));
  return join(realPath(resolveUserPath(basics.repo.path, root)), basics.slug);
}

export type TaskIdentity = Pick<TaskRecord, 'id' | 'name' | 'slug' | 'repo' | 'profile' | 'profileFile' | 'hostEnv'>;

type ResourceKey = 'defaultHost' | 'endpoints' | 'services' | 'envFiles' | 'blocked' | 'steps';

/** What a task has before any resource is planned for it. */
export const noResources = (): Pick<TaskRecord, ResourceKey> => ({
  defaultHost,
  endpoints: [],
  services: {},
  envFiles: {},
  blocked: {},
  steps: { install: {}, setup: {}, migrate: {} },
});

/** For a spare, or a checkout that is no task. It has no ports and no branch. */
export function plainCheckout(identity: TaskIdentity, path: string): Checkout {
  const named = Object.fromEntries(identity.profile.ports.map((name) => [name, 0]));
  return { ...identity, ...noResources(), worktree: { path, branch: '' }, ports: { first: 0, last: 0, named } };
}
