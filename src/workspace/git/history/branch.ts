import { IsolateError } from '../../../errors.js';
import { limits } from '../../../limits.js';
import type { Progress } from '../../../progress.js';
import { askGit, commitOf, git, lines, shortName, tryGit } from '../../../system/git.js';
import { isPlainlyAt } from '../../../task/location.js';
import type { WorktreeRecord } from '../../../task/record.js';
import type { Repo } from '../../../task/repo.js';
import { refreshOrigin } from './fetch.js';
import { fetchBranch, isLeftOut } from './narrow-clone.js';

export type BranchPlan = Pick<WorktreeRecord, 'branch' | 'ownsBranch' | 'start' | 'base' | 'tracks' | 'startedAhead'>;

interface Ref {
  name: string;
  commit: string;
  /** What a symbolic ref stands for. */
  target: string;
  /** Where the branch is checked out. */
  worktree: string;
}

export const defaultBranchRefs = ['HEAD', 'main', 'master'].map((name) => `refs/remotes/origin/${name}`);

/** The branches that a task's work is meant for. */
export const mergeTargets = (base: string | null): string[] => [
  ...defaultBranchRefs,
  'refs/heads/main',
  'refs/heads/master',
  ...(base?.startsWith('refs/') ? [base] : []),
];

/** The same for one worktree, less the remote's copy of its own branch, which has whatever was pushed. */
export function mergeTargetsOf({ base, branch, tracks }: WorktreeRecord): string[] {
  // A recovered task keeps such a base without following it.
  const isOwnCopy = tracks || base?.match(/^refs\/remotes\/[^/]+\/(.+)/)?.[1] === branch;
  return mergeTargets(isOwnCopy ? null : base);
}

export async function readRefs(repo: Repo, patterns: string[]): Promise<Ref[]> {
  const format = '--format=%(refname)%00%(objectname)%00%(symref)%00%(worktreepath)';
  return lines(await git(repo.path, ['for-each-ref', format, ...patterns])).map((line) => {
    const [name = '', commit = '', target = '', worktree = ''] = line.split('\0');
    return { name, commit, target, worktree: repo.bare && worktree === repo.gitDir ? '' : worktree };
  });
}

export const hasCommitsBeyond = async (repo: Repo, tip: string, others: string[]): Promise<boolean> =>
  (await git(repo.path, ['rev-list', '--max-count=1', tip, '--not', ...others])) !== '';

