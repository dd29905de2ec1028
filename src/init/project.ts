import { join, posix } from 'node:path';
import { globSync } from 'tinyglobby';
import { parse as parseYaml } from 'yaml';
import * as z from 'zod/mini';
import { $ZodError } from 'zod/v4/core';
import { IsolateError, messageOf } from '../errors.js';
import { detectProject, installCommand } from '../resources/dependencies/ecosystems/node/managers.js';
import { envText } from '../resources/env/files.js';
import { readText } from '../system/files.js';
import { fields, git } from '../system/git.js';

const texts = z.catch(z.record(z.string(), z.catch(z.string(), '')), {});
const patterns = z.catch(z.array(z.string()), []);
const optionalText = z.catch(z.optional(z.string()), undefined);

const workspaceObject = z.catch(z.object({ packages: patterns }), { packages: [] });

const manifestSchema = z.object({
  name: optionalText,
  main: optionalText,
  exports: z.optional(z.unknown()),
  scripts: texts,
  dependencies: texts,
  devDependencies: texts,
  workspaces: z.union([z.array(z.string()), workspaceObject]),
  prisma: z.catch(z.object({ schema: optionalText, seed: optionalText }), { schema: undefined, seed: undefined }),
});

export interface Package extends z.infer<typeof manifestSchema> {
  /** From the top of the checkout, which is `.`. */
  folder: string;
  /** The name of the package manager that installs it. */
  manager: string;
  /** Whether it lies below the top, and is installed by itself. */
  hasOwnLockfile?: boolean;
}

/** A checkout as `init` sees it. Paths are relative to its top. */
export interface Project {
  root: string;
  /** What a task's checkout will hold: all that git does not ignore. */
  files: string[];
  filesByPackage: Map<string, string[]>;
  packages: Package[];
  /** What `codeOf` has read, once it has been asked. */
  code?: { path: string; text: string }[];
}

/** Folders whose contents are not the application. */
export const sideline = /(^|\/)(node_modules|examples?|fixtures?|__\w+__|templates?|tests?|e2e|vendor|\.[^/]+)\//;

export async function readProject(root: string): Promise<Project> {
  const listed = fields(await git(root, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']));
  const files = [...new Set(listed)].filter((file) => !/(^|\/)node_modules\//.test(file));
  const project: Project = { root, files, filesByPackage: sortIntoPackages(files), packages: [] };
  const manager = detectProject(root)?.manager ?? 'npm';
  const top = readPackage(project, '.', manager);

  const pnpmWorkspace = readData(project, 'pnpm-workspace.yaml', (text) => workspaceObject.parse(parseYaml(text)));
  const workspaces = [pnpmWorkspace ?? [], top?.workspaces ?? []].flatMap((list) =>
    'packages' in list ? list.packages : list,
  );
  const manifests = globSync(
    (workspaces.length > 0 ? workspaces : ['*', '*/*']).map((pattern) => `${pattern.replace(/\/$/, '')}/package.json`),
    { cwd: root, ignore: ['**/node_modules/**'] },
  );

  if (top) project.packages.push(top);
  const isListed = new Set(files);
  for (const manifest of manifests.sort()) {
    if (manifest === 'package.json' || !isListed.has(manifest)) continue;
    const folder = posix.dirname(manifest);
    // Outside a workspace, a package is a part of the project only if it can be installed by itself.
    const own = workspaces.length > 0 || sideline.test(manifest) ? undefined : detectProject(join(root, folder));
    const found = (workspaces.length > 0 || own?.lockfile) && readPackage(project, folder, own?.manager ?? manager);
    if (found) project.packages.push({ ...found, hasOwnLockfile: Boolean(own && installCommand(own)) });
  }
  return project;
}

/** The package at the top, or an empty one where that has no package.json. */
export function topPackage({ packages }: Project): Package {
  return packages.find(({ folder }) => folder === '.') ?? { ...manifestSchema.parse({}), folder: '.', manager: 'npm' };
}

export function uses(pkg: Package, ...names: string[]): boolean {
  return names.some((name) => name in pkg.dependencies || name in pkg.devDependencies);
}

/** The files that belong to this package and to none inside it, relative to its folder. */
export function filesOf(project: Project, pkg: Package): string[] {
  return project.filesByPackage.get(pkg.folder) ?? [];
}

/** Gives each file to the nearest folder above it that has a package.json, or else to the top. */
function sortIntoPackages(files: string[]): Map<string, string[]> {
  const folders = files.filter((file) => file.endsWith('/package.json')).map(posix.dirname);
  const sorted = new Map(['.', ...folders].map((folder): [string, string[]] => [folder, []]));
  for (const file of files) {
    let folder = posix.dirname(file);
    while (!sorted.has(folder)) folder = posix.dirname(folder);
    sorted.get(folder)?.push(folder === '.' ? file : file.slice(folder.length + 1));
  }
  return sorted;
}

/** Text to search for clues. What is missing, or no readable text, holds none. */
export function sourceOf(project: Pick<Project, 'root'>, ...path: string[]): string {
  const file = join(project.root, ...path);
  try {
    return envText(file) ?? '';
  } catch (error) {
    if (error instanceof IsolateError) return '';
    throw error;
  }
}

export function readData<T>(project: Project, file: string, parse: (text: string) => T): T | undefined {
  const path = join(project.root, file);
  const text = readText(path);
  try {
    return text === undefined ? undefined : parse(text);
  } catch (cause) {
    const [reason] = messageOf(cause instanceof $ZodError ? 'it holds no object' : cause).split('\n');
    const hint = 'Fix it, then run `isolate init`.';
    throw new IsolateError('invalid_file', `${path} cannot be read: ${reason}`, hint, { cause });
  }
}

function readPackage(project: Project, folder: string, manager: string): Package | undefined {
  const file = posix.join(folder, 'package.json');
  const manifest = readData(project, file, (text) => manifestSchema.parse(JSON.parse(text)));
  return manifest && { ...manifest, folder, manager };
}
