import type { Progress } from '../../progress.js';
import { randomId } from '../../system/hash.js';
import { draftName, partsOf, serverKey } from '../../task/databases.js';
import { forgetSpare, isFresh, readSpares, type SpareDatabases, saveSpare } from '../../task/spares.js';
import type { DatabaseContext } from './context.js';
import { connect } from './engines/index.js';

type Spec = SpareDatabases['spec'];

/** Names the spare's lock and role, and begins the name of each of its databases. */
const nameOf = ({ id }: SpareDatabases): string => `isolate_spare_${id}`;

/** Copies each template for a role of the spare's own, whose password nobody keeps. */
export async function makeDatabases(repoId: string, spec: Spec, progress: Progress): Promise<void> {
  await using server = await connect(spec.server, progress);
  const bytes = Object.values(spec.templates).reduce((sum, template) => sum + template.bytes, 0);
  const createdAt = new Date().toISOString();
  const spare: SpareDatabases = { kind: 'databases', id: randomId(12), createdAt, isReady: false, bytes, spec };
  const name = nameOf(spare);
  await server.admin.withLock(name, async () => {
    saveSpare(repoId, spare);
    if (server.createsRoles) await server.putRole(name, randomId(32));
    for (const [key, template] of Object.entries(spec.templates)) {
      const copy = (): Promise<void> =>
        server.create(`${name}_${key}`, server.createsRoles ? name : server.user, template);
      await server.admin.withSharedLock(template.name, copy);
    }
    // Dropping any database waits for a checkpoint, so the next `down` would pay for writing these out.
    await server.flush();
    saveSpare(repoId, { ...spare, isReady: true });
  });
}

export async function discardDatabases(repoId: string, spare: SpareDatabases, progress: Progress): Promise<void> {
  await using server = await connect(spare.spec.server, progress);
  const name = nameOf(spare);
  await server.admin.withLock(name, async () => {
    for (const key of Object.keys(spare.spec.templates)) await server.drop(`${name}_${key}`);
    await server.dropRole(name);
    forgetSpare(repoId, spare);
  });
}

/**
 * Renames a spare's role to the task's, and its databases to the task's drafts, in one transaction. Gives the
 * name of the template that each draft is a copy of. A draft of the wrong template is replaced like any other.
 */
export async function claimDatabases({ repo, task, databases, server }: DatabaseContext): Promise<Map<string, string>> {
  for (const spare of readSpares(repo.id)) {
    if (spare.kind !== 'databases' || !isFresh(spare)) continue;
    const templates = Object.entries(spare.spec.templates);
    if (serverKey(spare.spec.server) !== serverKey(databases.server)) continue;
    if (!templates.every(([key]) => key in task.profile.databases)) continue;

    const name = nameOf(spare);
    // Whoever holds the lock is taking or dropping this one, so the next is a better chance than the wait.
    const isClaimed = await server.admin.ifUnlocked(name, async () => {
      if (!readSpares(repo.id).some((other) => other.id === spare.id && other.isReady)) return false;
      const names = templates.map(([key]): [string, string] => [`${name}_${key}`, draftName(databases, key)]);
      const login = { from: name, to: databases.prefix, password: partsOf(databases.url).password };
      // Noted first, or after a crash it would still count as ready.
      saveSpare(repo.id, { ...spare, isReady: false });
      try {
        await server.handOver(names, databases.ownsRole ? login : undefined);
      } catch {
        // It is not as it was left, or the task has its role from an earlier attempt. The next refill discards it.
        return false;
      }
      forgetSpare(repo.id, spare);
      return true;
    });
    if (isClaimed) return new Map(templates.map(([key, template]) => [key, template.name]));
  }
  return new Map();
}
