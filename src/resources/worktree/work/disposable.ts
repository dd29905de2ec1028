import { join } from 'node:path';
import { entryAt, pathsIn } from '../../../system/files.js';
import { draftSuffix } from '../../../system/write.js';

const dependencies = /(^|\/)node_modules(\/|$)/;

/** `dist` and `build` are not here: people keep things of their own in folders of those names. */
const cacheFolders =
  /(^|\/)(\.(next|nuxt|svelte-kit|astro|angular|turbo|vite|swc|parcel-cache|pnpm-store|pytest_cache|mypy_cache|ruff_cache|nyc_output)|__pycache__|\.husky\/_|\.yarn\/(cache|unplugged))(\/|$)/;
const cacheFiles = /(^|\/)(next-env\.d\.ts|\.eslintcache|\.DS_Store|install-state\.gz|\.pnp\.[\w.]+)$|\.tsbuildinfo$/;

const installMarks = ['.bin', '.bun', '.modules.yaml', '.package-lock.json', '.yarn-integrity', '.yarn-state.yml'];

function holdsOnlyLinks(path: string): boolean {
  const entry = entryAt(path);
  return entry?.isDirectory() ? pathsIn(path).every(holdsOnlyLinks) : entry?.isSymbolicLink() === true;
}

/** Tests keep hand-written packages in folders of this name, beside a `package.json` too. */
const isInstalled = (folder: string): boolean =>
  installMarks.some((mark) => entryAt(join(folder, mark))) || holdsOnlyLinks(folder);

/** Gives the `node_modules` that an untracked path is in, if an install made that. Each is looked at once. */
export function installFinder(checkout: string): (path: string) => string | undefined {
  const verdicts = new Map([['', true]]);
  return (path) => {
    const owner = /^(|.*?\/)node_modules(\/|$)/.exec(path)?.[1];
    if (owner === undefined) return undefined;
    const folder = `${owner}node_modules`;
    if (!verdicts.has(owner)) {
      verdicts.set(owner, !!entryAt(join(checkout, owner, 'package.json')) && isInstalled(join(checkout, folder)));
    }
    return verdicts.get(owner) ? folder : undefined;
  };
}

/** Whether an ignored path is something that an install or a build makes again. */
export function isDisposable(path: string): boolean {
  return path.endsWith(draftSuffix) || [dependencies, cacheFolders, cacheFiles].some((kind) => kind.test(path));
}
