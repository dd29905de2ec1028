import { urlsOf } from '../../resources/env/values.js';
import type { TaskRecord } from '../../state/record.js';
import { serverRole } from '../../state/tags.js';
import { readLine } from '../../system/files.js';
import { listProcesses, type SystemProcess } from '../../system/process-table.js';
import type { ProcessInfo } from '../../types.js';
import { allProcessesOf } from '../find.js';
import { failureFile } from './files.js';

/** The state of each dev server, from the processes that are really there. No pid is ever stored. */
export async function inspectServers(task: TaskRecord, table?: SystemProcess[]): Promise<Record<string, ProcessInfo>> {
  const servers = Object.entries(task.profile.processes);
  if (servers.length === 0) return {};
  const roles = new Set(allProcessesOf(task, table ?? (await listProcesses())).map(({ role }) => role));
  return Object.fromEntries(
    servers.map(([name, { port }]): [string, ProcessInfo] => {
      const failure = readLine(failureFile(task, name));
      const state = roles.has(serverRole(name)) && failure === undefined ? 'running' : 'stopped';
      return [name, { state, url: urlsOf(task)[port ?? ''] ?? null, ...(failure && { failure }) }];
    }),
  );
}
