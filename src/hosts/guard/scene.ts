import { checkedOutIn } from '../../resources/worktree/history/head.js';
import { adminFolder } from '../../resources/worktree/location.js';
import type { TaskRecord } from '../../state/record.js';
import type { Repo } from '../../state/repo.js';
import { tryGit } from '../../system/git.js';
import { unknown } from './calls.js';

/** The task that a call is made in, and the repository's other tasks. */
export interface Scene {
  repo: Repo;
  own: TaskRecord;
  others: TaskRecord[];
}

/** The other task that has this branch checked out, or that was made for it. */
export async function taskOnBranch({ repo, own, others }: Scene, branch: string): Promise<TaskRecord | undefined> {
  for (const task of [own, ...others]) {
    const { worktree } = task;
    if (task !== own && worktree.branch === branch) return task;
    if ((await checkedOutIn(adminFolder(repo, worktree))).branch === branch) return task === own ? undefined : task;
  }
  return undefined;
}

/** The checkout around a folder, if it is one of this repository's. */
export async function checkoutAround({ repo }: Scene, folder: string): Promise<string | undefined> {
  if (folder.includes(unknown)) return undefined;
  const { stdout } = await tryGit(folder, [
    'rev-parse',
    '--path-format=absolute',
    '--git-common-dir',
    '--show-toplevel',
  ]);
  const [gitDir, checkout] = stdout.split('\n');
  return gitDir === repo.gitDir ? checkout : undefined;
}
