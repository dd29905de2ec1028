import { randomInt } from 'node:crypto';
import { relative } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFailed, vi } from 'vitest';
import { project } from './sandbox.js';

export const isLong = process.env.ISOLATE_TEST_LONG === '1';
// Each of these tests does the work of many.
vi.setConfig({ testTimeout: isLong ? 7_200_000 : 1_800_000 });

/** The same in every ordinary run, so that the suite never fails by chance. A long run explores. */
export const seed = Number(process.env.ISOLATE_TEST_SEED || (isLong ? randomInt(2 ** 30) : 1));

/** What a failure prints, so that it can be had again. */
export function howToReplay(failedSeed = seed) {
  const file = relative(project, expect.getState().testPath);
  return `Replay: ${isLong ? 'ISOLATE_TEST_LONG=1 ' : ''}ISOLATE_TEST_SEED=${failedSeed} npx vitest run ${file}`;
}

const replayOnFailure = () => onTestFailed(() => console.log(howToReplay()));

/** How many times more cases a long run tries. */
const scale = isLong ? 10 : 1;

/** Checks a claim about many cases at once, for a judge that is too slow to start for each one. */
export async function forBatches(arbitrary, size, claim) {
  replayOnFailure();
  const cases = fc.sample(arbitrary, { seed, numRuns: size * scale });
  while (cases.length > 0) await claim(cases.splice(0, size));
}

/** Checks a claim about one case at a time, and shrinks the case that breaks it. */
export function forAll(arbitrary, count, claim) {
  replayOnFailure();
  const property = fc.asyncProperty(arbitrary, async (value) => void (await claim(value)));
  return fc.assert(property, { seed, numRuns: count * scale, includeErrorInReport: true });
}
