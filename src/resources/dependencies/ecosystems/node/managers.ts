import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import * as z from 'zod/mini';
import { IsolateError, messageOf } from '../../../../errors.js';
import { declaredInstalls, type Profile } from '../../../../profile/schema.js';
import { tryJson } from '../../../../system/attempt.js';
import { entryAt, findOnPath, readText } from '../../../../system/files.js';
import { runProgram } from '../../../../system/program.js';
import type { Finding } from '../../../../task/finding.js';

type PackageManager = 'pnpm' | 'yarn' | 'bun' | 'npm';

export const lockfiles: Record<PackageManager, string[]> = {
  pnpm: ['pnpm-lock.yaml'],
  yarn: ['yarn.lock'],
  bun: ['bun.lock', 'bun.lockb'],
  npm: ['npm-shrinkwrap.json', 'package-lock.json'],
};

const managers = Object.keys(lockfiles) as PackageManager[];
const packages = z.optional(z.record(z.string(), z.unknown()));
const manifestSchema = z.object({
  packageManager: z.optional(z.string()),
  dependencies: packages,
  devDependencies: packages,
  optionalDependencies: packages,
  workspaces: z.optional(z.unknown()),
});

interface Project {
  manager: PackageManager;
  lockfile: string | undefined;
  /** Whether an install would have anything to do. */
  hasPackages: boolean;
  /** Yarn 2 and later spell their options differently. */
  modernYarn: boolean;
}

/** How a checkout gets its packages. Undefined when it has no package.json. */
export function detectProject(checkout: string): Project | undefined {
  const manifest = readManifest(join(checkout, 'package.json'));
  if (!manifest) return undefined;
  const has = (name: string): boolean => entryAt(join(checkout, name)) !== undefined;
  const { packageManager = '', workspaces, dependencies, devDependencies, optionalDependencies } = manifest;
  const manager =
    managers.find((name) => packageManager.startsWith(`${name}@`)) ??
    managers.find((name) => lockfiles[name].some(has)) ??
    (has('pnpm-workspace.yaml') ? 'pnpm' : 'npm');
  const named = Object.keys({ ...dependencies, ...devDependencies, ...optionalDependencies });
  return {
    manager,
    lockfile: lockfiles[manager].find(has),
    hasPackages: named.length > 0 || workspaces !== undefined || has('pnpm-workspace.yaml'),
    modernYarn: has('.yarnrc.yml') || /^yarn@(?!1\.)/.test(packageManager),
  };
}

/** An install that changes no tracked file, and writes no lockfile where there is none. */
export function installCommand({ manager, lockfile, hasPackages, modernYarn }: Project): string | undefined {
  if (!lockfile && !hasPackages) return undefined;
  if (manager === 'npm') return lockfile ? 'npm ci' : 'npm install --no-package-lock';
  if (manager === 'yarn' && modernYarn) return lockfile ? 'yarn install --immutable' : 'yarn install';
  if (lockfile) return `${manager} install --frozen-lockfile`;
  return manager === 'bun' ? 'bun install --no-save' : `${manager} install --no-lockfile`;
}

function readManifest(path: string): z.output<typeof manifestSchema> | undefined {
  const text = readText(path);
  try {
    return text === undefined ? undefined : manifestSchema.parse(JSON.parse(text));
  } catch (error) {
    throw new IsolateError('invalid_file', `${path} cannot be read: ${messageOf(error)}`, 'Fix that file.');
  }
}

export const lockfileNames = Object.values(lockfiles).flat();

/** What each manager but Bun leaves in `node_modules`. */
export const installRecords = ['.modules.yaml', '.package-lock.json', '.yarn-integrity', '.yarn-state.yml'];

export function checkPackageManager({ dependencies, container }: Profile, checkout: string): Finding[] {
  const used = declaredInstalls({ dependencies }).flatMap(({ install, cwd = '.' }) => {
    const project = install || container ? undefined : detectProject(join(checkout, cwd));
    return project && installCommand(project) ? project.manager : [];
  });
  const missing = [...new Set(used)].filter((manager) => !findOnPath(manager));
  return missing.map((manager) => ({
    check: 'machine',
    message: `The project installs with ${manager}, which is not on PATH.`,
    fix: `Run: npm install --global ${manager}`,
  }));
}

/** Node, the package managers, and the user's settings for them. */
export const toolFiles = (searchPath: string | undefined, config: string): (string | undefined)[] => [
  ...['node', 'pnpm', 'npm', 'yarn', 'bun'].map((name) => findOnPath(name, searchPath)),
  ...['~/.npmrc', '~/.yarnrc', '~/.yarnrc.yml', '~/.bunfig.toml', `${config}/.bunfig.toml`],
  ...[`${config}/pnpm`, '~/Library/Preferences/pnpm'].flatMap((folder) => [`${folder}/rc`, `${folder}/config.yaml`]),
];

export const installScript = /pnpm:devPreinstall|(?:pre|post)?(?:install|prepare)|prepublish|dependencies/;

const scriptsSchema = z.looseObject({ scripts: z.optional(z.record(z.string(), z.string())) });

export const scriptsIn = (text: string): Record<string, string> | undefined => tryJson(text, scriptsSchema)?.scripts;

/** Scripts change often, and matter only when an install runs them, or one that it runs names them. */
export function withoutOtherScripts(text: string): unknown {
  const manifest = tryJson(text, scriptsSchema);
  // The install will say what is wrong with it.
  if (!manifest) return text;
  const { scripts = {}, ...rest } = manifest;
  return [rest, reachedByInstall(scripts)];
}

/** The names and commands of a project's install scripts, and of the scripts that those name. */
export function reachedByInstall(scripts: Record<string, string>): [string, string][] {
  const all = Object.keys(scripts);
  const reached = new Set(all.filter((name) => installScript.exec(name)?.[0] === name));
  for (const name of reached) {
    for (const other of all) if (scripts[name]?.includes(other)) reached.add(other);
  }
  return [...reached].map((name) => [name, scripts[name] ?? '']);
}

/** The store that pnpm uses for this checkout on the machine, or would use if it were installed. */
export async function pnpmStore(checkout: string): Promise<string | undefined> {
  if (detectProject(checkout)?.manager !== 'pnpm') return undefined;
  const { stdout } = await runProgram('pnpm', ['store', 'path'], { cwd: checkout });
  const versioned = stdout.trim().split('\n').at(-1) ?? '';
  if (isAbsolute(versioned)) return dirname(versioned);
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library' : '.local/share');
  return join(process.env.PNPM_HOME || join(process.env.XDG_DATA_HOME || usual, 'pnpm'), 'store');
}
