import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../errors.js';
import { areaFinder, installFinder, isDisposable, isLitter } from '../../resources/dependencies/disposable.js';
import { entryAt, isWithin, namesIn } from '../../system/files.js';
import { foldersOf } from '../../system/tree.js';
import { linkedGitDir } from '../../task/location.js';
import { changesIn } from './changes.js';
import { hasMarker } from './history/git-folder.js';
import { hasUnmerged, hasUnpushed, hasUnpushedAside } from './history/head.js';

interface Submodule {
  path: string | null;
  gitDir: string;
  /** Whether its remotes lack any commit that was made in it. */
  hasOwnCommits: boolean;
  /** Whether its repository must be saved: for those, or for commits that were pushed and may never be merged. */
  needsSaving: boolean;
}

export async function submoduleAt(path: string | null, gitDir: string): Promise<Submodule> {
  const answers = await Promise.all([hasUnpushed(gitDir), hasUnpushedAside(gitDir)]).catch(() => [true]);
  const hasOwnCommits = answers.includes(true);
  return { path, gitDir, hasOwnCommits, needsSaving: hasOwnCommits || (await hasUnmerged(gitDir).catch(() => true)) };
}

/** All that removing a folder would destroy. Paths are relative to it. */
export interface WorktreeContents {
  /** What makes `down` refuse: paths, and sentences for what is not a file. */
  work: string[];
  /** Ignored files that nothing would make again. */
  ignoredFiles: string[];
  /** Dependencies, caches and what steps made. The slow proof looks at them before they are deleted. */
  disposable: string[];
  /** What was put in git's folder for the worktree, and is neither git's nor ours. */
  inGitFolder: string[];
  /** One that is not checked out has no path. */
  submodules: Submodule[];
  /** Other worktrees that were made inside it, whose git folders are elsewhere. */
  worktrees: { path: string; gitDir: string }[];
}

export const noContents = (): WorktreeContents => ({
  work: [],
  ignoredFiles: [],
  disposable: [],
  inGitFolder: [],
  submodules: [],
  worktrees: [],
});

const operations = {
  'rebase-merge': 'a rebase',
  'rebase-apply': 'a rebase or `git am`',
  MERGE_HEAD: 'a merge',
  CHERRY_PICK_HEAD: 'a cherry-pick',
  REVERT_HEAD: 'a revert',
  sequencer: 'a series of cherry-picks or reverts',
  BISECT_LOG: 'a bisection',
};

export async function operationsIn(gitDir: string): Promise<string[]> {
  const found: string[] = [];
  for (const [marker, operation] of Object.entries(operations)) {
    if (await hasMarker(gitDir, marker)) found.push(`${operation} is under way`);
  }
  return found;
}

/** A test fixture may have a `.git` that is none. */
const isRepository = (folder: string): boolean => Boolean(linkedGitDir(folder) ?? entryAt(join(folder, '.git/HEAD')));

const isOfWorktree = (gitDir: string): boolean => entryAt(join(gitDir, 'commondir')) !== undefined;

/** Looks through a worktree, its submodules and the repositories inside it. A check that fails counts as work. */
export async function contentsOf(
  root: string,
  gitDir: string,
  isOurs: (path: string) => boolean,
): Promise<WorktreeContents> {
  const contents = noContents();
  const [installFolderOf, areaOf] = [installFinder(root), areaFinder(root)];

  async function inspect(prefix: string, ownGitDir: string): Promise<void> {
    for (const operation of await operationsIn(ownGitDir)) contents.work.push(operation + (prefix && ` in ${prefix}`));
    const changes = await changesIn(join(root, prefix), ownGitDir);
    for (const path of changes.modified) contents.work.push(prefix + path);
    const holdsTracked = (folder: string): boolean =>
      changes.tracked.some((path) => (prefix + path).startsWith(`${folder}/`));
    for (const path of changes.untracked.map((name) => prefix + name)) {
      // A project need not ignore its dependencies, and may keep test fixtures in a folder of that name.
      const installed = installFolderOf(path);
      if (installed && contents.disposable.includes(installed)) continue;
      if (installed && !holdsTracked(installed)) contents.disposable.push(installed);
      else if (!isLitter(path) && !isOurs(path)) contents.work.push(path);
      // Git names a folder, and not its files, when that is a repository.
      if (path.endsWith('/')) await noteLinked(path.slice(0, -1));
    }
    for (const path of changes.ignored) await sortIgnored(prefix + path.replace(/\/$/, ''));
    for (const path of changes.submodules) await inspectSubmodule(prefix + path);
    // Git never mentions a repository that was made in a folder with tracked files.
    for (const folder of foldersOf(changes.tracked)) {
      const path = prefix + folder;
      if (!existsSync(`${root}/${path}/.git`)) continue;
      await (isRepository(join(root, path)) ? inspectNested(path) : sortIgnored(`${path}/.git`));
    }
  }

  async function noteLinked(path: string): Promise<void> {
    const linked = linkedGitDir(join(root, path));
    if (linked && isOfWorktree(linked)) contents.worktrees.push({ path, gitDir: linked });
    // A switch to a branch without a submodule leaves its folder behind.
    else if (linked && isWithin(gitDir, linked)) await inspectSubmodule(path);
  }

  async function inspectSubmodule(path: string): Promise<void> {
    const folder = join(root, path);
    if (!entryAt(join(folder, '.git'))) {
      // Git does not look inside the folder of a submodule that is not checked out.
      if (entryAt(folder)?.isDirectory() && namesIn(folder).length > 0) contents.work.push(`${path}/`);
      return;
    }
    const ownGitDir = linkedGitDir(folder) ?? join(folder, '.git');
    // `git add --all` commits another worktree as if it were a submodule.
    if (isOfWorktree(ownGitDir)) return inspectNested(path);
    contents.submodules.push(await submoduleAt(path, ownGitDir));
    await inspect(`${path}/`, ownGitDir);
  }

  async function sortIgnored(path: string): Promise<void> {
    const folder = join(root, path);
    if (isDisposable(path) || areaOf(path)) contents.disposable.push(path);
    else if (path.includes('\uFFFD') && !entryAt(folder)) contents.work.push(`${path}, whose name is not UTF-8`);
    else if (!entryAt(folder)?.isDirectory()) {
      if (!isOurs(path)) contents.ignoredFiles.push(path);
    } else if (isRepository(folder)) await inspectNested(path);
    // Git will not open a bare repository without this folder, which may hold no file.
    else if (path.endsWith('/refs') && entryAt(join(folder, '../HEAD'))) contents.ignoredFiles.push(path);
    else for (const name of namesIn(folder)) await sortIgnored(`${path}/${name}`);
  }

  async function inspectNested(path: string): Promise<void> {
    const folder = join(root, path);
    const linked = linkedGitDir(folder);
    const inner = await contentsOf(folder, linked ?? join(folder, '.git'), () => false);
    for (const item of inner.work) contents.work.push(`${path}/: ${item}`);
    for (const other of inner.worktrees) contents.worktrees.push({ ...other, path: `${path}/${other.path}` });
    await noteLinked(path);
    if (linked) contents.work.push(`${path}/ is another worktree`);
    else if (await hasUnpushed(join(folder, '.git'))) contents.work.push(`${path}/ has unpushed commits`);
    contents.ignoredFiles.push(path);
  }

  try {
    await inspect('', gitDir);
  } catch (error) {
    contents.work.push(`the check for work failed (${messageOf(error)})`);
  }
  return contents;
}
