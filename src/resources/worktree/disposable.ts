import { draftSuffix } from '../../system/write.js';

const dependencies = /(^|\/)node_modules(\/|$)/;

/** `dist` and `build` are not here: people keep things of their own in folders of those names. */
const cacheFolders =
  /(^|\/)(\.(next|nuxt|svelte-kit|astro|angular|turbo|vite|swc|parcel-cache|pnpm-store|pytest_cache|mypy_cache|ruff_cache|nyc_output)|__pycache__|\.husky\/_|\.yarn\/(cache|unplugged))(\/|$)/;
const cacheFiles = /(^|\/)(next-env\.d\.ts|\.eslintcache|\.DS_Store|install-state\.gz|\.pnp\.[\w.]+)$|\.tsbuildinfo$/;

/** Whether an untracked path holds nothing of anyone's, even in a project that does not ignore it. */
export function isNeverWork(path: string): boolean {
  return dependencies.test(path) || path.endsWith(draftSuffix);
}

/** Whether an ignored path is something that an install or a build makes again. */
export function isDisposable(path: string): boolean {
  return isNeverWork(path) || cacheFolders.test(path) || cacheFiles.test(path);
}
