import type { Stats } from 'node:fs';
import { join } from 'node:path';
import { isUntouchedEnvFile } from '../../resources/env/files.js';
import { isUntouchedCopy } from '../../resources/env/include.js';
import { isAsCopied, isLastCopy } from '../../resources/env/originals.js';
import { entryAt } from '../../system/files.js';
import { sourceCheckout } from '../../task/repo.js';
import type { TaskContext } from '../../task/tasks.js';
import { outputProof } from './outputs.js';

/** The tests for a file that git does not track, and that the next `up` would make again. */
interface MadeByUp {
  /** An env file or a copy from the main checkout, as we wrote it. */
  isOurs(path: string): boolean;
  isOutput(path: string, stats: Stats): boolean;
}

export async function madeByUp({ repo, task }: Pick<TaskContext, 'repo' | 'task'>): Promise<MadeByUp> {
  const checkout = task.worktree.path;
  const [source, isOutput] = await Promise.all([sourceCheckout(repo), outputProof(task)]);
  const isCopy = (path: string): boolean =>
    source !== undefined && source !== checkout && isUntouchedCopy(source, checkout, path);
  const isEnvCopy = (path: string): boolean => isUntouchedEnvFile(task, path) && !isLastCopy(task, path);
  // SQLite keeps the newest rows beside an unchanged database, and they are of no use without it.
  const hasLog = (path: string): boolean => Boolean(entryAt(join(checkout, `${path}-wal`))?.size);
  return {
    isOurs: (path) => (isEnvCopy(path) || isAsCopied(task, path) || isCopy(path)) && !hasLog(path),
    isOutput: (path, stats) => isOutput(path, stats) && !hasLog(path),
  };
}
