import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { textsIn } from '../../profile/references.js';
import type { Profile } from '../../profile/schema.js';
import { ecosystems } from '../../resources/dependencies/ecosystems/index.js';
import { entryAt, isWithin } from '../../system/files.js';

const scriptFile = /\.([cm]?[jt]s|sh|bash|py|rb|mk)$|^(bin|scripts?)\/[^.]+$/;

/** The texts under these keys, in the profile's installs and `setup` steps. */
export const stepTexts = ({ dependencies, setup }: Profile, ...keys: string[]): string[] =>
  [...textsIn({ dependencies, setup })].flatMap(([at, text]) => (keys.some((key) => at.includes(key)) ? text : []));

/** Every name that these commands spell out, themselves or in the package scripts and script files that they run. */
export function wordsOf(checkout: string, commands: string[]): Set<string> {
  const declared = ecosystems.map(({ scripts }) => scripts?.((path) => textOf(checkout, path)));
  const scripts: Record<string, string> = Object.assign({}, ...declared);
  const paths = new Set(commands.flatMap(pathsIn));
  // A set's loop reaches what is added to it. A script file only adds names: what it mentions, it may merely read.
  for (const word of paths) {
    for (const name of [word, `pre${word}`, `post${word}`].filter((script) => Object.hasOwn(scripts, script)))
      for (const path of pathsIn(scripts[name] ?? '')) paths.add(path);
  }
  const files = [...paths].map((path) => (path === 'make' ? 'Makefile' : path.replace(/^\.\//, '')));
  const inFiles = files
    .filter((path) => path === 'Makefile' || scriptFile.test(path))
    .map((path) => textOf(checkout, path));
  return new Set([...paths, ...inFiles.flatMap(pathsIn)].flatMap((path) => path.split('/')));
}

const pathsIn = (text: string): string[] => text.match(/[\p{L}\p{N}_.@:/-]+/gu) ?? [];

function textOf(checkout: string, path: string): string {
  const file = join(checkout, path);
  const entry = isWithin(checkout, file) && path.length < 255 ? entryAt(file) : undefined;
  return entry?.isFile() && entry.size < 100_000 ? readFileSync(file, 'utf8') : '';
}
