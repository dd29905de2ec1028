import { mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { MountSettings } from 'dockerode';
import { entryAt, readText } from '../../system/files.js';
import { askGit, fields } from '../../system/git.js';
import { writeWhole } from '../../system/write.js';
import { type TaskContext, taskFolder } from '../../task/tasks.js';
import { valuesOf } from '../../task/values.js';
import { ecosystems, storeOf } from '../dependencies/ecosystems/index.js';
import type { DockerContext } from '../docker-project/names.js';

export const innerHome = '/home/isolate';

/** All but the home folder keep their paths, since git, pnpm and error messages hold paths of the machine. */
export function mountsOf({ repo, task, docker }: DockerContext): MountSettings[] {
  const bind = (Source: string): MountSettings => ({ Type: 'bind', Source, Target: Source, ReadOnly: false });
  return [
    bind(task.worktree.path),
    bind(repo.gitDir),
    // From inside, every other worktree looks deleted, and git would prune it.
    { ...bind(join(repo.gitDir, 'worktrees')), ReadOnly: true },
    bind(join(repo.gitDir, 'worktrees', task.worktree.admin)),
    { ...bind(taskFolder(task, 'home')), Target: innerHome },
    ...(docker.store ? [bind(docker.store)] : []),
  ];
}

/** The store of packages that the task would use on the machine. */
export async function provideStore({ task }: TaskContext): Promise<string | undefined> {
  let path = storeOf(task, valuesOf(task));
  for (const { store } of ecosystems) path ||= await store?.find(task.worktree.path);
  if (path) mkdirSync(path, { recursive: true });
  return path;
}

/** Gives the container's user what commits and installs need: the user's name, and the registries of `~/.npmrc`. */
export async function prepareHome({ task }: TaskContext): Promise<void> {
  const write = (name: string, text: string): void =>
    writeWhole(taskFolder(task, 'home', name), text, { file: 0o600, folder: 0o700 });
  const identity = await askGit(task.worktree.path, ['config', '-z', '--get-regexp', '^user\\.(name|email)$']);
  const settings = fields(identity).map((entry) => {
    const [key = '', value = ''] = entry.split('\n');
    return `${key.slice('user.'.length)} = ${JSON.stringify(value)}\n`;
  });
  // Housekeeping is left to the machine's git, which can write to all worktrees.
  const fixed = '[safe]\ndirectory = *\n[gc]\nauto = 0\n[maintenance]\nauto = false\n';
  write('.config/git/config', `${fixed}[user]\n${settings.join('')}`);
  const npmrc = readText(join(homedir(), '.npmrc'));
  if (npmrc !== undefined && !entryAt(taskFolder(task, 'home', '.npmrc'))) write('.npmrc', npmrc);
}
