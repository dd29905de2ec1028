import { readdirSync, readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { setTimeout } from 'node:timers/promises';

/**
 * Waits until no process has `variable` in its environment. Gives the CPU time, in ms, that the machine spent
 * meanwhile: background work has no parent to account to, and part of it happens inside Postgres.
 */
export async function waitForBackground(variable) {
  const [before, deadline] = [othersCpuTime(), Date.now() + 300_000];
  let pids = processesWith(variable);
  if (pids.length === 0) return 0;
  while (pids.length > 0) {
    if (Date.now() > deadline) throw new Error(`Background work has not ended in 5 minutes: pids ${pids.join(', ')}`);
    await setTimeout(50);
    pids = processesWith(variable);
  }
  return Math.max(0, othersCpuTime() - before);
}

function processesWith(variable) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0').includes(variable);
    } catch {
      // It has ended, or it is another user's.
      return false;
    }
  });
}

/** The CPU time, in ms, that the machine has spent outside this process. */
export function othersCpuTime() {
  const own = process.cpuUsage();
  return cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, -(own.user + own.system) / 1000);
}
