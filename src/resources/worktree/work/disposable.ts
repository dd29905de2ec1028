import { join } from 'node:path';
import { entryAt } from '../../../system/files.js';
import { draftSuffix } from '../../../system/write.js';

const dependencies = /(^|\/)node_modules(\/|$)/;

/** `dist` and `build` are not here: people keep things of their own in folders of those names. */
const cacheFolders =
  /(^|\/)(\.(next|nuxt|svelte-kit|astro|angular|turbo|vite|swc|parcel-cache|pnpm-store|pytest_cache|mypy_cache|ruff_cache|nyc_output)|__pycache__|\.husky\/_|\.yarn\/(cache|unplugged))(\/|$)/;
const cacheFiles = /(^|\/)(next-env\.d\.ts|\.eslintcache|\.DS_Store|install-state\.gz|\.pnp\.[\w.]+)$|\.tsbuildinfo$/;

/** The `node_modules` that an untracked path is in, if that stands where an install would put one. */
export function installFolderOf(checkout: string, path: string): string | undefined {
  const owner = /^(|.*?\/)node_modules(\/|$)/.exec(path)?.[1];
  if (owner === undefined || (owner !== '' && !entryAt(join(checkout, owner, 'package.json')))) return undefined;
  return `${owner}node_modules`;
}

/** Whether an ignored path is something that an install or a build makes again. */
export function isDisposable(path: string): boolean {
  return path.endsWith(draftSuffix) || [dependencies, cacheFolders, cacheFiles].some((kind) => kind.test(path));
}
