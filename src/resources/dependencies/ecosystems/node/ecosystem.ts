import { basename, dirname, join } from 'node:path';
import { entryAt, isWithin } from '../../../../system/files.js';
import type { Ecosystem } from '../../ecosystem.js';
import * as managers from './managers.js';
import { nodeProgramFolders } from './programs.js';
import { buildCacheVariables, importVariables, pnpmSetting, withoutBuildCaches } from './settings.js';

const toolFolders = [
  ...['next', 'nuxt', 'output/(server|public)', 'nitro', 'svelte-kit', 'astro', 'angular', 'react-router'],
  ...['turbo', 'nx', 'vite', 'swc', 'parcel-cache', 'sass-cache', 'wrangler/tmp', 'nyc_output', 'husky/_'],
  ...['pnpm-store', 'yarn/cache', 'docusaurus'],
];
/** `dist` and `build` are not here: people keep things of their own in folders of those names. */
const cacheFolders = `(^|/)(\\.(${toolFolders.join('|')})|node_modules/\\.(cache|tmp|vite[\\w-]*|prisma))(/|$)`;
const cacheFiles = /(^|\/)(next-env\.d\.ts|\.eslintcache|install-state\.gz|\.pnp\.[\w.]+)$|\btsbuildinfo(\.json)?$/;
const workspaceStates = ['.pnpm-workspace-state.json', '.pnpm-workspace-state-v1.json'];

export const node: Ecosystem = {
  installers: /\b(npm|pnpm|yarn|bun)\b/,
  inputs: [
    ...managers.lockfileNames,
    ...['package.json', 'pnpm-workspace.yaml', '.pnpmfile.cjs', '.pnpmfile.mjs', 'patches', '.yarn/patches'],
    ...['.npmrc', '.yarnrc', '.yarnrc.yml', 'bunfig.toml'],
  ],
  outputs: [
    ...['', '/.bin', '/.pnpm', '/.bun', '/.package-lock.json'].map((part) => `node_modules${part}`),
    ...['.pnp.cjs', '.pnp.loader.mjs', '.pnp.data.json', '.yarn/unplugged'],
  ],
  lockfiles: managers.lockfileNames,
  settings: /^(p?npm_config|yarn|bun)_/i,
  paths: {
    packages: /(^|\/)(node_modules|\.yarn\/unplugged)(\/|$)/,
    caches: new RegExp(`${cacheFolders}|${cacheFiles.source}`),
    remade: /(^|\/)(node_modules|\.pnpm|\.package-lock\.json)$/,
    // The install script of a dependency is likely to read a `*.config.*` at the top.
    farReaching:
      /(^|\/)(package\.json|pnpm-workspace\.yaml|\.(npmrc|yarnrc|pnpmfile|nvmrc|node-version)[^/]*|bunfig\.toml|[^/]+\.(patch|prisma|tgz))$|^[^/]+\.config\.\w+$/,
    buildCaches: /(^|\/)(\.turbo|\.nx|node_modules\/\.cache)(?=\/)/,
    linked: /(^|\/)node_modules(\/|$)/,
    commands: /\/\.bin\//,
    // The global virtual store of pnpm or bun.
    stores: /\/links\/.+\/node_modules\/|\/links\/[^/]+$/,
  },
  packageFolder: {
    name: 'node_modules',
    manifest: 'package.json',
    marks: ['.bin', '.bun', ...managers.installRecords],
    records: [...managers.installRecords, '.pnpm/lock.yaml', ...workspaceStates],
  },

  command(checkout, folder, given) {
    const project = given ? undefined : managers.detectProject(folder);
    const run = given ?? (project && (managers.installCommand(project) ?? null));
    return run && /^pnpm (i|install)( [\w=. -]*)?$/.test(run) ? [run, ...pnpmOptions(checkout, folder)].join(' ') : run;
  },
  significantPart: (path, bytes) => basename(path) === 'package.json' && managers.withoutOtherScripts(bytes.toString()),
  scripts: (read) => managers.scriptsIn(read('package.json')),
  programFolders: nodeProgramFolders,
  variables: (task) => ({ ...importVariables(task), ...buildCacheVariables(task) }),
  withoutBuildCaches,
  store: { variables: (path) => pnpmSetting('store_dir', path), find: managers.pnpmStore },
  check: managers.checkPackageManager,
  hooks: async () => (await import('./hooks.js')).hooks,
  proof: async (...args) => (await import('./packages.js')).packageProof(...args),
  ahead: {
    settings: /^(p?npm_config_(?!user_agent)|yarn_|bun_)/i,
    toolFiles: managers.toolFiles,
    commands:
      /^(pnpm (i|install)|npm (ci|i|install)|bun (ci|i|install)|yarn( install)?)( --(?!global|prefix|dir|cwd)[\w.=-]+| (--filter|-F|--workspace|-w)[ =][\w@./*-]+)*$/,
    inspect: async (...args) => (await import('./ahead.js')).inspectInstall(...args),
  },
};

/** pnpm 10 takes these two from its arguments, and not from its environment. */
function pnpmOptions(checkout: string, folder: string): string[] {
  // It asks before it replaces a node_modules, and with no terminal it gives up.
  const unattended = '--config.confirmModulesPurge=false';
  // From a task inside the main checkout, it would find the main checkout's workspace and install there.
  const workspace = workspaceAround(folder);
  return workspace === undefined || isWithin(checkout, workspace) ? [unattended] : [unattended, '--ignore-workspace'];
}

function workspaceAround(folder: string): string | undefined {
  if (entryAt(join(folder, 'pnpm-workspace.yaml'))) return folder;
  return folder === dirname(folder) ? undefined : workspaceAround(dirname(folder));
}
