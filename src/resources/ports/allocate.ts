import { createServer } from 'node:net';
import { codeOf, IsolateError } from '../../errors.js';
import { entryAt } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import { readClusters } from '../../task/clusters.js';
import { homePath } from '../../task/home.js';
import { withLock } from '../../task/locks.js';
import type { PortsRecord } from '../../task/record.js';
import { readTasks } from '../../task/tasks.js';
import { blockSize, blocksOf, claim, type Range, releaseRange, unclaimStrays } from './claims.js';

/** Below the ephemeral ports of Linux and macOS, and clear of those that browsers block. */
const lowest = 20_000;
const blockCount = 1276;

/** Finds free ports for the record at `owner`. `record` must write them down, which is what reserves them. */
export function allocateRange<T>(count: number, owner: string, record: (range: Range) => T): Promise<T> {
  const size = Math.max(1, Math.ceil(count / blockSize));
  return withLock(homePath('locks', 'ports'), async () => {
    const clusters = readClusters().map(({ port }) => port);
    const taken = new Set([...readTasks().flatMap(({ ports }) => blocksOf(ports)), ...clusters]);
    // Each home begins somewhere else, so that homes seldom want the same ports, even after a reboot.
    const offset = Number.parseInt(hash(homePath(), 6), 16);
    for (let step = 0; step < blockCount; step++) {
      const index = (offset + step) % blockCount;
      const first = lowest + index * blockSize;
      const range = { first, last: first + size * blockSize - 1 };
      if (index + size > blockCount || blocksOf(range).some((block) => taken.has(block))) continue;
      // A probe holds each port for a moment, which could fail a server that another home is just starting.
      if (!claim(blocksOf(range), owner)) continue;
      if (await isFree(range)) return record(range);
      releaseRange(range, owner);
    }
    throw new IsolateError(
      'ports_exhausted',
      `There are no ${size * blockSize} free ports in a row from ${lowest} to ${lowest + blockCount * blockSize - 1}.`,
      'Tear down tasks that you no longer need: `isolate list --global` shows them all.',
    );
  });
}

/** Gives back the ports that a command had claimed when it was killed, before it could write them down. */
export async function releaseStrayRanges(): Promise<void> {
  if (entryAt(homePath())) await withLock(homePath('locks', 'ports'), async () => unclaimStrays(homePath()));
}

/** Whether nothing listens there, on any local address. */
export async function isFree({ first, last }: Range): Promise<boolean> {
  for (let port = first; port <= last; port++) if (!(await isPortFree(port))) return false;
  return true;
}

/** On Linux the wildcard address clashes with every other. Elsewhere get-port must try each in turn. */
async function isPortFree(port: number): Promise<boolean> {
  if (process.platform !== 'linux') {
    const { default: getPort, clearLockedPorts } = await import('get-port');
    // It remembers what it gave out, and answers with another port when the one asked for is busy.
    clearLockedPorts();
    return (await getPort({ port })) === port;
  }
  // Given "::" as the host, Node would spend 10 ms on compiling its pattern for such addresses.
  return new Promise((resolve, reject) => {
    const server = createServer().listen({ port, exclusive: true }, () => server.close(() => resolve(true)));
    server.on('error', (error) => (/^(EADDRINUSE|EACCES)$/.test(codeOf(error) ?? '') ? resolve(false) : reject(error)));
  });
}

/** Gives each name a port of the range. A name keeps the port that it had. */
export function nameSlots({ first, last }: Range, names: string[], before: Record<string, number> = {}): PortsRecord {
  const kept = new Map(Object.entries(before).filter(([name]) => names.includes(name)));
  const used = new Set(kept.values());
  let next = first;
  const takeNext = (): number => {
    while (used.has(next)) next++;
    return next++;
  };
  return { first, last, named: Object.fromEntries(names.map((name) => [name, kept.get(name) ?? takeNext()])) };
}
