import { mkdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { entryAt, isWithin } from '../../system/files.js';
import { git, tryGit } from '../../system/git.js';
import { copyTree, removeTrees } from '../../system/tree.js';
import { adminFolder, hasFolder } from '../../task/location.js';
import type { TaskContext } from '../../task/tasks.js';
import type { Findings } from '../remove.js';
import { lockNested } from './nested.js';
import { formerPin, pinPrefix, stateCommit, strandedPin } from './pins.js';
import { inTwoWeeks, listedLimit, type SavedRecord, savedFolder, writeSaved } from './record.js';

const needsGitFolder = ({ submodules, inGitFolder }: Findings['contents']): boolean =>
  inGitFolder.length > 0 || submodules.some(({ needsSaving }) => needsSaving);

/** What `down` would keep of the task. Undefined when nothing would be lost without it. */
export function planSave(context: TaskContext, { contents, refs }: Findings): SavedRecord | undefined {
  const { work, submodules } = contents;
  const whole = work.length > 0 || needsGitFolder(contents);
  const isWork = work.length > 0 || refs.stranded.length > 0 || submodules.some(({ hasOwnCommits }) => hasOwnCommits);
  const hasCommits = refs.former.length > 0 || (refs.ownBranch?.fate ?? 'delete') !== 'delete';
  if (!whole && !isWork && !hasCommits && contents.ignoredFiles.length === 0) return undefined;
  const ignoredFiles = [...contents.ignoredFiles, ...contents.inGitFolder.map((name) => `.git/${name}`)];
  const isThere = hasFolder(context.task.worktree);
  return {
    ...emptySave(context, { contents, refs }),
    ...(isWork && { expiresAt: null }),
    // No commit has the files of an unborn branch.
    whole: (whole || refs.unborn) && isThere,
    unborn: refs.unborn && isThere,
    work: contents.work.slice(0, listedLimit),
    ignoredFiles: ignoredFiles.slice(0, listedLimit),
  };
}

/** A save of the task that holds nothing yet. */
export function emptySave({ repo, task }: TaskContext, { contents, refs }: Findings): SavedRecord {
  const { worktree } = task;
  const admin = adminFolder(repo, worktree);
  return {
    id: task.id,
    name: task.name,
    savedAt: new Date().toISOString(),
    expiresAt: inTwoWeeks(),
    branch: refs.branch,
    tip: refs.tip ?? refs.detachedAt ?? worktree.start,
    ownsBranch: worktree.ownsBranch && refs.branch === worktree.branch,
    start: worktree.start,
    base: worktree.base,
    detachedAt: refs.detachedAt ?? null,
    whole: false,
    work: [],
    ignoredFiles: [],
    pins: [],
    envFiles: task.envFiles,
    blockKeys: task.blockKeys,
    envCopies: task.envCopies,
    untrusted: worktree.untrusted === true,
    submodules: contents.submodules.flatMap(({ path, gitDir }) =>
      path !== null && isWithin(admin, gitDir) ? { path, gitDir: relative(admin, gitDir) } : [],
    ),
    worktrees: contents.worktrees,
  };
}

/**
 * Keeps files as files, so that no ignored one enters a git object, and git's folder for the worktree as it
 * is, so that the index and an operation under way come back exactly. Refs keep what those point to.
 */
export async function save(
  context: TaskContext,
  saved: SavedRecord,
  { contents, refs }: Findings,
  { link = true } = {},
): Promise<void> {
  const { repo, task } = context;
  const { path } = task.worktree;
  const admin = adminFolder(repo, task.worktree);
  const folder = savedFolder(repo.id, saved.id);
  await removeTrees([folder]);
  mkdirSync(folder, { recursive: true, mode: 0o700 });

  const files = join(folder, 'files');
  const skipped = new Set(['.git', ...contents.disposable]);
  const hasGitState =
    saved.whole || needsGitFolder(contents) || (saved.expiresAt === null && !hasFolder(task.worktree));
  const options = { link, skip: (inner: string): boolean => skipped.has(inner) };
  const sizes = (saved.whole ? [''] : contents.ignoredFiles).map((inner) => copyTree(path, files, inner, options));
  saved.bytes = sizes.reduce((sum, size) => sum + size, hasGitState ? copyTree(admin, join(folder, 'git')) : 0);

  const objects = new Map([['head', saved.detachedAt ?? saved.tip]]);
  if (saved.detachedAt) objects.set('branch', saved.tip);
  if (refs.ownBranch?.fate === 'keep' && refs.ownBranch.tip !== saved.tip)
    objects.set('own-branch', refs.ownBranch.tip);
  for (const commit of refs.former) if (commit !== refs.tip) objects.set(formerPin(commit), commit);
  for (const commit of refs.stranded) objects.set(strandedPin(commit), commit);
  const state = hasGitState ? await stateCommit(repo, admin) : undefined;
  if (state) objects.set('state', state);
  const updates = [...objects].map(([name, commit]) => ({ ref: `${pinPrefix(saved.id)}/${name}`, commit }));
  const input = updates.map(({ ref, commit }) => `update ${ref} ${commit}\n`).join('');
  await git(repo.path, ['update-ref', '--stdin'], { input });
  saved.pins = updates.map(({ ref }) => ({ gitDir: '.', ref }));

  for (const { gitDir } of contents.submodules.filter(({ needsSaving }) => needsSaving)) {
    // The branch that stays may name these commits, so the main checkout's submodule gets them too.
    const shared = relative(admin, gitDir);
    if (!isWithin(admin, gitDir) || !entryAt(join(repo.gitDir, shared))) continue;
    const ref = `${pinPrefix(saved.id)}/head`;
    // Its `core.worktree` names the path that the folder has left, and git would die on that.
    const from = ['--upload-pack=GIT_WORK_TREE=. git upload-pack', gitDir, `+HEAD:${ref}`];
    const fetch = ['-c', 'protocol.file.allow=always', 'fetch', '--quiet', '--no-tags', ...from];
    if ((await tryGit(join(repo.gitDir, shared), fetch)).status === 0) saved.pins.push({ gitDir: shared, ref });
  }
  writeSaved(repo.id, saved);
  lockNested(saved);
}
