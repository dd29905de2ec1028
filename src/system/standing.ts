import { readlinkSync } from 'node:fs';
import { lsof } from './bsd-tools.js';
import { isWithin, namesIn } from './files.js';

/** The pids of the processes whose current folder is in this one, as far as we may see them. */
export async function standingIn(folder: string): Promise<number[]> {
  const places = process.platform === 'linux' ? fromProc() : await fromLsof();
  return places.filter(([, place]) => isWithin(folder, place)).map(([pid]) => pid);
}

function fromProc(): [number, string][] {
  return namesIn('/proc').flatMap((pid): [number, string][] => {
    try {
      return /^\d+$/.test(pid) ? [[Number(pid), readlinkSync(`/proc/${pid}/cwd`)]] : [];
    } catch {
      // The process has gone, or is another user's.
      return [];
    }
  });
}

async function fromLsof(): Promise<[number, string][]> {
  // In place of a path that it may not read, lsof gives the reason.
  return (await lsof(['-d', 'cwd'])).filter(({ name }) => name.startsWith('/')).map(({ pid, name }) => [pid, name]);
}
