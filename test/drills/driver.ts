import fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { audit, nothing } from '../support/audit.js';
import { isRunning, workersOf } from '../support/background.js';
import { attempt, exists, read } from '../support/sandbox.js';

const isLong = process.env.ISOLATE_TEST_LONG === '1';
const preload = `--require ${JSON.stringify(join(import.meta.dirname, 'kill-at-step.cjs'))}`;
const mostSteps = 200;

/** Options for the test of a drill. */
export const patience = { timeout: isLong ? 3_600_000 : 600_000 };

/**
 * Runs a command, and at a `step` (its number, or words from it) kills the `victim`: the `command` alone, its process `group`, or `postgres`.
 * With `inWorker`, the steps are those of that background job. Gives what was under way, or undefined if it had no such step.
 */
export async function killAt(box, args, { step, victim = 'command', inWorker = undefined }) {
  const report = join(box.root, 'kill.json');
  fs.rmSync(report, { force: true });
  const DRILL = JSON.stringify({ step, victim, inWorker, report, home: box.home });
  const { signal, exitCode, stdout, stderr } = await box.isolate(box.main, ['--json', ...args], {
    detached: true,
    env: { NODE_OPTIONS: preload, DRILL },
  });
  // A worker that still runs may have made the file and not yet filled it.
  const isReported = () => attempt(() => JSON.parse(read(report))) !== undefined;
  if (inWorker) await expect.poll(() => isReported() || workersOf(box).length === 0, { timeout: 120_000 }).toBe(true);
  if (!exists(report)) {
    expect(exitCode, stdout + stderr).toBe(0);
    return undefined;
  }

  const { description, pids } = JSON.parse(read(report));
  expect(pids, `nothing was there to kill ${description}`).not.toEqual([]);
  await expect.poll(() => pids.filter(isRunning), { timeout: 60_000 }).toEqual([]);
  if (victim !== 'postgres' && !inWorker) expect(signal, description).toBe('SIGKILL');
  // A command that outlives the kill ends in good order, with a result or an error of ours.
  else expect(JSON.parse(stdout).error?.code, `${description}\n${stdout}`).not.toBe('unexpected');
  return { description, succeeded: exitCode === 0 };
}

/**
 * Kills a command at one step after another, and after each kill has `finish` complete the job and check the result.
 *
 * - `prepare(turn)` comes before each kill.
 * - `finish({ tasks, turn, again, succeeded })` is given what `list` shows. Where there are two ways to finish, `again` says
 *   to repeat the command, and each step gets both in a long run.
 * - A long run kills at every step in every way. A quick one kills the command and its group in turn at every
 *   `stride`-th step, and Postgres at the one step `postgres`. That is false where there is no server to kill.
 */
export async function drill(box, args, { stride, postgres = 2, inWorker = undefined, prepare = () => {}, finish }) {
  let turn = 0;

  /** Says whether the command had that step. If it had not, it ran to its end, and the same checks apply. */
  async function round(victim, step, again) {
    let kill: Awaited<ReturnType<typeof killAt>>;
    try {
      await prepare(++turn);
      kill = await killAt(box, args, { step, victim, inWorker });
      expectStateToParse(box);
      const { tasks } = await box.json(box.main, ['list']);
      await finish({ tasks, turn, again, succeeded: kill?.succeeded ?? true });
    } catch (error) {
      error.message = `With the ${victim} killed at step ${step}, ${kill?.description}: ${error.message}`;
      throw error;
    }
    if (kill && isLong) fs.appendFileSync(process.env.DRILL_TALLY, `${victim}\t${expect.getState().currentTestName}\n`);
    return kill !== undefined;
  }

  /** Plays one round after another, until the command has no step left. */
  async function toTheEnd(play) {
    let kills = 0;
    while (await play(kills)) expect(++kills, 'the command never gets to its end').toBeLessThan(mostSteps);
    expect(kills, 'the number of kills').toBeGreaterThan(0);
  }

  if (isLong) {
    for (const [pass, victim] of ['command', 'group', ...(postgres ? ['postgres'] : [])].entries()) {
      await toTheEnd((kills) => round(victim, kills + 1, (kills + pass) % 2 === 0));
    }
  } else {
    const first = Math.ceil(stride / 2);
    await toTheEnd((kills) => round(kills % 2 ? 'group' : 'command', first + kills * stride, kills % 3 !== 1));
    if (postgres) expect(await round('postgres', postgres, true), 'Postgres was killed').toBe(true);
  }
}

function expectStateToParse({ home }) {
  const folder = join(home, 'repos');
  const files = exists(folder) ? fs.readdirSync(folder, { recursive: true }) : [];
  for (const file of files.filter((name) => /^\w+\/(\w+\/)?(\w+\/saved|[^/]+)\.json$/.test(name))) {
    // A worker that is still running may take a file away.
    const text = attempt(() => read(folder, file));
    if (text !== undefined) expect(JSON.parse(text), file).toHaveProperty('format');
  }
}

/** The audit with the random parts of names taken out, to compare two moments that should hold the same things. */
export async function outline(box) {
  const found = await audit(box, box.main, { engine: box.engine });
  // By design, a commit that is in no checkout keeps its ref. Logs, caches and empty lock files may stay until `down`.
  const stays = (name) => /\/commit-\w+$|^locks\/|^repos\/\w+\/files\//.test(name) && found.worktrees.length > 0;
  const plain = (name) => String(name).replace(/[0-9a-f]{6,}/g, '*');
  return Object.fromEntries(
    Object.entries(found).map(([kind, names]) => [
      kind,
      names
        .filter((name) => !stays(name))
        .map(plain)
        .sort(),
    ]),
  );
}

/** The child of a killed command may take a moment more to end by itself. */
export const expectOutline = (box, expected) =>
  expect.poll(() => outline(box), { timeout: 20_000, interval: 500 }).toEqual(expected);

/** Drops the caches too, after which there must be nothing at all. */
export async function expectNothingLeft(box) {
  await box.down('--all');
  await expectOutline(box, { ...nothing, refs: ['refs/heads/main'] });
}
