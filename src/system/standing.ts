import { readlinkSync } from 'node:fs';
import { isWithin, namesIn } from './files.js';
import { runProgram } from './program.js';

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
  const { stdout } = await runProgram('lsof', ['-nP', '-d', 'cwd', '-Fpn']);
  return [...stdout.matchAll(/^p(\d+)\n(?:f.*\n)?n(.*)$/gm)].map(([, pid, place = '']) => [Number(pid), place]);
}
