// What an install in a spare took from the project and from the environment, going by the text of its scripts.
import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { attempt, tryJson } from '../../../../system/attempt.js';
import { entryAt, readLine } from '../../../../system/files.js';
import type { Checkout } from '../../../../task/record.js';
import { type AheadRun, type InstalledAhead, UnfitInstall } from '../../ecosystem.js';
import { lockfileNames, reachedByInstall, scriptsIn } from './managers.js';

const folderDependency = /\bfile:(?!\S+\.tgz)\S/;

export async function inspectInstall({ worktree }: Checkout, run: AheadRun): Promise<InstalledAhead> {
  const { install, written, read, isLevel } = run;
  const textOf = (path: string): string => readLine(join(worktree.path, path)) ?? '';
  const leadsOut = (path: string): boolean => /"packageLocation": "(\.\.\/|[^"]*__virtual__)/.test(textOf(path));
  if (!isLevel && written.some((path) => /(^|\/)\.pnp\.(cjs|data\.json)$/.test(path) && leadsOut(path))) {
    const why = "Plug'n'Play has the way from its checkout to Yarn's cache, which would be another from a task";
    throw new UnfitInstall(why, 'Put `worktree.root` outside the main checkout.');
  }

  const isLockfile = (path: string): boolean => lockfileNames.includes(basename(path));
  const lockfiles = install.files.inputs.filter((path) => isLockfile(path) && entryAt(join(worktree.path, path)));
  const manifests = read.filter((path) => basename(path) === 'package.json');
  const copiesSource = (lockfiles.length > 0 ? lockfiles : manifests).some((path) =>
    folderDependency.test(textOf(path)),
  );
  const commands = manifests.flatMap((file) => programsIn(file, textOf(file)));

  const runsScripts = !/ --ignore-scripts\b(?!=false)/.test(install.run);
  const textsOf = (manifest: string, scripts: string[]): string[] =>
    runsScripts ? scripts.flatMap((command) => withNamedFiles(join(worktree.path, dirname(manifest)), command)) : [];
  const ofPackages = written
    .filter((path) => /(^|\/)node_modules\/(@[^/]+\/)?[^/]+\/package\.json$/.test(path))
    .flatMap((path) => textsOf(path, packageScripts(textOf(path))));
  const projectScripts = (path: string): string[] =>
    reachedByInstall(scriptsIn(textOf(path)) ?? {}).map(([, command]) => command);
  const own = new Map(manifests.map((path) => [dirname(path), textsOf(path, projectScripts(path))]));
  const ofProject = [...own.values()].flat();
  const scripts = {
    hasScripts: ofPackages.length + ofProject.length > 0,
    seeksProject: ofPackages.some((text) => /INIT_CWD|PROJECT_CWD|npm_config_local_prefix/.test(text)),
    scripted: [...own.keys()].filter((folder) => own.get(folder)?.length),
    names: [...new Set(ofProject.flatMap(wordsIn).map((word) => basename(word)))],
    variables: variablesNamedIn([...ofPackages, ...ofProject]),
  };
  return { copiesSource, commands, scripts };
}

const binSchema = z.object({ bin: z.union([z.string(), z.record(z.string(), z.string())]) });

function programsIn(file: string, text: string): string[] {
  const bin = tryJson(text, binSchema)?.bin ?? {};
  return (typeof bin === 'string' ? [bin] : Object.values(bin)).map((target) => join(dirname(file), target));
}

const script = z.optional(z.string());
const scriptsSchema = z.object({ scripts: z.object({ preinstall: script, install: script, postinstall: script }) });

/** Most manifests have none, and some are broken on purpose, for a package's own tests. */
const packageScripts = (text: string): string[] => Object.values(tryJson(text, scriptsSchema)?.scripts ?? {});

const wordsIn = (text: string): string[] => text.match(/[\w./-]+/g) ?? [];

/** A script's command, and the text of the files that it names. */
function withNamedFiles(folder: string, command: string): string[] {
  const named = wordsIn(command).flatMap((word) => [join(folder, word), join(folder, `${word}.js`)]);
  const files = named.filter((path) => attempt(() => entryAt(path))?.isFile());
  return [command, ...files.map((path) => readFileSync(path, 'utf8'))];
}

/** The package manager sets these, or they only colour the output. */
const incidental = /^(npm_|(PATH|PWD|OLDPWD|INIT_CWD|PROJECT_CWD|TERM\w*|\w*COLOR\w*|TMPDIR|SHLVL|_)$)/;

function variablesNamedIn(scripts: string[]): string[] {
  const uses = scripts.flatMap((text) => [...text.matchAll(/(?:\benv(?:\.|\[['"`])|\$\{?(?=[A-Z]))([A-Za-z_]\w*)/g)]);
  return [...new Set(uses.map(([, name = '']) => name))].filter((name) => !incidental.test(name)).sort();
}
