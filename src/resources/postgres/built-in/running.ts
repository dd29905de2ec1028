import { join } from 'node:path';
import { IsolateError } from '../../../errors.js';
import { type Cluster, readCluster } from '../../../state/clusters.js';
import type { ServerRecord } from '../../../state/record.js';
import { readLine } from '../../../system/files.js';
import { findProcess } from '../../../system/process-table.js';

/** Begins the id of a cluster that serves one task alone. */
export const privatePrefix = 'task-';
export const isPrivate = (server: ServerRecord): boolean =>
  'cluster' in server && server.cluster.startsWith(privatePrefix);

export const dataFolder = (cluster: Cluster): string => join(cluster.folder, 'data');
export const logFile = (cluster: Cluster): string => join(cluster.folder, 'server.log');
export const pidFile = (cluster: Cluster): string => join(dataFolder(cluster), 'postmaster.pid');

/** The cluster's server process. After a reboot the pid in its file may be anyone's, so that is checked. */
export async function postmasterOf(cluster: Cluster): Promise<{ pid: number; ready: boolean } | undefined> {
  const [pid, , , , , , , status] = readLine(pidFile(cluster))?.split('\n') ?? [];
  const holder = Number(pid) > 0 ? await findProcess(Number(pid)) : undefined;
  if (holder?.name !== 'postgres' || !holder.commandLine.includes(dataFolder(cluster))) return undefined;
  return { pid: holder.pid, ready: status?.trim() === 'ready' };
}

export function clusterOf(id: string): Cluster {
  const cluster = readCluster(id);
  if (cluster) return cluster;
  const hint = 'Tear the task down and make it again. Its files are kept for `isolate recover`.';
  throw new IsolateError('postgres_missing', `The built-in server that held this task's databases is gone.`, hint);
}
