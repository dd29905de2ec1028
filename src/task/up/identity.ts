import { join } from 'node:path';
import { expand } from '../../profile/references.js';
import { earlyValues } from '../../resources/env/values.js';
import type { Basics } from '../../state/blank.js';
import type { KnownRepo } from '../../state/repo.js';
import { realPath, resolveUserPath } from '../../system/files.js';
import { randomId } from '../../system/hash.js';
import { plainSlug, slugOf } from '../names.js';
import { profileFor } from '../profile.js';

/** What a new task of this name is, before it has any resource. */
export async function newIdentity(repo: KnownRepo, name: string): Promise<Basics> {
  const { profile, file, hostEnv } = await profileFor(repo);
  return { id: randomId(12), name, slug: slugOf(name), repo: ownerRecord(repo), profile, profileFile: file, hostEnv };
}

/** The repository as a task's record names it. */
export function ownerRecord({ id, name, path }: KnownRepo): Basics['repo'] {
  return { id, name, slug: plainSlug(name) || 'repo', path };
}

export function pathFor(basics: Basics): string {
  const root = expand(basics.profile.worktree.root, earlyValues(basics));
  return join(realPath(resolveUserPath(basics.repo.path, root)), basics.slug);
}
