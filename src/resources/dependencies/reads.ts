// Whether an install in a spare took from the project and the environment what it would take in a task.
import type { Variables } from '../../system/environment.js';
import { hash } from '../../system/hash.js';
import type { InstallReads, SpareCheckout } from '../../task/spares.js';

/** A hash, since some are tokens. */
export const valuesKey = (names: string[], env: Variables): string => hash(names.map((name) => env[name]));

/** Whether the install's scripts would get the values that they had, if they ran for this task. */
export function hasSameValues({ install }: SpareCheckout, environment: () => Variables): boolean {
  const reads = install?.reads;
  return !reads?.variables.length || valuesKey(reads.variables, environment()) === reads.values;
}

/** Whether a script may have seen that a file differs. `status` is git's letter for the difference. */
export function wouldNotice(reads: InstallReads, status: string, path: string): boolean {
  if (reads.files.includes(path)) return true;
  if (!reads.hasScripts) return false;
  if (!reads.isComplete) return true;
  if (status === 'M') return false;
  // Asking whether a file exists leaves no trace.
  return (
    reads.seeksProject ||
    (status === 'A' && !path.includes('/')) ||
    reads.folders.some((folder) => path.startsWith(`${folder}/`))
  );
}
