import fs from 'node:fs';
import { join } from 'node:path';
import { exists, read } from '../support/sandbox.js';

export const lines = (text) => text.split('\n').filter(Boolean);

/** All of a checkout that is a person's: where HEAD is, the index, a merge under way, and every file. */
export async function portraitOf(world, path, { isMain = false } = {}) {
  const options = ['--porcelain=v2', '--branch', '--untracked-files=all', '--no-renames'];
  const status = lines(await world.git(path, '--no-optional-locks', 'status', ...options));
  const header = (name) => status.find((line) => line.startsWith(`# branch.${name} `)).split(' ')[2];
  const gitDir = isMain ? join(path, '.git') : read(path, '.git').replace('gitdir: ', '').trim();
  return {
    head: header('oid'),
    branch: header('head') === '(detached)' ? null : header('head'),
    changes: status.filter((line) => !line.startsWith('#')),
    merging: exists(gitDir, 'MERGE_HEAD') ? read(gitDir, 'MERGE_HEAD') : null,
    files: isMain ? filesIn(path, ['.git']) : ownFiles(path),
  };
}

/** Leaves out what `isolate` makes: the dependencies, and all of the env files but the lines that a person added. */
export function ownFiles(path) {
  const { '.env': _, '.env.local': local = '', ...files } = filesIn(path, ['.git', 'node_modules']);
  const added = local.match(/^MINE_.*$/gm);
  return added ? { ...files, '.env.local': added.join('\n') } : files;
}

function filesIn(top, skipped, inner = '') {
  const entries = fs.readdirSync(join(top, inner), { withFileTypes: true }).flatMap((entry) => {
    const name = join(inner, entry.name);
    const path = join(top, name);
    if (skipped.includes(name)) return [];
    if (entry.isDirectory()) return Object.entries(filesIn(top, skipped, name));
    if (entry.isSymbolicLink()) return [[name, `-> ${fs.readlinkSync(path)}`]];
    return [[name, (fs.statSync(path).mode & 0o100 ? '(executable) ' : '') + fs.readFileSync(path, 'latin1')]];
  });
  return Object.fromEntries(entries);
}

/** The commit of each branch, and of the stash. */
export async function branchesOf(world) {
  const refs = await world.git(
    world.main,
    'for-each-ref',
    '--format=%(refname) %(objectname)',
    'refs/heads',
    'refs/stash',
  );
  return Object.fromEntries(lines(refs).map((line) => line.replace('refs/heads/', '').split(' ')));
}

export const isInMain = async (world, commit) =>
  (await world.run(world.main, 'git', ['merge-base', '--is-ancestor', commit, 'main'])).exitCode === 0;

const only = (files, pattern) => Object.fromEntries(Object.entries(files).filter(([path]) => pattern.test(path)));

export const migrationsOf = ({ files }) => only(files, /^migrations\//);
export const ignoredFilesOf = ({ files }) => only(files, /\.db$|^private\/|^\.env\.local$/);
export const versionOf = ({ files }) => /greet-([\d.]+)\.tgz/.exec(files['package.json'])[1];
export const isDirty = ({ changes, merging }) => changes.length > 0 || merging !== null;
export const hasStaged = ({ changes }) => changes.some((line) => /^(1 [^.]|u )/.test(line));

/** The tables that migration files make. */
export function tablesIn(migrations) {
  const named = Object.values(migrations).flatMap((sql) => sql.match(/\w+(?= \()/g));
  return [...new Set(named)].sort();
}
