import { mkdirSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join, relative } from 'node:path';
import type { Job } from '../../../state/job.js';
import { type KnownRepo, repoFolder } from '../../../state/repo.js';
import { type SavedRecord, savedFolder, writeSaved } from '../../../state/saved.js';
import { readTasks } from '../../../state/tasks.js';
import { entryAt, isWithin, namesIn, readLine } from '../../../system/files.js';
import { fields, git, inGitDir, lines, ourIdentity, tryGit } from '../../../system/git.js';
import { copyTree } from '../../../system/tree.js';
import type { History } from '../history/commits.js';
import { adminFolder, hasFolder } from '../location.js';
import type { Holdings } from './holdings.js';

const keepMilliseconds = 14 * 24 * 60 * 60 * 1000;
const listedLimit = 1000;

/** These are files too, unless the repository keeps its refs in a reftable. */
const operationRefs = ['ORIG_HEAD', 'MERGE_AUTOSTASH', 'CHERRY_PICK_HEAD', 'REVERT_HEAD', 'REBASE_HEAD'];

/** The files in which an operation under way names the commits that it needs. */
const operationFiles = [
  'MERGE_HEAD',
  ...operationRefs,
  ...['orig-head', 'onto', 'autostash'].flatMap((name) => [`rebase-merge/${name}`, `rebase-apply/${name}`]),
];

const pinPrefix = (id: string): string => `refs/isolate/saved/${id}`;

/** What `down` would keep of the task. Undefined when nothing would be lost without it. */
export function planSave({ repo, task }: Job, held: Holdings, history: History): SavedRecord | undefined {
  const { worktree } = task;
  const admin = adminFolder(repo, worktree);
  const whole = held.work.length > 0 || held.submodules.some(({ hasOwnCommits }) => hasOwnCommits);
  const isWork = whole || history.stranded.length > 0;
  const hasCommits = history.ownBranch !== undefined && history.ownBranch.fate !== 'delete';
  if (!isWork && !hasCommits && held.ignoredFiles.length === 0) return undefined;
  return {
    id: task.id,
    name: task.name,
    savedAt: new Date().toISOString(),
    expiresAt: isWork ? null : new Date(Date.now() + keepMilliseconds).toISOString(),
    branch: history.branch,
    tip: history.tip ?? history.detachedAt ?? worktree.start,
    ownsBranch: worktree.ownsBranch && history.branch === worktree.branch,
    start: worktree.start,
    base: worktree.base,
    detachedAt: history.detachedAt ?? null,
    whole: whole && hasFolder(worktree),
    work: held.work.slice(0, listedLimit),
    ignoredFiles: held.ignoredFiles.slice(0, listedLimit),
    pins: [],
    envFiles: task.envFiles,
    untrusted: worktree.untrusted === true,
    submodules: held.submodules.flatMap(({ path, gitDir }) =>
      path !== null && isWithin(admin, gitDir) ? { path, gitDir: relative(admin, gitDir) } : [],
    ),
  };
}

/**
 * Keeps files as files, so that no ignored one enters a git object, and git's folder for the worktree as it
 * is, so that the index and an operation under way come back exactly. Refs keep what those point to.
 */
export async function save(job: Job, saved: SavedRecord, held: Holdings, history: History): Promise<void> {
  const { repo, task } = job;
  const { path } = task.worktree;
  const admin = adminFolder(repo, task.worktree);
  const folder = savedFolder(repo.id, saved.id);
  await rm(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true, mode: 0o700 });

  const files = join(folder, 'files');
  const skipped = new Set(['.git', ...held.disposable]);
  const hasGitState = saved.whole || (saved.expiresAt === null && !hasFolder(task.worktree));
  if (saved.whole) copyTree(path, files, '', { link: true, skip: (inner) => skipped.has(inner) });
  else for (const inner of held.ignoredFiles) copyTree(path, files, inner, { link: true });
  if (hasGitState) copyTree(admin, join(folder, 'git'));

  const objects = new Map([['head', saved.detachedAt ?? saved.tip]]);
  if (saved.detachedAt) objects.set('branch', saved.tip);
  if (history.ownBranch && history.ownBranch.tip !== saved.tip) objects.set('own-branch', history.ownBranch.tip);
  for (const commit of history.stranded) objects.set(`commit-${commit.slice(0, 12)}`, commit);
  const state = hasGitState ? await stateCommit(repo, admin) : undefined;
  if (state) objects.set('state', state);
  const updates = [...objects].map(([name, commit]) => ({ ref: `${pinPrefix(saved.id)}/${name}`, commit }));
  const input = updates.map(({ ref, commit }) => `update ${ref} ${commit}\n`).join('');
  await git(repo.path, ['update-ref', '--stdin'], { input });
  saved.pins = updates.map(({ ref }) => ({ gitDir: '.', ref }));

  for (const { gitDir } of held.submodules.filter(({ hasOwnCommits }) => hasOwnCommits)) {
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
}

