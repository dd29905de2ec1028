import { expand, type Values } from '../../../profile/references.js';
import { declaredInstalls } from '../../../profile/schema.js';
import type { Variables } from '../../../system/environment.js';
import { resolveUserPath } from '../../../system/files.js';
import type { Checkout } from '../../../task/record.js';
import type { Ecosystem, PackageFolder, PathPatterns } from '../ecosystem.js';
import { node } from './node/ecosystem.js';
import { python } from './python/ecosystem.js';

export const ecosystems: Ecosystem[] = [
  node,
  python,
  {
    installers: /\bbundler?\b/,
    inputs: ['Gemfile', 'Gemfile.lock', '.ruby-version'],
    outputs: ['vendor/bundle'],
    settings: /^bundle_/i,
    paths: { linked: /(^|\/)vendor\/bundle(\/|$)/, caches: /(^|\/)tmp\/cache(\/|$)/ },
  },
  { installers: /\bcomposer\b/, inputs: ['composer.json', 'composer.lock'], outputs: ['vendor/autoload.php'] },
  { installers: /\bgo (mod|get|work)\b/, inputs: ['go.mod', 'go.sum', 'go.work'], outputs: [] },
  { installers: /\bcargo\b/, inputs: ['Cargo.toml', 'Cargo.lock'], outputs: [] },
  { installers: /\bmix\b/, inputs: ['mix.exs', 'mix.lock'], outputs: ['deps'] },
];

/** What goes first on `PATH` for a command in `folder`. */
export function programFolders(checkout: string, folder = checkout): string[] {
  return ecosystems.flatMap((ecosystem) => ecosystem.programFolders?.(checkout, folder) ?? []);
}

/** The variables of all ecosystems together. */
export const variablesOfAll = (of: (ecosystem: Ecosystem) => Variables | undefined): Variables =>
  Object.assign({}, ...ecosystems.map(of));

/** The store that the profile names, if it does. */
export function storeOf({ profile, repo }: Checkout, values: Values): string | undefined {
  const store = declaredInstalls(profile).find((install) => install.store)?.store;
  return store && resolveUserPath(repo.path, expand(store, values));
}

/** These go to every command of the task, because a package that is added later must agree with the install. */
export const storeVariables = (path: string | undefined): Variables =>
  path ? variablesOfAll(({ store }) => store?.variables(path)) : {};

export const lockfileNames = ecosystems.flatMap(({ lockfiles = [] }) => lockfiles);

/** Matches the paths of that kind, in any ecosystem. */
export const pathPattern = (kind: keyof PathPatterns): RegExp =>
  new RegExp(ecosystems.flatMap(({ paths }) => paths?.[kind]?.source ?? []).join('|'));

const packageFolders = ecosystems.flatMap(({ packageFolder }) => packageFolder ?? []);

/** The outermost folder of packages that a path is, or is in. */
export function packageFolderOf(path: string): (PackageFolder & { path: string }) | undefined {
  const parts = path.split('/');
  const folder = packageFolders.find(({ name }) => parts.includes(name));
  return folder && { ...folder, path: parts.slice(0, parts.indexOf(folder.name) + 1).join('/') };
}
