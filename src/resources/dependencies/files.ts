// Which files an install reads and makes, where the profile does not say.
import { readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { presentAmong, whyStale } from '../../steps/outputs.js';
import { entryAt, ifPresent, isWithin, namesIn } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import type { StepResult, TaskRecord } from '../../task/record.js';
import type { Install, InstallFiles, ListTracked } from './ecosystem.js';
import { ecosystems, packageFolderOf, pathPattern } from './ecosystems/index.js';

const remade = pathPattern('remade');

const mayBeProject = (folder: string): boolean =>
  !/(^|\/)(_*fixtures_*|testdata)(\/|$)/.test(folder) && !packageFolderOf(folder);

/** `others` are the task's other installs, whose folders are left out. */
export async function installFiles(
  checkout: string,
  { run, cwd, inputs: declared }: Install,
  others: Install[],
  listTracked: ListTracked,
): Promise<InstallFiles> {
  const named = ecosystems.filter(({ installers }) => installers.test(run));
  // A command such as `make deps` may run any of them.
  const used = named.length > 0 ? named : ecosystems;
  const names = named.length > 0 || !declared ? used.flatMap(({ inputs }) => inputs) : [];

  const words = (run.match(/[\w@+./-]+/g) ?? []).filter((word) => !/^[-/]/.test(word)).map((word) => join(cwd, word));
  const kindOf = (path: string) => (isWithin('.', path) ? entryAt(join(checkout, path)) : undefined);
  const namedFolders = words.filter((path) => kindOf(path)?.isDirectory() && mayBeProject(path));
  const namedFiles = words.filter((path) => kindOf(path)?.isFile());
  const pathspecs = [
    ...names.map((name) => `:(glob)**/${name}${name.endsWith('patches') ? '/*.patch' : ''}`),
    ...namedFiles.map((path) => `:(literal)${path}`),
  ];
  const elsewhere = others.map((other) => other.cwd).filter((folder) => !isWithin(folder, cwd));
  const isOwn = (path: string): boolean =>
    isWithin(cwd, path) && mayBeProject(dirname(path)) && !elsewhere.some((folder) => isWithin(folder, path));
  const listed = pathspecs.length > 0 ? await listTracked(pathspecs) : [];
  const tracked = listed.filter((path) => namedFiles.includes(path) || isOwn(path));

  // A member of a workspace has its lockfile at the top.
  const hasLockfile = names.some((name) => /lock/.test(name) && entryAt(join(checkout, cwd, name)));
  const roots = [cwd, ...namedFolders, ...(hasLockfile ? [] : ['.'])];
  const under = (folders: string[], paths: string[]): string[] =>
    folders.flatMap((folder) => paths.map((path) => join(folder, path)));
  const outputs = used.flatMap((ecosystem) => {
    const projects = tracked.filter((path) => ecosystem.inputs.includes(basename(path))).map(dirname);
    return under([...roots, ...projects], ecosystem.outputs);
  });
  return { inputs: [...new Set([...under(roots, names), ...tracked])].sort(), outputs: [...new Set(outputs)] };
}

/** The hash of an install's inputs. It searches for nothing, since each `exec` asks for it. */
export function digestOf(checkout: string, inputs: string[]): string {
  const hashesAt = (path: string): string[][] => {
    const file = join(checkout, path);
    const entry = ifPresent(() => statSync(file, { throwIfNoEntry: false }));
    if (entry?.isDirectory()) {
      const patches = namesIn(file).filter((name) => /\.(patch|diff)$/.test(name));
      return patches.sort().flatMap((name) => hashesAt(join(path, name)));
    }
    if (!entry?.isFile()) return [];
    const bytes = readFileSync(file);
    const part = ecosystems.map(({ significantPart }) => significantPart?.(path, bytes)).find(Boolean) ?? bytes;
    return [[path, hash(part)]];
  };
  // A patch may be listed by itself as well as by its folder.
  return hash([...new Set(inputs.flatMap(hashesAt).map(String))].sort());
}

/** Changes when an install's folders are made anew, as by an `npm ci` of the user's, and not when they are added to. */
export function birthOf(checkout: string, outputs: string[] = []): string {
  const roots = outputs.filter((path) => remade.test(path));
  return hash(roots.map((path) => entryAt(join(checkout, path))?.birthtimeMs));
}

/** A step may prune or redo what earlier ones made. That is how the profile builds a task, and calls for no rerun. */
export async function acceptOutputs(task: TaskRecord, earlier: StepResult[]): Promise<void> {
  for (const done of earlier) {
    done.outputs = await presentAmong(task.worktree.path, done.outputs);
    done.birth &&= birthOf(task.worktree.path, done.outputs);
  }
}

export async function whyInstallIsStale(checkout: string, done: StepResult): Promise<string | undefined> {
  const { files, key, birth, outputs } = done;
  if (files && hash(digestOf(checkout, files)) !== key.files) return 'its lockfile, manifests or patches changed';
  const isReplaced = birth && birth !== birthOf(checkout, outputs);
  const why = await whyStale(checkout, done);
  return why ?? (isReplaced ? 'its packages were replaced since the last `up`' : undefined);
}
