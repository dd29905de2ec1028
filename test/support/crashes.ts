import { join } from 'node:path';
import { expect } from 'vitest';

const preload = `--require ${JSON.stringify(join(import.meta.dirname, 'kill-at-step.cjs'))}`;

/** Runs a command and kills it at its `step`-th change. Gives what it was doing, or undefined if it got to its end. */
export async function killedAt(box, step, args) {
  expect(step, 'the command never gets to its end').toBeLessThan(100);
  const { signal, exitCode, stderr } = await box.isolate(box.main, args, {
    env: { NODE_OPTIONS: preload, KILL_AT: String(step) },
  });
  if (signal === 'SIGKILL') return /killed at: .*/.exec(stderr)[0];
  expect(exitCode, stderr).toBe(0);
  return undefined;
}
