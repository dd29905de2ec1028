// `git status` calls a file clean when a filter strips the difference, so this compares the bytes themselves.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join, relative } from 'node:path';
import { entryAt, isWithin } from '../../system/files.js';
import { asFields, fields, git, tryGit, withSettings } from '../../system/git.js';
import { pathIn, removeTrees, type TreeEntry, treeEntry } from '../../system/tree.js';
import { linkedGitDir } from '../../task/location.js';

export interface Index {
  /** The submodule's path with a slash, or nothing. */
  prefix: string;
  env: { GIT_DIR: string; GIT_WORK_TREE: string };
  blobs: Map<string, string>;
}

const quiet = withSettings('core.fsmonitor=false', 'core.ignoreCase=false');

/** The index of the checkout, and of each submodule in it. `linkedAs` is where `admin` was when those were linked to it. */
export async function indexesOf(checkout: string, admin: string, linkedAs = admin): Promise<Index[]> {
  const indexes: Index[] = [];
  async function read(prefix: string, gitDir: string): Promise<void> {
    // With the repository gone, git holds nothing.
    if (!entryAt(join(gitDir, 'index'))) return;
    const env = { GIT_DIR: gitDir, GIT_WORK_TREE: join(checkout, prefix) };
    const blobs = new Map<string, string>();
    indexes.push({ prefix, env, blobs });
    for (const entry of fields(await git(env.GIT_WORK_TREE, [...quiet, 'ls-files', '-z', '--stage'], { env }))) {
      const [mode, id = ''] = entry.split(' ', 2);
      const path = prefix + entry.slice(entry.indexOf('\t') + 1);
      const linked = mode === '160000' ? linkedGitDir(join(checkout, path)) : undefined;
      if (linked && isWithin(linkedAs, linked)) await read(`${path}/`, join(admin, relative(linkedAs, linked)));
      else blobs.set(path, id);
    }
  }
  await read('', admin);
  return indexes;
}

/** Forgets the blobs that are staged. They are a person's work, and a step may reset the index as well as the file. */
export async function withoutStaged(index: Index): Promise<Index> {
  const { prefix, env, blobs } = index;
  const staged = [...quiet, 'diff-index', '--cached', '--name-only', '-z', 'HEAD', '--'];
  const { status, stdout } = await tryGit(env.GIT_WORK_TREE, staged, { env });
  // On an unborn branch, all is staged.
  if (status !== 0) blobs.clear();
  for (const path of fields(stdout)) blobs.delete(prefix + path);
  return index;
}

/** Git on macOS composes the accents that the disk may keep apart. */
export const blobOf = ({ blobs }: Index, path: string): string | undefined =>
  blobs.get(path) ?? blobs.get(path.normalize());

/** Those of an index's files whose bytes a checkout would not give again. */
export async function unlikeCheckout(
  checkout: string,
  index: Index,
  files: TreeEntry[],
  mayFilter: boolean,
): Promise<TreeEntry[]> {
  const idOf = (root: string, file: TreeEntry): string => blobId(root, file, blobOf(index, file.path)?.length === 64);
  const differing = files.filter((file) => idOf(checkout, file) !== blobOf(index, file.path));
  if (differing.length === 0 || !mayFilter) return differing;

  // Line endings and filters make a checkout differ from its blob. One that fails leaves no file, and proves nothing.
  const scratch = join(index.env.GIT_DIR, 'isolate-proof');
  const input = asFields(differing.map(({ path }) => path.slice(index.prefix.length)));
  const write = ['checkout-index', '--force', `--prefix=${join(scratch, index.prefix)}/`, '-z', '--stdin'];
  try {
    await tryGit(index.env.GIT_WORK_TREE, [...quiet, ...write], { env: index.env, input });
    return differing.filter((file) => {
      const fresh = treeEntry(scratch, file.bytes);
      return fresh?.stats.size !== file.stats.size || idOf(scratch, fresh) !== idOf(checkout, file);
    });
  } finally {
    await removeTrees([scratch]);
  }
}

const chunk = Buffer.allocUnsafe(256 * 1024);

function blobId(root: string, entry: TreeEntry, isSha256: boolean): string {
  const hash = createHash(isSha256 ? 'sha256' : 'sha1').update(`blob ${entry.stats.size}\0`);
  if (entry.stats.isSymbolicLink()) return hash.update(fs.readlinkSync(pathIn(root, entry), 'buffer')).digest('hex');
  const file = fs.openSync(pathIn(root, entry), 'r');
  try {
    for (let size = fs.readSync(file, chunk); size > 0; size = fs.readSync(file, chunk))
      hash.update(chunk.subarray(0, size));
    return hash.digest('hex');
  } finally {
    fs.closeSync(file);
  }
}
