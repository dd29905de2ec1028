// A step such as `cp .env.example .env` runs again in a recovered task, over the files that have just come back.
import { readFileSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, relative } from 'node:path';
import { smallText } from '../../resources/env/files.js';
import { keepsOwnLines } from '../../resources/env/own-lines.js';
import { runAt } from '../../steps/runs.js';
import { entryAt } from '../../system/files.js';
import { fields, git, withSettings } from '../../system/git.js';
import { hash } from '../../system/hash.js';
import { treeEntry, walk } from '../../system/tree.js';
import { adminFolder } from '../../task/location.js';
import type { TaskRecord } from '../../task/record.js';
import type { TaskContext } from '../../task/tasks.js';
import { indexesOf } from '../proof/tracked.js';
import { listedLimit, type SavedRecord, savedFolder } from './record.js';

/** `rewritten` are those that a step has written again with the same contents, as `sed -i` does. */
type Overwritten = Record<'work' | 'ignored' | 'rewritten', string[]>;

/** The saved files that the task no longer has as they were. The other files of a whole checkout are in git. */
export function overwrittenFiles(task: TaskRecord, saved: SavedRecord): Overwritten {
  const files = savedFolder(task.repo.id, saved.id, 'files');

  function isOverwritten(path: string, old: Stats, now: Stats | undefined): boolean {
    const [from, to] = [`${files}/${path}`, `${task.worktree.path}/${path}`];
    if (old.isSymbolicLink()) return !now?.isSymbolicLink() || readlinkSync(from) !== readlinkSync(to);
    if (path in saved.envFiles && saved.envFiles[path] === hash(smallText(from))) return false;
    if (!now?.isFile()) return true;
    if (path in task.envFiles) return !keepsOwnLines(task, smallText(from), smallText(to), saved.envCopies);
    if (old.size !== now.size) return true;
    // A restored file has its old time, so a large one need not be read.
    return Math.abs(old.mtimeMs - now.mtimeMs) > 1 && !readFileSync(from).equals(readFileSync(to));
  }

  const [isWork, isIgnored] = [covers(saved.work), covers(saved.ignoredFiles)];
  const found: Overwritten = { work: [], ignored: [], rewritten: [] };
  for (const { path, bytes, stats } of walk(files)) {
    if (stats.isDirectory() || gitBookkeeping.test(path) || !(isWork(path) || isIgnored(path))) continue;
    const now = treeEntry(task.worktree.path, bytes)?.stats;
    if (isOverwritten(path, stats, now)) found[isWork(path) ? 'work' : 'ignored'].push(path);
    else if (now && runAt(task.runs ?? [], now.ctimeMs)) found.rewritten.push(path);
  }
  return found;
}

/** The paths whose staged contents a step has replaced, as `git submodule update --force` does. No file need differ. */
export async function unstagedFiles({ repo, task }: TaskContext, saved: SavedRecord): Promise<string[]> {
  if (saved.work.length === 0) return [];
  const admin = adminFolder(repo, task.worktree);
  const list = [...withSettings('core.fsmonitor=false'), 'ls-files', '-z', '--stage'];
  const lost: string[][] = [];
  for (const { prefix, env } of await indexesOf(task.worktree.path, admin)) {
    const savedIndex = savedFolder(repo.id, saved.id, 'git', relative(admin, env.GIT_DIR), 'index');
    if (!entryAt(savedIndex)) continue;
    const now = new Set(fields(await git(env.GIT_WORK_TREE, list, { env })));
    const before = fields(await git(env.GIT_WORK_TREE, list, { env: { ...env, GIT_INDEX_FILE: savedIndex } }));
    lost.push(before.filter((entry) => !now.has(entry)).map((entry) => prefix + entry.slice(entry.indexOf('\t') + 1)));
  }
  // The other entries are those of a commit. Of a folder that was deleted by hand, no paths were listed.
  return saved.whole ? lost.flat().filter(covers(saved.work)) : lost.flat();
}

/** The first few of the paths, for a notice. */
export const someOf = (paths: string[]): string =>
  paths.slice(0, 5).join(', ') + (paths.length > 5 ? ` and ${paths.length - 5} more` : '');

/** Git rewrites a nested repository's own files at will, but not the objects, which hold its commits and stashes. */
const gitBookkeeping = /(^|\/)\.git($|\/(?!(.+\/)?objects\/(?!info\/)))/;

/** A list may name folders, and one that was cut short may have named anything. */
function covers(listed: string[]): (path: string) => boolean {
  const names = new Set(listed.map((name) => name.replace(/\/$/, '')));
  const isNamed = (path: string): boolean => path !== '.' && (names.has(path) || isNamed(dirname(path)));
  return (path) => listed.length >= listedLimit || isNamed(path);
}
