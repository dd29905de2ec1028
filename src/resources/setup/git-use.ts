// What a step has had to do with git, of which its `inputs` and `outputs` say nothing.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Variables } from '../../system/environment.js';
import { entryAt, isFile, pathsIn } from '../../system/files.js';
import { linkedGitDir } from '../../task/location.js';
import type { Checkout } from '../../task/record.js';
import { taskFolder } from '../../task/tasks.js';

export interface GitWatch {
  /** For the step's command. */
  env: Variables;
  /** Ends the watch. */
  finish(): { hasRun: boolean; hasChanged: boolean };
}

export function watchGitUse(task: Checkout): GitWatch {
  const [trace, gitDir] = [taskFolder(task, 'git-trace'), join(linkedGitDir(task.worktree.path) ?? '/', '../..')];
  const config = join(gitDir, 'config');
  // Tasks that are made meanwhile add their branches' upstreams.
  const settings = (): string => readFileSync(config, 'utf8').replace(/^\[branch .*\n([ \t].*\n)*/gm, '');
  const hooks = (): unknown[] => pathsIn(join(gitDir, 'hooks')).map((path) => [path, entryAt(path)?.mtimeMs]);
  const state = (): string => String([isFile(config) && settings(), hooks()]);
  const before = state();
  return {
    env: { GIT_TRACE: trace },
    finish() {
      const hasRun = entryAt(trace) !== undefined;
      rmSync(trace, { force: true });
      return { hasRun, hasChanged: state() !== before };
    },
  };
}