/** Decides what a new task checks out: the branch of that name, here or on a remote, or else a new one. */
export async function planBranch(repo: Repo, branch: string, base: string, progress: Progress): Promise<BranchPlan> {
  const local = `refs/heads/${branch}`;
  const readAll = (): Promise<Ref[]> =>
    readRefs(repo, ['refs/heads', `refs/remotes/*/${branch}`, ...defaultBranchRefs]);
  let [refs] = await Promise.all([readAll(), checkBranchName(repo, branch)]);

  const existing = refs.find(({ name }) => name === local);
  if (existing?.worktree) {
    throw new IsolateError(
      'in_the_way',
      `The branch ${branch} is already checked out in ${existing.worktree}.`,
      `Choose another name, or start a new branch from it: isolate up <name> --base ${branch}`,
    );
  }
  if (existing) return { branch, ownsBranch: false, start: existing.commit, base: null, tracks: false };
  const clash =
    refs.find(({ name }) => name.startsWith(`${local}/`) || local.startsWith(`${name}/`)) ??
    (await lookAlike(repo, local, refs));
  if (clash) {
    const message = `Git cannot have a branch ${branch} beside the branch ${shortName(clash.name)}.`;
    throw new IsolateError('invalid_name', message, 'Choose another name, or pass --branch.');
  }

  const hasOrigin = refs.some(({ name }) => name.startsWith('refs/remotes/origin/'));
  if (base === 'fresh' && hasOrigin && (await refreshOrigin(repo, progress))) refs = await readAll();
  if (await isLeftOut(repo, branch)) {
    const isOnOrigin = await fetchBranch(repo, branch, progress);
    if (isOnOrigin) refs = await readAll();
    // No fetch ever prunes the ref of a branch that is left out.
    if (isOnOrigin === false) refs = refs.filter(({ name }) => name !== `refs/remotes/origin/${branch}`);
  }
  const remotes = refs.filter(({ name }) => name.replace(/^refs\/remotes\/[^/]+\//, '') === branch);
  const remote = remotes.find(({ name }) => name.startsWith('refs/remotes/origin/')) ?? remotes[0];
  if (remote) {
    const targets = refs.filter(({ name }) => mergeTargets(null).includes(name)).map(({ commit }) => commit);
    const startedAhead = await hasCommitsBeyond(repo, remote.commit, targets);
    return { branch, ownsBranch: true, start: remote.commit, base: remote.name, tracks: true, startedAhead };
  }
  const [, baseBranch] = /^origin\/(?!HEAD$)([^~^:@]+)$/.exec(base) ?? [];
  if (baseBranch && (await isLeftOut(repo, baseBranch))) await fetchBranch(repo, baseBranch, progress);
  return { branch, ownsBranch: true, tracks: false, ...(await resolveBase(repo, base, refs)) };
}

/** On a disk that ignores case, as macOS's does, the branch that has this ref's file or folder by another spelling. */
async function lookAlike(repo: Repo, ref: string, refs: Ref[]): Promise<Ref | undefined> {
  const folded = (part = ''): string => part.normalize().toLowerCase();
  const twin = refs.find(({ name }) => {
    const [ours, theirs] = [ref.split('/'), name.split('/')];
    const fork = ours.findIndex((part, index) => part !== theirs[index]);
    return fork >= 0 && folded(ours[fork]) === folded(theirs[fork]);
  });
  const ignoresCase = twin && (await askGit(repo.path, ['config', '--type=bool', 'core.ignoreCase'])) === 'true';
  return ignoresCase ? twin : undefined;
}

async function checkBranchName(repo: Repo, branch: string): Promise<void> {
  if (branch.split('/').some((part) => Buffer.byteLength(part) > limits.branchPartBytes)) {
    const message = `The name of the branch is over the limit of ${limits.branchPartBytes} bytes between slashes.`;
    throw new IsolateError('invalid_name', message, 'Choose a shorter name, or pass a shorter --branch.');
  }
  const isValid =
    /^[\w-]+$/.test(branch) || (await tryGit(repo.path, ['check-ref-format', `refs/heads/${branch}`])).status === 0;
  if (isValid && !/^(-|HEAD$|@$)/.test(branch)) return;
  const message = `${JSON.stringify(branch)} is not a name that git allows for a branch.`;
  throw new IsolateError('invalid_name', message, 'Choose another name, or pass --branch.');
}

async function resolveBase(repo: Repo, base: string, refs: Ref[]): Promise<{ start: string; base: string }> {
  const [fresh] = defaultBranchRefs.flatMap((wanted) => refs.find(({ name }) => name === wanted) ?? []);
  if (base === 'fresh' && fresh) return { start: fresh.commit, base: fresh.target || fresh.name };

  const revision = base === 'fresh' || base === 'head' ? 'HEAD' : base;
  const checkout = repo.checkout ?? repo.path;
  const [start, name] = await Promise.all([
    commitOf(checkout, revision),
    askGit(checkout, ['rev-parse', '--quiet', '--verify', '--symbolic-full-name', '--end-of-options', revision]),
  ]);
  if (start) return { start, base: name?.startsWith('refs/') ? name : start };
  throw revision === 'HEAD'
    ? new IsolateError('unknown_ref', 'The repository has no commit to start from.', 'Make a first commit.')
    : new IsolateError('unknown_ref', `There is no commit named ${base}.`, 'Use fresh, head, or a ref that exists.');
}

/** Says so when the caller has commits that a task from origin lacks, which is easy to miss. */
export async function noteUnpushed(repo: Repo, { start, base }: BranchPlan, progress: Progress): Promise<void> {
  if (!repo.checkout || !base?.startsWith('refs/remotes/') || isPlainlyAt(repo, repo.checkout, start)) return;
  const { stdout } = await tryGit(repo.checkout, ['rev-list', '--count', 'HEAD', '--not', start, '--remotes']);
  const count = Number(stdout);
  if (count === 0) return;
  const commits = count === 1 ? '1 unpushed commit is' : `${count} unpushed commits are`;
  progress.notice(`The task starts from ${shortName(base)}, so your ${commits} not in it: use --base head.`);
}
