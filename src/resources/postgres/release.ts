import { codeOf } from '../../errors.js';
import { readCluster, saveCluster } from '../../state/clusters.js';
import type { Job } from '../../state/job.js';
import { withLock } from '../../state/locks.js';
import { readTasks } from '../../state/tasks.js';
import { entryAt } from '../../system/files.js';
import { clusterLock, destroyCluster } from './cluster.js';
import { dropDatabase, listDatabases } from './databases.js';
import { belongsTo } from './label.js';
import { roleExists } from './roles.js';
import { dataFolder } from './running.js';
import { identifier, type Server, withServer } from './server.js';

/** Drops every database that is the task's, those that it made itself too, and its role. Gives their names. */
export async function releasePostgres({ task, progress }: Job): Promise<string[]> {
  const { postgres } = task;
  if (!postgres) return [];
  const id = 'cluster' in postgres.server ? postgres.server.cluster : undefined;
  if (id !== undefined && !hasData(id)) return [];
  try {
    return await withServer(postgres.server, progress, (server) =>
      server.admin.withLock(postgres.prefix, async () => {
        const own = (await listDatabases(server)).filter((entry) => belongsTo(task, postgres, entry));
        if (postgres.ownsRole) await dropRole(server, postgres.prefix);
        else for (const { name } of own) await dropDatabase(server, name);
        if (id !== undefined) await dropAbandoned(server, id);
        return own.map(({ name }) => name);
      }),
    );
  } catch (error) {
    if (id === undefined || codeOf(error) !== 'postgres_missing') throw error;
    await abandon(id, postgres.prefix, task.id);
    return [];
  }
}

function hasData(id: string): boolean {
  const cluster = readCluster(id);
  return cluster !== undefined && entryAt(dataFolder(cluster)) !== undefined;
}

/** Drops a role of ours with all the databases that it owns. */
export async function dropRole(server: Server, role: string): Promise<void> {
  const { admin } = server;
  if (!(await roleExists(server, role))) return;
  // A session that outlived its process could otherwise create one more database.
  await admin.run(`ALTER ROLE ${identifier(role)} NOLOGIN`);
  await admin.run('SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1', [role]);
  for (const { name, owner } of await listDatabases(server)) if (owner === role) await dropDatabase(server, name);
  await admin.run(`DROP OWNED BY ${identifier(role)}; DROP ROLE ${identifier(role)}`);
}

export function usersOf(id: string): string[] {
  return readTasks()
    .filter(({ postgres }) => postgres && 'cluster' in postgres.server && postgres.server.cluster === id)
    .map((task) => task.id);
}

/** The server's programs are gone. Its last task takes it along; until then, what is left waits for their return. */
function abandon(id: string, role: string, taskId: string): Promise<void> {
  return withLock(clusterLock(id), async () => {
    const cluster = readCluster(id);
    if (!cluster) return;
    if (usersOf(id).every((user) => user === taskId)) await destroyCluster(cluster);
    else saveCluster({ ...cluster, abandoned: [...cluster.abandoned, role] });
  });
}

async function dropAbandoned(server: Server, id: string): Promise<void> {
  if (!readCluster(id)?.abandoned.length) return;
  await withLock(clusterLock(id), async () => {
    const cluster = readCluster(id);
    for (const role of cluster?.abandoned ?? []) await dropRole(server, role);
    if (cluster) saveCluster({ ...cluster, abandoned: [] });
  });
}
