import { join } from 'node:path';
import type { Repo } from '../../../state/repo.js';
import { readLine } from '../../../system/files.js';
import { git, lines } from '../../../system/git.js';
import { ask, hasReftable } from './git-folder.js';

interface Move {
  commit: string;
  reason: string;
}

interface Departure {
  commit: string;
  /** The branch that was rebased then. */
  rebased?: string;
}

/** A rebase, and a switch that recurses into a submodule, do not say whether what they left was a branch. */
const silentSwitch = /^(|(rebase|pull)[^:]*: checkout .*)$/;

/** Each commit at which a detached HEAD was left. */
export async function leftDetached(gitDir: string): Promise<string[]> {
  const moves = await movesOf(gitDir);
  const named = moves.flatMap(({ reason }) => /^checkout: moving from ([0-9a-f]{40,}) to /.exec(reason)?.[1] ?? []);
  const doubtful = silentlyLeft(moves);
  if (doubtful.length === 0) return named;
  const [onBranches, branches] = await Promise.all([
    ask(gitDir, 'rev-list', '--walk-reflogs', '--branches').then((found) => new Set(lines(found))),
    ask(gitDir, 'for-each-ref', '--format=%(refname)', 'refs/heads').then(lines),
  ]);
  // A branch that was rebased and then deleted has taken its reflog along.
  const unnamed = doubtful.filter(
    ({ commit, rebased }) => !onBranches.has(commit) && (!rebased || branches.includes(rebased)),
  );
  return [...named, ...unnamed.map(({ commit }) => commit)];
}

/** The commits that were made here and left by a silent switch. */
function silentlyLeft(moves: Move[]): Departure[] {
  const made = new Set<string>();
  const left: Departure[] = [];
  let latest: Departure | undefined;
  for (const [index, { commit, reason }] of moves.entries()) {
    const from = moves[index - 1]?.commit;
    if (silentSwitch.test(reason)) {
      latest = from && from !== commit && made.has(from) ? { commit: from } : undefined;
      if (latest) left.push(latest);
    } else if (!/^(checkout|clone|reset):/.test(reason)) made.add(commit);
    if (latest) latest.rebased ??= /^(?:rebase|pull)[^:]*: returning to (refs\/heads\/.+)/.exec(reason)?.[1];
  }
  return left;
}

/** Where HEAD has been, oldest first, and what took it there. */
async function movesOf(gitDir: string): Promise<Move[]> {
  const asInFile = ['--walk-reflogs', '--no-show-signature', '--format=0 %H %x09%gs', '--ignore-missing'];
  const entries = hasReftable(gitDir)
    ? lines(await ask(gitDir, 'log', ...asInFile, 'HEAD')).reverse()
    : lines(readLine(join(gitDir, 'logs/HEAD')));
  return entries.map((entry) => ({ commit: entry.split(' ')[1] ?? '', reason: entry.split('\t')[1] ?? '' }));
}

/** The entries of a reflog that made a commit, as against those that only caught up with others'. */
const madeCommit = /^(commit|cherry-pick|revert|am)\b|\((pick|continue)\): |: Merge made by/;

/** The newest first. */
export async function commitsMadeOn(repo: Repo, ref: string): Promise<string[]> {
  const reflog = await git(repo.path, ['log', '--walk-reflogs', '--no-show-signature', '--format=%H %gs', ref, '--']);
  return lines(reflog).flatMap((line) => {
    const [, commit = '', entry = ''] = /^(\w+) (.*)/.exec(line) ?? [];
    // A rebase that ends on its new base has replayed nothing.
    const onto = /\(finish\): \S+ onto (\w+)$/.exec(entry)?.[1];
    return (onto ? onto !== commit : madeCommit.test(entry)) ? [commit] : [];
  });
}
