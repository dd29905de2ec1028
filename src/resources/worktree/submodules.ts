import { join } from 'node:path';
import type { Job } from '../../state/job.js';
import type { Variables } from '../../system/environment.js';
import { entryAt } from '../../system/files.js';
import { askGit, commitOf, fields, git, tryGit } from '../../system/git.js';

/** The user has accepted its URL already, so that may be a local path. Those of nested submodules may not. */
const update = (path: string): string[] => ['-c', 'protocol.file.allow=always', 'submodule', 'update', '--', path];
const updateNested = ['submodule', 'update', '--init', '--recursive'];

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
      await git(worktree.path, update(path), { env });
      const folder = join(worktree.path, path);
      if (entryAt(join(folder, '.git'))) await git(folder, updateNested, { env });
    });
  }
}

/** After HEAD has moved on from a commit, brings along the submodules that stood where that commit had them. */
export async function followSubmodules(job: Job, from: string, env: Variables): Promise<void> {
  const { path: checkout } = job.task.worktree;
  const changes = await git(checkout, ['diff-tree', '-r', '-z', '--ignore-submodules=none', from, 'HEAD']);
  for (const [, old, path = ''] of changes.matchAll(/:160000 160000 (\w+) \w+ M\0([^\0]+)/g)) {
    const folder = join(checkout, path);
    if (!entryAt(join(folder, '.git')) || (await commitOf(folder, 'HEAD')) !== old) continue;
    const { status, stderr } = await tryGit(checkout, update(path), { env });
    if (status === 0) await tryGit(folder, updateNested, { env });
    else job.progress.notice(`The submodule ${path} stays where it was: ${stderr.trim()}`);
  }
  await initSubmodules(job, env);
}
