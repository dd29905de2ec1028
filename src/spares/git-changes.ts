// Does to the repository, for a task, what an install did to the spare's own git folder.
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { entryAt, ifPresent } from '../system/files.js';
import { askGit, git } from '../system/git.js';
import { hash } from '../system/hash.js';
import type { Repo } from '../task/repo.js';
import type { GitChanges } from '../task/spares.js';

export const tagsKey = async (repo: Repo): Promise<string> => hash(await git(repo.path, ['for-each-ref', 'refs/tags']));

const textAt = (repo: Repo, path: string): string | null =>
  ifPresent(() => fs.readFileSync(join(repo.gitDir, path), 'utf8')) ?? null;

/** A script may replace such a link or write through it, to a file of the user's, and its copy does not show which. */
export const isLinked = (repo: Repo, path: string): boolean =>
  entryAt(join(repo.gitDir, path))?.isSymbolicLink() === true;

/** A file that is now neither as the script found it, nor as it leaves it for some checkout. It might have kept that. */
export function changedGitFile(repo: Repo, { files }: GitChanges, madeAt: string): string | undefined {
  return files.find(({ path, before, after }) => {
    if (isLinked(repo, path)) return true;
    const now = textAt(repo, path);
    if (now === before || now === after) return false;
    const parts = after?.split(madeAt).map((part) => part.replace(/[^\w\s]/g, (sign) => `\\${sign}`));
    return now === null ? false : !parts || !new RegExp(`^${parts.join('.+')}$`).test(now);
  })?.path;
}

export async function applyGitChanges(repo: Repo, changes: GitChanges, madeAt: string, to: string): Promise<void> {
  const moved = (text: string): string => text.replaceAll(madeAt, () => to);
  for (const { path, after, mode } of changes.files) {
    const file = join(repo.gitDir, path);
    if (after === null) fs.rmSync(file, { force: true });
    else {
      fs.mkdirSync(dirname(file), { recursive: true });
      if (textAt(repo, path) !== moved(after)) fs.writeFileSync(file, moved(after));
      fs.chmodSync(file, mode);
    }
  }
  const config = ['config', '--file', join(repo.gitDir, 'config')];
  for (const { key, before, after } of changes.settings) {
    const now = await askGit(repo.path, [...config, '--get', key]);
    // A value that the user has chosen since is one that the script never saw, and might have kept.
    const isChosen = now && now !== before && !after.includes(madeAt);
    if (now !== moved(after) && !isChosen) await git(repo.path, [...config, '--replace-all', key, moved(after)]);
  }
}
