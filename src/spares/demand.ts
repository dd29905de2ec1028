// The size of a pool for which nobody has chosen one. Only the holder of the pool's lock writes here.
import { rmSync, statfsSync } from 'node:fs';
import * as z from 'zod/mini';
import { attempt } from '../system/attempt.js';
import { repoFolder } from '../task/repo.js';
import { readSpares } from '../task/spares.js';
import { tryState, writeState } from '../task/store.js';
import { readTasks } from '../task/tasks.js';

const mostSpares = 5;
const mostBytes = 10e9;
const shareOfFreeSpace = 1 / 4;
/** Long enough to bridge a weekend. */
const memoryMilliseconds = 3 * 24 * 60 * 60 * 1000;
/** Tasks that were made while spares were off, or before a refill that was killed, are not one long burst. */
const longestBurstMilliseconds = 5 * 60 * 1000;

const demandSchema = z.object({
  /** When the last refill ended. The tasks made since then are one burst. */
  filledAt: z.number(),
  /** When a burst of each size was last seen. */
  bursts: z.record(z.string(), z.number()),
});

type Demand = z.output<typeof demandSchema>;

const demandPath = (repoId: string): string => repoFolder(repoId, 'demand.json');
const readDemand = (repoId: string): Demand | undefined => tryState(demandPath(repoId), demandSchema);

/** Counts the tasks that have begun since the last refill ended. With `isFilled`, the next one begins a new burst. */
export function recordDemand(repoId: string, { isFilled = false } = {}): void {
  const now = Date.now();
  const { filledAt, bursts } = readDemand(repoId) ?? { filledAt: 0, bursts: {} };
  const since = Math.max(filledAt, now - longestBurstMilliseconds);
  const { length } = readTasks(repoId).filter(
    ({ createdAt, worktree }) => Date.parse(createdAt) > since && worktree.ownership === 'own' && !worktree.untrusted,
  );
  const seen = length > 1 && { [Math.min(length, mostSpares)]: now };
  const demand: Demand = { filledAt: isFilled ? now : filledAt, bursts: { ...bursts, ...seen } };
  writeState(demandPath(repoId), demand, { flush: false });
}

export const forgetDemand = (repoId: string): void => rmSync(demandPath(repoId), { force: true });

/** As many as the largest recent burst, if the disk has room. Undefined for a pool that does not follow the demand. */
export function sizeForDemand(repoId: string): number | undefined {
  const bursts = readDemand(repoId)?.bursts;
  if (!bursts) return undefined;
  const recent = Object.entries(bursts).filter(([, seenAt]) => Date.now() - seenAt < memoryMilliseconds);
  const largest = Math.max(...recent.map(([size]) => Number(size)));
  return Math.max(1, Math.min(largest, roomFor(repoId)));
}

/** How many spares fit, going by the size of those that are there. */
function roomFor(repoId: string): number {
  const spares = readSpares(repoId);
  const checkouts = spares.filter((spare) => spare.kind === 'checkout');
  const databases = spares.filter((spare) => spare.kind === 'databases');
  const each = [checkouts, databases].reduce((sum, all) => sum + Math.max(1, ...all.map(({ bytes }) => bytes)), 0);
  const disk = checkouts.map(({ folder }) => attempt(() => statfsSync(folder))).find(Boolean);
  // What the spares take counts as free, or making one would be a reason to discard it.
  const free = disk && checkouts.reduce((sum, { bytes }) => sum + bytes, disk.bavail * disk.bsize);
  return Math.floor(Math.min(mostBytes, (free ?? Number.POSITIVE_INFINITY) * shareOfFreeSpace) / each);
}
