// The programs of a checkout's packages, which steps and servers call by name.
import { readFileSync, rmSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { entryAt } from '../../../../system/files.js';
import { hash } from '../../../../system/hash.js';
import { quoteForShell } from '../../../../system/shell.js';
import { writeWhole } from '../../../../system/write.js';
import { inLinkedGitDir } from '../../../../task/location.js';

export function nodeProgramFolders(checkout: string, folder: string): string[] {
  const shims = shimsOf(checkout);
  const others = shims ? [join(shims, hash(relative(checkout, folder), 12))] : [];
  return [join(folder, 'node_modules/.bin'), ...others.filter((path) => entryAt(path))];
}

const shimsOf = (checkout: string): string | undefined => inLinkedGitDir(checkout, 'isolate-bin');

/** Yarn's Plug'n'Play makes no `node_modules/.bin`, so each workspace gets shims that ask Yarn to run the program. */
export function writeYarnShims(checkout: string, installInputs: string[]): void {
  const shims = shimsOf(checkout);
  if (!shims) return;
  const wanted = new Map<string, string>();
  for (const lockfile of installInputs.filter((path) => basename(path) === 'yarn.lock')) {
    const project = join(checkout, dirname(lockfile));
    if (!entryAt(join(project, '.pnp.cjs')) || !entryAt(join(checkout, lockfile))) continue;
    for (const [workspace, programs] of workspacePrograms(readFileSync(join(checkout, lockfile), 'utf8'))) {
      const folder = join(shims, hash(relative(checkout, join(project, workspace)), 12));
      const run = `yarn run --binaries-only${workspace === '.' ? ' --top-level' : ''}`;
      for (const name of programs)
        wanted.set(join(folder, name), `#!/bin/sh\nexec ${run} ${quoteForShell(name)} "$@"\n`);
    }
  }
  rmSync(shims, { recursive: true, force: true });
  for (const [path, script] of wanted) writeWhole(path, script, { file: 0o755 });
}

/** Each workspace's folder, with the programs of its direct dependencies. A YAML parser would take seconds. */
function workspacePrograms(lockfile: string): [string, string[]][] {
  const entries = lockfile.replaceAll('\r', '').split('\n\n');
  const keysUnder = (field: string, entry: string): string[] => {
    const block = new RegExp(`^  ${field}:\\n((?:    .*\\n?)+)`, 'm').exec(entry)?.[1] ?? '';
    return [...block.matchAll(/^ {4}"?([^":]+)/gm)].map(([, key = '']) => key);
  };
  const programs = new Map<string, string[]>();
  for (const entry of entries) {
    const name = /^"?(@?[^@\n]+)@/.exec(entry)?.[1] ?? '';
    programs.set(name, [...(programs.get(name) ?? []), ...keysUnder('bin', entry)]);
  }
  // A shim for Yarn or Node would call itself.
  const isUsable = (name: string): boolean => /^\w[\w.+-]*$/.test(name) && !/^(yarn|node)$/.test(name);
  return entries.flatMap((entry): [string, string[]][] => {
    const folder = /^ {2}resolution: ".+@workspace:(.+)"$/m.exec(entry)?.[1];
    const names = folder ? keysUnder('dependencies', entry).flatMap((name) => programs.get(name) ?? []) : [];
    return folder ? [[folder, names.filter(isUsable)]] : [];
  });
}
