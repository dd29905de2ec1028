// How much of a spare is what a task would make for itself.
import { join } from 'node:path';
import { type Change, isFarReaching, valuesKey, wouldNotice } from '../resources/dependencies/reads.js';
import { isEnvFile } from '../resources/env/files.js';
import { stampOf } from '../resources/env/originals.js';
import { isPackageSettings, isVersionFile } from '../resources/env/tool-files.js';
import { isWithin } from '../system/files.js';
import { fields, tryGit } from '../system/git.js';
import { hash } from '../system/hash.js';
import type { Repo } from '../task/repo.js';
import type { InstallReads, SpareCheckout, SpareInstall } from '../task/spares.js';
import { changedGitFile, tagsKey } from './git-changes.js';
import { commonEnvironment, type SpareSpec } from './spec.js';

/** The task that a spare is wanted for. */
export interface Wanted {
  repo: Repo;
  spec: SpareSpec;
  taskPath: string;
  commit: string;
  /** The main checkout, and its files that a task gets a copy of. */
  source: string | undefined;
  included: string[];
}

export interface Fit extends Pick<SpareCheckout, 'installs' | 'submodules'> {
  changes: Change[];
  /** Why the first of the other installs is of no use. */
  why?: string;
}

export const overlap = (a: { cwd: string }, b: { cwd: string }): boolean =>
  isWithin(a.cwd, b.cwd) || isWithin(b.cwd, a.cwd);

export const steersInstall = (path: string): boolean => isPackageSettings(path) || isVersionFile(path);

export const stampsOf = ({ source = '', included }: Wanted): Map<string, string | undefined> =>
  new Map(included.map((path) => [path, stampOf(join(source, path))]));

/** Covers the included files that an install read, and which there are of those that it may have looked for. */
export function includedKey(
  { included, scripted, seeksProject }: Pick<InstallReads, 'included' | 'scripted' | 'seeksProject'>,
  stamps: Map<string, string | undefined>,
): string {
  const sought = [...stamps.keys()].filter((path) => seeksProject || scripted.length > 0 || steersInstall(path));
  return hash([sought.sort(), included.map((path) => stamps.get(path))]);
}

/** The parts of a spare that hold for a task. Undefined when git cannot make the task's files of the spare's. */
export async function fitOf(wanted: Wanted, spare: SpareCheckout): Promise<Fit | undefined> {
  const changes = await changesBetween(wanted.repo, spare.commit, wanted.commit);
  if (!changes || changes.some(({ path }) => /(^|\/)\.git(attributes|modules)$/.test(path))) return undefined;
  const submodules = spare.submodules.filter(({ path }) => !changes.some((change) => isWithin(change.path, path)));
  const stale: SpareInstall[] = [];
  let why: string | undefined;
  for (const install of spare.installs) {
    const reason = await whyStale(wanted, spare, install, changes);
    if (reason || stale.some((earlier) => overlap(earlier, install))) stale.push(install);
    why ??= reason;
  }
  // Two installs in one folder fill the same packages.
  const installs = spare.installs.filter(({ cwd }) => !stale.some((other) => other.cwd === cwd));
  return { installs, submodules, changes, why };
}

/** Whether a new spare would be no better. The caller compares their keys. */
export async function isUpToDate(wanted: Wanted, spare: SpareCheckout): Promise<boolean> {
  const fit = await fitOf(wanted, spare);
  if (!fit || fit.why || fit.submodules.length < spare.submodules.length) return false;
  if (spare.setupKey !== setupKey(wanted)) return false;
  const inputs = cachedSteps(wanted).flatMap((step) => step.inputs ?? []);
  const tops = inputs.filter((input) => !input.startsWith('!')).map((input) => input.replace(/[^/]*[*?[{\\].*/, ''));
  return !fit.changes.some(({ path }) => isFarReaching('.', path) || tops.some((top) => isWithin(top, path)));
}

function cachedSteps({ spec }: Wanted): SpareSpec['profile']['setup'] {
  const end = spec.profile.setup.findIndex(({ inputs, outputs }) => !inputs || !outputs);
  return spec.profile.setup.slice(0, end < 0 ? undefined : end);
}

/** A task can take a spare whatever its steps are, but a new spare would put their present outputs in the cache. */
export function setupKey(wanted: Wanted): string {
  const envFiles = cachedSteps(wanted).length > 0 ? [...stampsOf(wanted)].filter(([path]) => isEnvFile(path)) : [];
  return hash([wanted.spec.profile.setup, envFiles]);
}

async function changesBetween(repo: Repo, from: string, to: string): Promise<Change[] | undefined> {
  if (from === to) return [];
  const compare = ['diff-tree', '-r', '-z', '--name-status', '--ignore-submodules=none', from, to];
  const { status, stdout } = await tryGit(repo.path, compare);
  const words = fields(stdout);
  if (status !== 0) return undefined;
  return words.flatMap((path, index) => (index % 2 === 1 ? { status: words[index - 1] ?? '', path } : []));
}

async function whyStale(
  wanted: Wanted,
  spare: SpareCheckout,
  install: SpareInstall,
  changes: Change[],
): Promise<string | undefined> {
  const [{ repo, spec, taskPath, commit }, { reads, git }] = [wanted, install];
  const change = changes.find((one) => wouldNotice(install, one));
  if (change) return `${change.path} differs`;
  const { variables, values } = reads;
  if (variables.length > 0 && valuesKey(variables, commonEnvironment(spec, taskPath)) !== values)
    return 'a variable that an install script names has another value';
  if (includedKey(reads, stampsOf(wanted)) !== reads.includedKey)
    return 'an ignored file of the main checkout has changed';
  const mayHoldCommit = git.tags !== undefined || (reads.hasScripts && !reads.isComplete);
  if ((mayHoldCommit && commit !== spare.commit) || (git.tags && git.tags !== (await tagsKey(repo))))
    return 'an install script asked git about the commit';
  const file = changedGitFile(repo, git, spare.folder);
  return file && `${file} of git has changed`;
}
