import { sweepSpares } from '../caches/spares/stock.js';
import { finishDeleting } from '../caches/trash.js';
import { endBackground } from '../processes/background.js';
import { endProcesses } from '../processes/end.js';
import { recallForwards } from '../processes/forward.js';
import { Progress } from '../progress.js';
import { adminUrl, clusterLock, destroyCluster, stopCluster } from '../resources/postgres/built-in/cluster.js';
import { dataFolder, postmasterOf } from '../resources/postgres/built-in/running.js';
import { Session } from '../resources/postgres/session.js';
import { type Cluster, readClusters } from '../state/clusters.js';
import { withLock } from '../state/locks.js';
import { refuseNewerState } from '../state/store.js';
import { readTasks } from '../state/tasks.js';
import { together } from '../system/async.js';
import { entryAt } from '../system/files.js';
import { usersOf } from '../task/databases/release.js';
import { stopServices } from '../task/services.js';
import type { Options } from '../types.js';

export interface ShutdownResult {
  /** How many processes of tasks were ended. */
  processes: number;
  /** How many built-in servers were stopped. */
  servers: number;
  notices: string[];
}

/** Stops every process that isolate runs. Data stays, and the next command restarts what it needs. */
export async function shutdown(options: Options = {}): Promise<ShutdownResult> {
  refuseNewerState();
  const progress = new Progress(options.onProgress);
  await endBackground();
  await sweepSpares(progress);
  const tasks = readTasks(undefined, (error) => progress.notice(error.message));
  const counts = await together(tasks.map((task) => endProcesses(task)));
  await together(tasks.map(recallForwards));
  await together(tasks.map((task) => stopServices({ task, progress })));
  const stopped = await together(readClusters().map(retire));
  // Last, so that nothing goes on running while it lasts.
  await finishDeleting(progress);
  const processes = counts.reduce((sum, count) => sum + count, 0);
  return { processes, servers: stopped.filter(Boolean).length, notices: progress.notices };
}

/** Stops a built-in server, and removes one that holds nothing. Says whether it was running. */
function retire(cluster: Cluster): Promise<boolean> {
  return withLock(clusterLock(cluster.id), async () => {
    const isEmpty = await holdsNothing(cluster).catch(() => false);
    const wasRunning = await stopCluster(cluster);
    if (isEmpty && usersOf(cluster.id).length === 0) await destroyCluster(cluster);
    return wasRunning;
  });
}

async function holdsNothing(cluster: Cluster): Promise<boolean> {
  if (!entryAt(dataFolder(cluster))) return true;
  if (!cluster.container && !(await postmasterOf(cluster))) return false;
  const others = `SELECT 1 FROM pg_database WHERE datname NOT IN ('postgres', 'template0', 'template1')`;
  return Session.with(adminUrl(cluster), async (session) => (await session.run(others)).length === 0);
}
