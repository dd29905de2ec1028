import fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { codeOf } from '../errors.js';
import { isWithin } from '../system/files.js';
import { git } from '../system/git.js';
import type { SpareCheckout } from '../task/spares.js';

export function moveFolder(from: string, to: string): void {
  fs.mkdirSync(dirname(to), { recursive: true });
  try {
    fs.renameSync(from, to);
  } catch (error) {
    if (codeOf(error) !== 'EXDEV') throw error;
    fs.cpSync(from, to, { recursive: true, preserveTimestamps: true, verbatimSymlinks: true });
  }
}

/** Moves the git folders of a spare's submodules into git's folder for the task, and links the two as git does. */
export async function adoptSubmodules(
  { folder, submodules }: SpareCheckout,
  { staging, admin, path: checkout }: { staging: string; admin: string; path: string },
): Promise<void> {
  for (const { path, gitDir: name } of submodules) {
    const [gitDir, worktree] = [join(admin, 'modules', name), join(checkout, path)];
    const isNested = submodules.some((other) => other.gitDir !== name && isWithin(other.gitDir, name));
    if (!isNested) moveFolder(join(folder, 'modules', name), gitDir);
    fs.writeFileSync(join(staging, path, '.git'), `gitdir: ${relative(worktree, gitDir)}\n`);
    await git('/', ['config', '--file', join(gitDir, 'config'), 'core.worktree', relative(gitDir, worktree)]);
  }
}
