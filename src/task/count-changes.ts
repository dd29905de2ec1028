import { availableParallelism } from 'node:os';
import { attempt } from '../system/attempt.js';
import { ownEnvironment } from '../system/environment.js';
import { fields } from '../system/git.js';
import { runProgram } from '../system/program.js';
import { copyOfIndex, gitStatus, statusCommand } from './git-index.js';
import type { TaskRecord } from './record.js';

/** Git would lock and refresh the indexes of submodules too. */
const options = ['--porcelain', '--ignore-submodules=dirty'];

/**
 * How many files and folders are uncommitted in each task, by the user's own settings, which teardown does not trust.
 * A task for which git cannot tell is left out.
 */
export async function countChanges(tasks: TaskRecord[]): Promise<Map<TaskRecord, number>> {
  const cores = availableParallelism();
  const shares = Array.from({ length: cores }, (_, core) => tasks.filter((_, index) => index % cores === core));
  const counts = new Map(tasks.length > cores ? (await Promise.all(shares.map(countInOneShell))).flat() : []);
  const countAlone = async (task: TaskRecord): Promise<unknown> =>
    counts.set(task, (await gitStatus(task, options)).length);
  await Promise.allSettled(tasks.filter((task) => !counts.has(task)).map(countAlone));
  return counts;
}

/** Node takes longer to start a git than git takes to answer, and a shell does not. */
async function countInOneShell(tasks: TaskRecord[]): Promise<[TaskRecord, number][]> {
  const asked = tasks.flatMap((task) => attempt(() => ({ task, index: copyOfIndex(task) })) ?? []);
  // Every core has its git already, so more threads would only cost their start.
  const status = ['-c', 'core.preloadIndex=false', ...statusCommand, ...options].join(' ');
  const script = `while [ $# -gt 0 ]; do GIT_INDEX_FILE=$2 git -C "$1" ${status}; printf '%d\\000' $?; shift 2; done`;
  const args = asked.flatMap(({ task, index }) => [task.worktree.path, index]);
  const { stdout } = await runProgram('/bin/sh', ['-c', script, 'sh', ...args], { env: ownEnvironment() });

  const counts: [TaskRecord, number][] = [];
  let count = 0;
  // An entry has a space after its two letters, so a number is the exit status that ends a task's entries.
  for (const field of fields(stdout)) {
    if (/^\d+$/.test(field)) {
      const { task } = asked.shift() ?? {};
      if (task && field === '0') counts.push([task, count]);
      count = 0;
    } else count++;
  }
  return counts;
}
