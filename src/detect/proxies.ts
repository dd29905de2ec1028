import { posix } from 'node:path';
import { filesOf, type Package, type Project, sourceOf } from './project.js';
import { type EnvFile, variablesReadBy } from './settings.js';

const configFile = /^(vite|astro|nuxt|next)\.config\.[cm]?[jt]s$/;
const localUrl = /["'`]((?:https?|wss?):\/\/(?:localhost|127\.0\.0\.1):\d+)(\/[^"'`]*)?["'`]/;

/** A local server to which a framework's dev server passes requests. Left as it is, that is the main checkout's. */
interface ProxyTarget {
  path: string;
  /** The scheme, host and port. */
  origin: string;
  url: string;
  /** The variable for which the URL is the fallback. Undefined if the URL is fixed. */
  variable?: string;
}

export function proxyTargetsOf(project: Project, pkg: Package): ProxyTarget[] {
  const file = filesOf(project, pkg).find((name) => configFile.test(name));
  const source = file ? sourceOf(project, pkg.folder, file).replace(/^\s*(\/\/|\/?\*).*/gm, '') : '';
  if (!file || !/proxy|rewrites/i.test(source)) return [];
  // A formatter may put a fallback on the line after its variable.
  return source
    .replace(/\s*(\|\||\?\?)\s*/g, ' $1 ')
    .split(/[,;\n]/)
    .flatMap((clause) => {
      const [, origin, rest = ''] = localUrl.exec(clause) ?? [];
      const variable = variablesReadBy(clause).at(-1);
      return origin ? [{ path: posix.join(pkg.folder, file), origin, url: origin + rest, variable }] : [];
    });
}

/** The fallbacks as an env file would give them, so that they follow the task like any other address. */
export function fallbacksOf(project: Project, pkg: Package): EnvFile[] {
  return proxyTargetsOf(project, pkg).flatMap(({ path, url, variable }) =>
    variable ? [{ path, folder: pkg.folder, isExample: true, values: { [variable]: url } }] : [],
  );
}
