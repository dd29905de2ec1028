import { join } from 'node:path';
import type { Job } from '../../state/job.js';
import type { Variables } from '../../system/environment.js';
import { entryAt } from '../../system/files.js';
import { askGit, fields, git } from '../../system/git.js';

/** Checks out the submodules that the repository has initialised. Git leaves them empty in a new worktree. */
export async function initSubmodules({ task: { worktree }, progress }: Job, env: Variables): Promise<void> {
  if (!entryAt(join(worktree.path, '.gitmodules'))) return;
  const settings = async (key: string, ...file: string[]): Promise<Map<string, string>> => {
    const found = await askGit(worktree.path, ['config', '-z', ...file, '--get-regexp', `^submodule\\..*\\.${key}$`]);
    const pairs = fields(found).map((entry) => entry.split('\n'));
    return new Map(pairs.map(([name = '', value = '']) => [name.slice(0, -key.length), value]));
  };
  const [paths, urls] = await Promise.all([settings('path', '--file', '.gitmodules'), settings('url')]);
  const empty = [...paths].filter(([, path]) => {
    const folder = join(worktree.path, path);
    return entryAt(folder) && !entryAt(join(folder, '.git'));
  });

  for (const [name, path] of empty) {
    if (!urls.has(name)) {
      progress.notice(`The submodule ${path} is empty, as in the main checkout: run \`git submodule update --init\`.`);
      continue;
    }
    await progress.step(`submodule ${path}`, async () => {
      // The user has accepted this URL already, so it may be a local path. Those of nested submodules may not.
      const update = ['-c', 'protocol.file.allow=always', 'submodule', 'update', '--', path];
      await git(worktree.path, update, { env });
      const folder = join(worktree.path, path);
      if (entryAt(join(folder, '.git'))) await git(folder, ['submodule', 'update', '--init', '--recursive'], { env });
    });
  }
}
