import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { bornAt, type Run, runAt } from '../../../../steps/runs.js';
import { entryAt, namesIn, readLine } from '../../../../system/files.js';
import { memoized } from '../../../../system/memoized.js';
import type { TreeEntry } from '../../../../system/tree.js';

/** An environment's first few files come this long before `pyvenv.cfg`, and its last few after `bin/activate`. */
const [beginningMs, finishingMs] = [1000, 100];
const longestMakingMs = 60_000;
const madeWithEnvironment = /^[^/]+$|^bin\/((de)?activate|python|pypy|pydoc)[^/]*$|\/_virtualenv\.(py|pth)$/i;

type Times = { begunAt: number; madeAt: number; installedAt: Map<string, number>; hashes: Set<string> };

/** When a virtual environment was made, and each of its packages and commands. An installer writes a RECORD last. */
function timesOf(venv: string): Times {
  const [installedAt, hashes] = [new Map<string, number>(), new Set<string>()];
  for (const site of namesIn(join(venv, 'lib')).map((python) => join('lib', python, 'site-packages'))) {
    for (const name of namesIn(join(venv, site)).filter((entry) => entry.endsWith('.dist-info'))) {
      const record = join(venv, site, name, 'RECORD');
      // Not its ctime, which a `chown -R` moves past every edit.
      const time = entryAt(record)?.mtimeMs ?? 0;
      for (const [, path = '', hash = ''] of readLine(record)?.matchAll(/^([^,\n]+)(?:,sha256=([\w-]+))?/gm) ?? []) {
        installedAt.set(join(site, path), Math.max(time, installedAt.get(join(site, path)) ?? 0));
        hashes.add(`${join(site, path)}\0${hash}`);
      }
    }
  }
  // Births, because people edit these files, and `python -m venv` writes them again in an environment that exists.
  const birthsOf = (paths: string[]): number[] => paths.flatMap((path) => entryAt(join(venv, path)) ?? []).map(bornAt);
  // An editor or `recover` replaces `pyvenv.cfg`, but not the interpreter. Without that, no tool made what is here.
  const [python] = birthsOf(['bin/python']);
  const begun = python === undefined ? 0 : Math.min(python, ...birthsOf(['pyvenv.cfg']));
  const scripts = birthsOf(['bin/activate', 'bin/activate.csh', 'bin/activate.fish']);
  const ended = Math.max(begun, Math.min(...scripts, begun + longestMakingMs));
  return { begunAt: begun - beginningMs, madeAt: ended + finishingMs, installedAt, hashes };
}

const hashOf = (file: string): string => createHash('sha256').update(readFileSync(file)).digest('base64url');

/** Gives the test for a file that is as it was when its virtual environment was made, or its package installed. */
export function venvProof(checkout: string, runs: Run[]): (file: TreeEntry, venv: string) => boolean {
  const times = memoized((venv) => timesOf(join(checkout, venv)));
  return ({ path, stats }, venv) => {
    if (stats.isSymbolicLink() || path.endsWith('.dist-info/RECORD')) return true;
    const { begunAt, madeAt, installedAt, hashes } = times(venv);
    const [inner, file] = [path.slice(venv.length + 1), join(checkout, path)];
    const installed = installedAt.get(inner);
    // One that no step made may be a copy, in which `cp -r` has given the edits the same times as the rest.
    if (!runAt(runs, begunAt + beginningMs)) {
      if (inner === 'bin/activate' && !/(^|\bfi|hash -r.*)$/.test(readFileSync(file, 'utf8').trim())) return false;
      if (installed === undefined && !madeWithEnvironment.test(inner)) return false;
      const isListed = (hash: string): boolean => hashes.has(`${inner}\0${hash}`);
      if (installed !== undefined && !isListed('') && (stats.size >= 2 ** 31 || !isListed(hashOf(file)))) return false;
    }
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
