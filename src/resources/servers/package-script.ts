// A package manager stays in memory beside the script that it runs, for as long as a dev server lives.
import { basename, dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { attempt, tryJson } from '../../system/attempt.js';
import type { Variables } from '../../system/environment.js';
import { entryAt, findOnPath, isWithin, readText, realPath, resolveUserPath } from '../../system/files.js';
import type { Launch } from '../../system/program.js';

/** The arguments are plain words and bound references, which mean the same at the end of the script. */
const scriptCall =
  /^(?<manager>npm|pnpm) run (?<name>\w[\w:.-]*)(?<args>( ([\w=:.,/@+-]|"\$\{ISOLATE_VALUE_\d+\}")+)*)$/;

/** Settings that give scripts another shell, another Node, more options or more modules, in any spelling. */
const changesScripts =
  /script.?shell|shell.?emulator|node.?options|use.?node.?version|executionEnv|devEngines|prepend.?node|node.?linker\W+pnp\b|modules.?dir|^\s*workspaces?\s*=/im;

const manifestSchema = z.object({
  name: z.optional(z.string()),
  version: z.optional(z.string()),
  engines: z.prefault(z.record(z.string(), z.string()), {}),
  scripts: z.record(z.string(), z.string()),
  /** Each manager turns this into variables in its own way. */
  config: z.optional(z.never()),
});

/** Runs the script of `npm run dev` or `pnpm run dev` by itself, unless the manager would do more than start it. */
export function withoutPackageManager(launch: Launch, checkout: string): Launch {
  const { file, cwd, env } = launch;
  const { manager, name, args = '' } = scriptCall.exec(launch.args[1] ?? '')?.groups ?? {};
  const program = manager && findOnPath(manager, env.PATH);
  if (file !== '/bin/sh' || !name || !program || !isWithin(checkout, cwd)) return launch;
  // The shim of Volta or mise is a link to that tool, which a script's `run-p` would take for the manager.
  if (!basename(realPath(program)).startsWith(manager)) return launch;
  // Arguments before `--` are npm's own.
  if (manager === 'npm' && !/^( --( |$)|$)/.test(args)) return launch;
  // With a global virtual store, pnpm tells scripts where the packages are.
  if (manager === 'pnpm' && env.pnpm_config_enable_global_virtual_store !== 'false') return launch;

  const manifestFile = join(cwd, 'package.json');
  const manifest = tryJson(textOf(manifestFile), manifestSchema);
  const script = manifest && Object.hasOwn(manifest.scripts, name) && manifest.scripts[name];
  if (!script || script.includes('npm_') || `pre${name}` in manifest.scripts || `post${name}` in manifest.scripts) {
    return launch;
  }
  const folders = foldersUpTo(checkout, cwd);
  if (!hasAllPrograms(folders, env) || changesScripts.test(settingsFor(folders, env))) return launch;

  const engines = Object.entries(manifest.engines).map(([key, range]) => [`npm_package_engines_${key}`, range]);
  const variables: Variables = {
    ...(manifest.name && { npm_package_name: manifest.name }),
    ...(manifest.version && { npm_package_version: manifest.version }),
    ...Object.fromEntries(engines),
    npm_package_json: manifestFile,
    npm_lifecycle_event: name,
    npm_lifecycle_script: script,
    npm_execpath: realPath(program),
    INIT_CWD: cwd,
  };
  const command = script + (manager === 'npm' ? args.slice(' --'.length) : args);
  return { ...launch, args: ['-c', command], env: { ...env, ...variables } };
}

const textOf = (path: string): string => attempt(() => readText(path)) ?? '';

const foldersUpTo = (top: string, folder: string): string[] =>
  isWithin(folder, top) ? [folder] : [folder, ...foldersUpTo(top, dirname(folder))];

/** A manager also finds the programs of the folders between a package and the top. */
function hasAllPrograms(folders: string[], { PATH = '' }: Variables): boolean {
  const programs = folders.map((folder) => join(folder, 'node_modules/.bin'));
  return programs.every((folder) => PATH.split(':').includes(folder) || !entryAt(folder));
}

/** The text of all that configures the manager: the project's files, the user's, and variables. */
function settingsFor(folders: string[], env: Variables): string {
  const names = ['.npmrc', 'pnpm-workspace.yaml', 'package.json', '.pnpmfile.cjs', '.pnpmfile.mjs'];
  const ofPnpm = [`${env.XDG_CONFIG_HOME || '~/.config'}/pnpm`, '~/Library/Preferences/pnpm'];
  const ofUser = [
    env.NPM_CONFIG_USERCONFIG || env.npm_config_userconfig || '~/.npmrc',
    join(process.execPath, '../../etc/npmrc'),
    ...ofPnpm.flatMap((folder) => [`${folder}/rc`, `${folder}/config.yaml`]),
  ];
  const files = [
    ...folders.flatMap((folder) => names.map((name) => join(folder, name))),
    ...ofUser.map((path) => resolveUserPath('/', path)),
  ];
  const variables = Object.entries(env).filter(([key]) => /^p?npm_config_/i.test(key));
  return [...files.map(textOf), ...variables.map((pair) => pair.join('='))].join('\n');
}
