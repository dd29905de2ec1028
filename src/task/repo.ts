import { mkdirSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import * as z from 'zod/mini';
import { IsolateError, tolerating } from '../errors.js';
import { attempt } from '../system/attempt.js';
import { entryAt, namesIn, readLine, realPath } from '../system/files.js';
import { git, lines, tryGit } from '../system/git.js';
import { randomId } from '../system/hash.js';
import { writeWhole } from '../system/write.js';
import { homePath } from './home.js';
import { linkedGitDir } from './location.js';
import { readState, refuseNewerState, writeState } from './store.js';

export interface Repo {
  /** Written in the repository, so that its tasks follow it when it moves. Undefined before its first task. */
  id: string | undefined;
  name: string;
  /** The main checkout, or the folder of a bare repository. */
  path: string;
  /** The git folder that all its worktrees share. */
  gitDir: string;
  bare: boolean;
  /** The checkout in which the command runs, if any. */
  checkout: string | undefined;
}

export type KnownRepo = Repo & { id: string };

const entrySchema = z.object({
  path: z.string(),
  gitDir: z.string(),
  /** Names what this home keeps for the repository on a server that other homes use too. */
  scope: z.string(),
});

export const repoFolder = (id: string, ...parts: string[]): string => homePath('repos', id, ...parts);
export const repoIds = (): string[] => namesIn(homePath('repos')).filter((name) => /^[0-9a-f]+$/.test(name));

/** A damaged entry reads as none: the next command that changes anything writes it again. */
export function readRepoEntry(id: string): z.output<typeof entrySchema> | undefined {
  return tolerating(['state_unreadable'], () => readState(repoFolder(id, 'repo.json'), entrySchema));
}

const idFile = (gitDir: string): string => join(gitDir, 'isolate', 'id');

/** The settings of an untrusted worktree, under the git folder. They are there for as long as it is untrusted. */
export const untrustedConfigName = (admin: string): string => `isolate/untrusted-${admin}.config`;

/** Guards git's worktree table and branches. It is in the repository, which several homes may share. */
export const repoLock = ({ gitDir }: Pick<Repo, 'gitDir'>): string => join(gitDir, 'isolate', 'lock');

/**
 * Most commands run at the top of a checkout that git has described before, and starting git takes a tenth of their
 * time. This answers only where nothing could make git say otherwise: no variable, setting or other owner.
 */
function knownRepoAt(folder: string): Repo | undefined {
  if (Object.keys(process.env).some((key) => /^GIT_(TEST|CEILING)_/.test(key))) return undefined;
  const [checkout, uid] = [realPath(folder), process.geteuid?.()];
  const linked = linkedGitDir(checkout);
  const own = linked ?? join(checkout, '.git');
  const gitDir = linked ? realPath(resolve(linked, readLine(join(linked, 'commondir')) ?? '.')) : own;
  const id = ownId(gitDir);
  const entry = id ? readRepoEntry(id) : undefined;
  if (entry?.gitDir !== gitDir || gitDir !== join(entry.path, '.git') || linked === gitDir) return undefined;
  const parts = [checkout, join(checkout, '.git'), own, join(own, 'HEAD'), entry.path, gitDir];
  if (parts.some((path) => entryAt(path)?.uid !== uid || entryAt(path)?.isSymbolicLink())) return undefined;
  const config = readLine(join(gitDir, 'config'))?.replace(/^\tbare = false$/m, '') ?? 'bare';
  if (/^\s*(bare|worktree)|\[(include|extensions)|\][ \t]*\w/im.test(config)) return undefined;
  return { id, name: basename(entry.path).replace(/\.git$/, ''), gitDir, checkout, path: entry.path, bare: false };
}

export async function findRepo(cwd = '.'): Promise<Repo> {
  const known = attempt(() => knownRepoAt(resolve(cwd)));
  if (known) return known;
  const questions = ['--path-format=absolute', '--git-common-dir', '--git-dir', '--show-toplevel'];
  const isKnown = (): boolean => repoIds().some((id) => readRepoEntry(id)?.gitDir === resolve(cwd));
  // Outside a checkout, git answers the first two and then fails.
  const { stdout, stderr } = await tryGit(resolve(cwd), ['rev-parse', ...questions], { isKnown });
  const [gitDir, ownGitDir, top] = stdout.split('\n');
  if (!gitDir) throw noRepository(resolve(cwd), stderr.trim());
  const checkout = top || undefined;
  const main = checkout && gitDir === ownGitDir ? { path: checkout, bare: false } : await mainCheckout(gitDir);
  return { id: ownId(gitDir), name: basename(main.path).replace(/\.git$/, ''), gitDir, checkout, ...main };
}

/** Git has looked and found none, which is not the same as being unable to tell. */
export class OutsideRepositories extends IsolateError {}

function noRepository(folder: string, gitSaid: string): IsolateError {
  if (!entryAt(folder)) return new IsolateError('usage', `There is no folder ${folder}.`, 'Correct the path.');
  const refusal = (message: string, hint: string): IsolateError => new IsolateError('not_a_repository', message, hint);
  if (gitSaid.includes('ENOENT')) return refusal('There is no git on PATH.', 'Install git 2.36 or later.');
  if (gitSaid.includes('not a git repository (or any')) {
    const hint = 'Run it in one, or pass -C <folder>.';
    return new OutsideRepositories('not_a_repository', `${folder} is not in a git repository.`, hint);
  }
  return refusal(`Git cannot open a repository at ${folder}: ${gitSaid}`, 'Fix that, then run the command again.');
}

async function mainCheckout(gitDir: string): Promise<{ path: string; bare: boolean }> {
  const beside = ['.git', '.bare'].includes(basename(gitDir)) ? dirname(gitDir) : gitDir;
  const { stdout } = await tryGit(gitDir, ['rev-parse', '--is-bare-repository', '--show-toplevel']);
  const [bare, top] = stdout.split('\n');
  if (bare === 'true') return { path: beside, bare: true };
  // A git folder that is kept apart from its checkout does not always say where that is.
  const id = beside === gitDir ? ownId(gitDir) : undefined;
  return { path: top || (id && readRepoEntry(id)?.path) || beside, bare: false };
}

export const isInPlace = (id: string, gitDir: string): boolean => readLine(idFile(gitDir)) === id;

/** A copy of a repository carries the original's id, which is not its own while the original is there. */
function ownId(gitDir: string): string | undefined {
  const id = readLine(idFile(gitDir));
  if (id === undefined || !/^[0-9a-f]{12}$/.test(id)) return undefined;
  const known = readRepoEntry(id)?.gitDir ?? gitDir;
  return known !== gitDir && isInPlace(id, known) ? undefined : id;
}

/** Begins any change: gives the repository its id, and notes where it is now. */
export async function registerRepo(repo: Repo): Promise<KnownRepo> {
  refuseNewerState();
  const entry = repo.id ? readRepoEntry(repo.id) : undefined;
  if (repo.id && entry?.gitDir === repo.gitDir && entry.path === repo.path) return { ...repo, id: repo.id };

  const { withLock } = await import('./locks.js');
  // Made apart from the lock's folder, which is private, because other users of the repository read the id.
  mkdirSync(dirname(idFile(repo.gitDir)), { recursive: true });
  return withLock(repoLock(repo), async () => {
    const id = ownId(repo.gitDir) ?? randomId(12);
    writeWhole(idFile(repo.gitDir), `${id}\n`);
    const scope = readRepoEntry(id)?.scope ?? randomId(10);
    writeState(repoFolder(id, 'repo.json'), { path: repo.path, gitDir: repo.gitDir, scope });
    return { ...repo, id };
  });
}

/** The checkout whose ignored files and profile stand for the project. */
export async function sourceCheckout(repo: Repo): Promise<string | undefined> {
  if (!repo.bare) return repo.path;
  const format = '--format=%(if)%(HEAD)%(then)%(worktreepath)%(end)';
  const [checkout] = lines(await git(repo.gitDir, ['for-each-ref', format, 'refs/heads']));
  // Git names the bare repository itself when its default branch has no checkout.
  if (!checkout || checkout === repo.gitDir) return trustedCheckout(repo);
  // It names a new task's staging folder, which is half filled and about to move, until the task is in place.
  const [, slug] = /([^/]+)-[0-9a-f]{12}$/.exec(checkout) ?? [];
  const isStaged = slug && repo.id && entryAt(repoFolder(repo.id, 'tasks', `${slug}.json`));
  return isStaged ? trustedCheckout(repo) : checkout;
}

/** The checkout in which the command runs, unless it holds untrusted code. */
export function trustedCheckout(repo: Repo): string | undefined {
  const { checkout, gitDir } = repo;
  const link = checkout !== undefined && entryAt(join(checkout, '.git'))?.isFile() && readLine(join(checkout, '.git'));
  return link && entryAt(join(gitDir, untrustedConfigName(basename(link)))) ? undefined : checkout;
}
