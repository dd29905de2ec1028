import { posix } from 'node:path';
import { escapePath } from 'tinyglobby';
import type { Profile } from '../profile/schema.js';
import { generatedByAll, withoutOwnOutputs } from './generators.js';
import { filesOf, type Package, type Project, uses } from './project.js';
import { type Command, commandsOf, textOf } from './scripts.js';

/** What lies in a package and does not go into its build. */
const notBuilt = /^(\.(?!babelrc|swcrc)|(tests?|__tests__|docs?|LICENSES?)$)|\.(md|license)$|^(vi|j)test\.config\./;

/** The workspace's packages that this one imports, each after those that it imports itself. */
export function librariesOf(project: Project, pkg: Package, seen = new Set([pkg])): Package[] {
  return project.packages.flatMap((library) => {
    if (seen.has(library) || !library.name || !uses(pkg, library.name)) return [];
    seen.add(library);
    return [...librariesOf(project, library, seen), library];
  });
}

export function needsBuild(project: Project, pkg: Package): boolean {
  const entries = entriesOf(pkg);
  const isThere = (entry: string): boolean => project.files.includes(posix.join(pkg.folder, entry));
  return 'build' in pkg.scripts && entries.length > 0 && !entries.some(isThere);
}

/** A step that builds libraries, again whenever their sources change, or those of what they import. */
export function buildStep(project: Project, run: string, built: Package[]): Profile['setup'][number] {
  const sources = new Set(built.flatMap((pkg) => [...librariesOf(project, pkg), pkg]));
  const sharedSettings = project.files.filter((file) => /^tsconfig[\w.-]*\.json$/.test(file)).map(escapePath);
  const inputs = [...new Set([...[...sources].flatMap((pkg) => sourcesOf(project, pkg)), ...sharedSettings])];
  const [made, generated] = [
    built.map((pkg) => outputsOf(project, pkg)),
    generatedByAll(project, built.flatMap(generatorsOf)),
  ];
  // `outputs` promises that the step makes nothing else, so it is all of them or none.
  if (!generated || made.some((paths) => paths.length === 0)) return { run, inputs };
  const outputs = [...made.flat(), ...generated.outputs];
  return { run, ...withoutOwnOutputs({ inputs: [...inputs, ...generated.inputs], outputs }) };
}

/** The commands of a build that may write code elsewhere. */
const generatorsOf = (pkg: Package): [Package, Command][] =>
  ['prebuild', 'build', 'postbuild']
    .flatMap((script) => commandsOf(pkg, script))
    .filter((command) => /generate|codegen|gql-gen|openapi-/.test(textOf(command)))
    .map((command) => [pkg, command]);

/** The folders from which a library is imported. */
function outputsOf(project: Project, pkg: Package): string[] {
  if (!needsBuild(project, pkg)) return [];
  const tops = new Set(
    entriesOf(pkg).map((entry) => posix.join(pkg.folder, posix.normalize(entry).replace(/\/.*/, ''))),
  );
  const holdsSource = [...tops].some((top) => project.files.some((file) => file.startsWith(`${top}/`)));
  return holdsSource ? [] : [...tops].map(escapePath);
}

/** Patterns for what git has in a package. One for its whole folder would take in the build itself, and caches. */
function sourcesOf(project: Project, pkg: Package): string[] {
  const tops = new Set(filesOf(project, pkg).map((file) => file.replace(/\/.*/, '/')));
  return [...tops]
    .filter((name) => !notBuilt.test(name.replace(/\/$/, '')))
    .map((name) => escapePath(posix.join(pkg.folder, name)).replace(/\/$/, '/**'))
    .sort();
}

function entriesOf(pkg: Package): string[] {
  return entriesIn(pkg.exports ?? pkg.main).filter(
    (entry) => /\.[cm]?[jt]sx?$/.test(entry) && !/\*|\.d\.[cm]?ts$/.test(entry),
  );
}

function entriesIn(exported: unknown): string[] {
  if (typeof exported === 'string') return [exported];
  if (typeof exported !== 'object' || exported === null) return [];
  return Object.entries(exported).flatMap(([condition, value]) => (condition === 'types' ? [] : entriesIn(value)));
}
