import { engineOf } from '../../resources/databases/engines/index.js';
import { listProcesses, type SystemProcess } from '../../system/process-table.js';
import { runProgram } from '../../system/program.js';
import { socketsOf } from '../../system/sockets.js';
import { readCluster } from '../../task/clusters.js';
import { findDaemon } from '../../task/processes/daemon.js';
import { processesOf } from '../../task/processes/find.js';
import { isServerRole } from '../../task/processes/tags.js';
import type { TaskRecord } from '../../task/record.js';
import { readTasks } from '../../task/tasks.js';
import type { Kill } from './kills.js';
import { readArguments } from './options.js';

/** Names and ports are the machine's, so the tasks of every repository count. */
export async function foreignServer(own: TaskRecord, kills: Kill[]): Promise<string | undefined> {
  const others = kills.length > 0 ? readTasks().filter(({ id }) => id !== own.id) : [];
  if (others.length === 0) return undefined;
  const table = await listProcesses();
  const picked = new Set((await Promise.all(kills.map((kill) => pidsFor(kill, table)))).flat());
  const isAimedAt = (first: number, last = first): boolean =>
    kills.some((kill) => 'ports' in kill && kill.ports.first <= last && kill.ports.last >= first);

  for (const task of others) {
    const { pids, ports } = await serversOf(task, table);
    const isHit =
      isAimedAt(task.ports.first, task.ports.last) ||
      ports.some((port) => isAimedAt(port)) ||
      pids.some((pid) => picked.has(pid));
    if (!isHit) continue;
    return `This is aimed at a server of the task ${task.name} (${task.repo.name}), which someone else may be using. This task's own ports are ${own.ports.first} to ${own.ports.last}. End its dev servers with \`isolate stop\` or \`isolate restart\`, and any other process that you started by its pid.`;
  }
  return undefined;
}

/** A task's dev servers, whatever else of it listens, the scripts that started those, its services and its Postgres. */
async function serversOf(task: TaskRecord, table: SystemProcess[]): Promise<{ pids: number[]; ports: number[] }> {
  const processes = processesOf(task, table);
  const all = processes.map(({ pid }) => pid);
  const sockets = (await socketsOf(all)).filter(({ listening }) => listening);
  const withStarters = (pid = 0): number[] =>
    all.includes(pid) ? [pid, ...withStarters(table.find((entry) => entry.pid === pid)?.parent)] : [];
  const declared = processes.filter(({ role }) => isServerRole(role));
  const server = task.databases?.server;
  const cluster = server && 'cluster' in server ? readCluster(server.cluster) : undefined;
  const stores = [
    ...(await Promise.all(Object.keys(task.services).map((key) => findDaemon(task, key)))),
    cluster && (await engineOf({ cluster: cluster.id }).processOf(cluster)),
  ];
  return {
    pids: [
      ...[...declared, ...sockets].flatMap(({ pid }) => withStarters(pid)),
      ...stores.flatMap((store) => store?.pid ?? []),
    ],
    ports: [...sockets.map(({ local }) => local.port), ...(cluster ? [cluster.port] : [])],
  };
}

/** Patterns are left to the programs that they were written for, which only read. */
async function pidsFor(kill: Kill, table: SystemProcess[]): Promise<number[]> {
  if ('ports' in kill) return [];
  // Linux keeps 15 characters of a name.
  if ('name' in kill) return table.filter(({ name }) => name === kill.name.slice(0, 15)).map(({ pid }) => pid);
  if ('pgrep' in kill) return leadingNumbers((await runProgram('pgrep', kill.pgrep)).stdout);

  let listing = table.map(({ pid, commandLine }) => `${pid} ${commandLine.replaceAll('\n', ' ')}\n`).join('');
  for (const args of kill.greps) {
    const { operands, has } = readArguments(args);
    const flags = ['E', 'F', 'i', 'v', 'w'].filter((flag) => has(flag)).map((flag) => `-${flag}`);
    listing = (await runProgram('grep', [...flags, '-e', operands.join('\n')], { input: listing })).stdout;
  }
  return leadingNumbers(listing);
}

const leadingNumbers = (text: string): number[] => (text.match(/^\d+/gm) ?? []).map(Number);
