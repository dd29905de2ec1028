import { posix } from 'node:path';
import { escapePath } from 'tinyglobby';
import { filesOf, type Package, type Project, sideline, sourceOf } from '../project.js';
import { type Command, optionOf, unquote } from '../scripts.js';

export interface Step {
  run: string;
  inputs?: string[];
  outputs?: string[];
}

/** How a project builds its schema. */
export interface Migrations {
  tool: string;
  pkg: Package;
  migrate: Step;
  /** The kind of database that the tool's configuration names, if it names one. */
  dialect?: string;
  /** The variables that its configuration reads. */
  variables: string[];
  /** Writes the client's code. */
  generate?: Step;
}

/** A package, with the means to look into it. Paths are relative to its folder. */
export interface PackageView {
  pkg: Package;
  files: string[];
  read(file: string | undefined): string;
  /** Patterns, from the top of the checkout, for those of these files and folders that exist. */
  inputs(...paths: (string | undefined)[]): string[];
  /** The same for what a tool writes. Undefined if one is unknown, outside the checkout, or has files in git. */
  outputs(...paths: (string | undefined)[]): string[] | undefined;
}

export function viewOf(project: Project, pkg: Package): PackageView {
  const patternFor = (path: string): string[] => {
    const full = posix.join(pkg.folder, path).replace(/\/$/, '');
    if (project.files.includes(full)) return [escapePath(full)];
    return project.files.some((file) => file.startsWith(`${full}/`)) ? [`${escapePath(full)}/**`] : [];
  };
  return {
    pkg,
    files: filesOf(project, pkg),
    read: (file) => (file ? sourceOf(project, pkg.folder, file) : ''),
    inputs: (...paths) => paths.flatMap((path) => (path ? patternFor(path) : [])),
    outputs(...paths) {
      const known = paths.flatMap((path) => (path && /^[^/$]/.test(path) && !patternFor(path)[0] ? path : []));
      const full = known.map((path) => posix.join(pkg.folder, path).replace(/\/$/, ''));
      const isKnown =
        full.length > 0 && full.length === paths.length && !full.some((path) => /^\.\.?(\/|$)/.test(path));
      return isKnown ? full.map(escapePath) : undefined;
    },
  };
}

export function migrationsFolder({ files }: PackageView): string | undefined {
  const candidates = files.filter((file) => !sideline.test(file));
  const folders = [/^(.*\/)?migrations(?=\/)/, /^.*(?=\/[^/]+\.sql$)/].flatMap((pattern) =>
    candidates.flatMap((file) => pattern.exec(file)?.[0] ?? []),
  );
  return folders[0];
}

const folderOptions = [
  '--migrations-dir',
  '--migrations-path',
  '--migrations-directory',
  '--dir',
  '-dir',
  '-path',
  '-d',
];

/** The folder of migrations that a command gives its tool, by an option or a variable. */
export function folderNamedBy({ inputs }: PackageView, command: Command): string | undefined {
  const assigned = command.prefix.map((word) => /^\w*MIGRATIONS?_(?:DIR|PATH)=(.*)/.exec(word)?.[1]);
  return [...folderOptions.map((option) => optionOf(command, option)), ...assigned]
    .map((path) => path && unquote(path))
    .find((path) => inputs(path)[0]?.endsWith('/**'));
}

/** The text given to a key in a configuration file, which is read and never run. */
export function setting(source: string, key: string): string | undefined {
  return new RegExp(`\\b${key}["']?\\s*[:=]\\s*["'\`]([^"'\`$]+)["'\`]`).exec(source)?.[1];
}
