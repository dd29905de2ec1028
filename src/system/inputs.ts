import { type Dirent, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { attempt } from './attempt.js';
import { entryAt, ifPresent } from './files.js';
import { hash } from './hash.js';

/** The files that some patterns match, as they were at one moment. */
export interface Fingerprint {
  /** Each path with the hash of its contents, in order of path. */
  files: [path: string, hash: string][];
  contents: string;
}

export async function fingerprint(folder: string, patterns: string[]): Promise<Fingerprint> {
  const files: Fingerprint['files'] = [];
  for (const path of (await matching(folder, patterns)).sort()) {
    const bytes = ifPresent(() => readFileSync(join(folder, path)));
    if (bytes === undefined) continue;
    files.push([path, hash(bytes, 16)]);
  }
  return { files, contents: hash(files) };
}

/** The files of a pattern that is only a path, or all under one. It has undefined where the slower search must decide. */
function listPlainly(folder: string, pattern: string): (string | undefined)[] {
  const top = /^(\w[\w.-]*(?:\/\w[\w.-]*)*)(?:\/\*\*)?$/.exec(pattern)?.[1];
  const list = (path: string, entry?: Pick<Dirent, 'isFile' | 'isDirectory'>): (string | undefined)[] => {
    if (['.git', '.DS_Store', 'node_modules'].includes(basename(path))) return [];
    if (!entry?.isDirectory()) return [entry?.isFile() && pattern !== `${path}/**` ? path : undefined];
    const entries = readdirSync(join(folder, path), { withFileTypes: true });
    return entries.flatMap((inner) => list(`${path}/${inner.name}`, inner));
  };
  if (!top || top.includes('node_modules')) return [undefined];
  return attempt(() => (entryAt(join(folder, top)) ? list(top, entryAt(join(folder, top))) : [])) ?? [undefined];
}

export async function matching(folder: string, patterns: string[]): Promise<string[]> {
  // Plain file names, such as a lockfile's, are checked before each `exec`, and need no search.
  const isPlain = (pattern: string): boolean =>
    /^\w[\w.-]*$|^\.\w+$/.test(pattern) && entryAt(join(folder, pattern))?.isDirectory() !== true;
  if (patterns.every(isPlain)) return [...new Set(patterns)];
  // The inputs of a migration leave out names that hold one of a few words, which hardly any does.
  const wordsOf = (pattern: string) => /^!\*\*\/\*\{(\w+(?:,\w+)+)\}_\*$/.exec(pattern)?.[1]?.split(',');
  const words = patterns.flatMap((pattern) => wordsOf(pattern) ?? []);
  const listed = patterns.flatMap((pattern) => (wordsOf(pattern) ? [] : listPlainly(folder, pattern)));
  const isSure = (path?: string): path is string => path !== undefined && !words.some((word) => path.includes(word));
  if (listed.every(isSure)) return [...new Set(listed)];
  const { globSync } = await import('tinyglobby');
  const wantsPackages = patterns.some((pattern) => pattern.includes('node_modules'));
  const ignore = ['**/.git', '**/.DS_Store', ...(wantsPackages ? [] : ['**/node_modules'])];
  return globSync(patterns, { cwd: folder, dot: true, ignore });
}
