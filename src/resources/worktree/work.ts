import { join } from 'node:path';
import { messageOf } from '../../errors.js';
import { entryAt, namesIn } from '../../system/files.js';
import { git } from '../../system/git.js';
import { changesIn } from './changes.js';
import { isDisposable, isNeverWork } from './disposable.js';
import { linkedGitDir } from './location.js';

/** All that removing a folder would destroy. Paths are relative to it. */
export interface Holdings {
  /** What makes `down` refuse: paths, and sentences for what is not a file. */
  work: string[];
  /** Ignored files that nothing would make again. */
  ignoredFiles: string[];
  /** Dependencies and caches, which are never saved. */
  disposable: string[];
  submodules: { path: string; gitDir: string; hasOwnCommits: boolean }[];
}

export const nothingHeld = (): Holdings => ({ work: [], ignoredFiles: [], disposable: [], submodules: [] });

const operations = {
  'rebase-merge': 'a rebase',
  'rebase-apply': 'a rebase or `git am`',
  MERGE_HEAD: 'a merge',
  CHERRY_PICK_HEAD: 'a cherry-pick',
  REVERT_HEAD: 'a revert',
  sequencer: 'a series of cherry-picks or reverts',
  BISECT_LOG: 'a bisection',
};

/** Looks through a worktree, its submodules and the repositories inside it. A check that fails counts as work. */
export async function holdingsOf(root: string, gitDir: string, isOurs: (path: string) => boolean): Promise<Holdings> {
  const held = nothingHeld();

  async function inspect(prefix: string, ownGitDir: string): Promise<void> {
    const where = prefix && ` in ${prefix}`;
    for (const [marker, operation] of Object.entries(operations)) {
      if (entryAt(join(ownGitDir, marker))) held.work.push(`${operation} is under way${where}`);
    }
    const changes = await changesIn(join(root, prefix), ownGitDir);
    for (const path of changes.modified) held.work.push(prefix + path);
    for (const path of changes.untracked.map((name) => prefix + name)) {
      if (!isNeverWork(path) && !isOurs(path)) held.work.push(path);
    }
    for (const path of changes.ignored) await sortIgnored(prefix + path.replace(/\/$/, ''));
    for (const path of changes.submodules) await inspectSubmodule(prefix + path);
  }

  async function inspectSubmodule(path: string): Promise<void> {
    const folder = join(root, path);
    if (!entryAt(join(folder, '.git'))) {
      // Git does not look inside the folder of a submodule that is not checked out.
      if (entryAt(folder)?.isDirectory() && namesIn(folder).length > 0) held.work.push(`${path}/`);
      return;
    }
    const ownGitDir = linkedGitDir(folder) ?? join(folder, '.git');
    held.submodules.push({ path, gitDir: ownGitDir, hasOwnCommits: await hasUnpushed(ownGitDir) });
    await inspect(`${path}/`, ownGitDir);
  }

  async function sortIgnored(path: string): Promise<void> {
    const folder = join(root, path);
    if (isDisposable(path)) held.disposable.push(path);
    else if (!entryAt(folder)?.isDirectory()) {
      if (!isOurs(path)) held.ignoredFiles.push(path);
    } else if (entryAt(join(folder, '.git'))) await inspectNested(path);
    else for (const name of namesIn(folder)) await sortIgnored(`${path}/${name}`);
  }

  async function inspectNested(path: string): Promise<void> {
    const folder = join(root, path);
    const linked = linkedGitDir(folder);
    const inner = await holdingsOf(folder, linked ?? join(folder, '.git'), () => false);
    for (const item of inner.work) held.work.push(`${path}/: ${item}`);
    if (!linked && (await hasUnpushed(join(folder, '.git')))) held.work.push(`${path}/ has unpushed commits`);
    held.ignoredFiles.push(path);
  }

  try {
    await inspect('', gitDir);
  } catch (error) {
    held.work.push(`the check for work failed (${messageOf(error)})`);
  }
  return held;
}

export async function hasUnpushed(gitDir: string): Promise<boolean> {
  // Tags come with a clone, and may stand on commits that no branch has.
  const unpushed = ['rev-list', '--max-count=1', '--exclude=refs/tags/*', '--all', '--not', '--remotes'];
  return (await git(gitDir, unpushed, { env: { GIT_DIR: gitDir, GIT_WORK_TREE: gitDir } })) !== '';
}
