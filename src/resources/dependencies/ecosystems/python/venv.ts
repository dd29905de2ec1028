import { join } from 'node:path';
import { bornAt, type Run, runAt } from '../../../../steps/runs.js';
import { entryAt, namesIn, readLine } from '../../../../system/files.js';
import { memoized } from '../../../../system/memoized.js';
import type { TreeEntry } from '../../../../system/tree.js';

/** An environment's first few files come this long before `pyvenv.cfg`, and its last few after `bin/activate`. */
const [beginningMs, finishingMs] = [1000, 100];
const longestMakingMs = 60_000;

/** When a virtual environment was made, and each of its packages and commands. An installer writes a RECORD last. */
function timesOf(venv: string): { begunAt: number; madeAt: number; installedAt: Map<string, number> } {
  const installedAt = new Map<string, number>();
  for (const site of namesIn(join(venv, 'lib')).map((python) => join('lib', python, 'site-packages'))) {
    for (const name of namesIn(join(venv, site)).filter((entry) => entry.endsWith('.dist-info'))) {
      const record = join(venv, site, name, 'RECORD');
      // Not its ctime, which a `chown -R` moves past every edit.
      const time = entryAt(record)?.mtimeMs ?? 0;
      for (const [path] of readLine(record)?.matchAll(/^[^,\n]+/gm) ?? [])
        installedAt.set(join(site, path), Math.max(time, installedAt.get(join(site, path)) ?? 0));
    }
  }
  // Births, because people edit these files, and `python -m venv` writes them again in an environment that exists.
  const birthsOf = (paths: string[]): number[] => paths.flatMap((path) => entryAt(join(venv, path)) ?? []).map(bornAt);
  // An editor or `recover` replaces `pyvenv.cfg`, but not the interpreter. Without that, no tool made what is here.
  const [python] = birthsOf(['bin/python']);
  const begun = python === undefined ? 0 : Math.min(python, ...birthsOf(['pyvenv.cfg']));
  const scripts = birthsOf(['bin/activate', 'bin/activate.csh', 'bin/activate.fish']);
  const ended = Math.max(begun, Math.min(...scripts, begun + longestMakingMs));
  return { begunAt: begun - beginningMs, madeAt: ended + finishingMs, installedAt };
}

/** Gives the test for a file that is as it was when its virtual environment was made, or its package installed. */
export function venvProof(checkout: string, runs: Run[]): (file: TreeEntry, venv: string) => boolean {
  const times = memoized((venv) => timesOf(join(checkout, venv)));
  return ({ path, stats }, venv) => {
    if (stats.isSymbolicLink() || path.endsWith('.dist-info/RECORD')) return true;
    const { begunAt, madeAt, installedAt } = times(venv);
    const installed = installedAt.get(path.slice(venv.length + 1));
    // An environment can be made in a folder that already has a `bin` or a `lib`.
    if (installed === undefined && stats.ctimeMs < begunAt) return false;
    const time = installed ?? madeAt;
    if (stats.ctimeMs <= time) return true;
    const isFromRun = runAt(runs, stats.ctimeMs) !== undefined;
    if (stats.mtimeMs <= time) return stats.nlink > 1 || isFromRun;
    // A package's file that is newer than its RECORD is an edit, even if a step was running.
    const run = installed === undefined && isFromRun ? runAt(runs, stats.mtimeMs) : undefined;
    // So is any other file, unless that very run made the environment or installed in it.
    const configuredAt = entryAt(join(checkout, venv, 'pyvenv.cfg'))?.mtimeMs ?? 0;
    return !!run && [configuredAt, ...installedAt.values()].some((at) => runAt([run], at));
  };
}