/** A commit that holds every staged blob, and has the commits of an operation under way as its parents. */
async function stateCommit(repo: KnownRepo, admin: string): Promise<string | undefined> {
  if (!entryAt(admin)) return undefined;
  // A damaged index names no blob that could be kept. The file itself is saved all the same.
  const { stdout } = await tryGit(admin, ['ls-files', '-z', '--stage'], inGitDir(admin));
  const blobs = new Set(fields(stdout).flatMap((entry) => /^1[02]0\d+ (\w+)/.exec(entry)?.[1] ?? []));
  const input = [...blobs].map((blob) => `100644 blob ${blob}\t${blob}\n`).join('');
  const tree = await git(repo.gitDir, ['mktree', '--missing'], { input });
  const named = [
    ...operationFiles.flatMap((file) => lines(readLine(join(admin, file)))),
    ...operationRefs.map((name) => `worktrees/${basename(admin)}/${name}`),
  ];
  const walk = ['rev-list', '--no-walk', '--ignore-missing', '--stdin'];
  const commits = lines(await git(repo.gitDir, walk, { input: `${named.join('\n')}\n` }));
  const parents = commits.flatMap((commit) => ['-p', commit]);
  return git(repo.gitDir, ['commit-tree', '--no-gpg-sign', '-m', 'Saved state', ...parents, tree], {
    env: ourIdentity,
  });
}

/** Deletes a saved task. `keep` names the refs that must outlive it. */
export async function discardSaved(
  repo: KnownRepo,
  saved: SavedRecord,
  keep?: (ref: string) => boolean,
): Promise<void> {
  // The refs go while the record still names them, so that the same command finishes a discard that was interrupted.
  for (const { gitDir, ref } of saved.pins.filter(({ gitDir }) => gitDir !== '.')) {
    const folder = join(repo.gitDir, gitDir);
    if (entryAt(folder)) await git(folder, ['update-ref', '-d', ref]);
  }
  await unpin(repo, saved.id, keep);
  // Without its record, what is left of the files is never offered as whole.
  rmSync(savedFolder(repo.id, saved.id, 'saved.json'), { force: true });
  await rm(savedFolder(repo.id, saved.id), { recursive: true, force: true });
}

/** Asks git for the refs, because a save that was interrupted may have made some that no record names. */
async function unpin(repo: KnownRepo, id: string, keep?: (ref: string) => boolean): Promise<void> {
  const refs = lines(await git(repo.gitDir, ['for-each-ref', '--format=%(refname)', pinPrefix(id)]));
  const input = refs.flatMap((ref) => (keep?.(ref) ? [] : `delete ${ref}\n`)).join('');
  if (input) await git(repo.gitDir, ['update-ref', '--stdin'], { input });
}

/** Deletes what an interrupted save or discard left. A save that is still being made has a task. */
export async function discardUnfinished(repo: KnownRepo): Promise<void> {
  const isUnfinished = (id: string): boolean => !entryAt(savedFolder(repo.id, id, 'saved.json'));
  for (const id of namesIn(repoFolder(repo.id, 'saved')).filter(isUnfinished)) {
    // The task is looked for first: its save is whole before it goes.
    if (readTasks(repo.id).some((task) => task.id === id) || !isUnfinished(id)) continue;
    await unpin(repo, id, (ref) => ref.includes('/commit-'));
    await rm(savedFolder(repo.id, id), { recursive: true, force: true });
  }
}
