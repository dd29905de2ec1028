import { installFinder } from '../../../resources/dependencies/disposable.js';
import { fields, git } from '../../../system/git.js';
import type { WorktreeRecord } from '../../../task/record.js';
import { mergeTargets } from '../history/branch.js';

/** The files that a worktree changes. */
export interface Touched {
  path: string;
  head: string;
  uncommitted: string[];
  /** Each commit that the main branches lack, with its files. */
  commits: Map<string, string[]>;
}

export async function touchedIn({ path }: WorktreeRecord): Promise<Touched> {
  const status = ['--no-optional-locks', 'status', '--porcelain=v2', '--branch', '--no-ahead-behind'];
  // No path begins with a slash, so that marks where a commit begins.
  const log = ['log', '--format=/%H', '--name-only', '--no-show-signature', '--ignore-missing', '--root'];
  const [now, history] = await Promise.all([
    git(path, [...status, '--untracked-files=all', '--ignore-submodules=dirty', '-z', '--no-renames']),
    git(path, [...log, '-z', '--no-renames', 'HEAD', '--not', ...mergeTargets(null), '--']),
  ]);

  const commits = new Map<string, string[]>();
  let files: string[] = [];
  for (const field of fields(history)) {
    if (field.startsWith('/')) {
      files = [];
      commits.set(field.slice(1), files);
    } else files.push(files.length === 0 ? field.replace(/^\n/, '') : field);
  }
  const installFolderOf = installFinder(path);
  const uncommitted = fields(now)
    .flatMap((entry) => /^(?:1(?: \S+){7}|u(?: \S+){9}|\?) (.*[^/])$/s.exec(entry)?.[1] ?? [])
    .filter((file) => installFolderOf(file) === undefined);
  return { path, head: /^# branch\.oid (\w+)/.exec(now)?.[1] ?? '', uncommitted, commits };
}
