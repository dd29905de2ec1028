// The key of a cached step. It is made of contents alone, and so is the same in any checkout.
import { readFileSync } from 'node:fs';
import { basename, join, normalize } from 'node:path';
import { referencesIn } from '../../profile/references.js';
import { declaredInstalls, type Profile } from '../../profile/schema.js';
import type { Refusal } from '../../steps/cache/store.js';
import { withoutPath } from '../../steps/cache/watch.js';
import { tickMs } from '../../steps/runs.js';
import { type Variables, without } from '../../system/environment.js';
import { entryAt, findOnPath, isFile, realPath } from '../../system/files.js';
import { git } from '../../system/git.js';
import { hash } from '../../system/hash.js';
import { fingerprint } from '../../system/inputs.js';
import type { Checkout } from '../../task/record.js';
import { sourceCheckout } from '../../task/repo.js';
import { isShellState } from '../../task/shell-state.js';
import type { CheckoutContext } from '../../task/tasks.js';
import { ecosystems } from '../dependencies/ecosystems/index.js';
import { envText, isEnvFile, smallText } from '../env/files.js';
import { includedFiles } from '../env/include.js';
import { environmentFor, overridesFor } from '../env/inherited.js';
import { variablesIn } from '../env/merge.js';
import { isVersionFile } from '../env/tool-files.js';
import { profileTemplates } from '../env/variables.js';

export type SetupStep = Profile['setup'][number];

/** What all the steps of a checkout may read, whatever their `inputs` say. */
export interface Surroundings {
  key: string;
  tracked: Set<string>;
  /** The variables that steps get from the caller. */
  inherited: Variables;
  commit: string;
  /** A hash of the commit and the tags. */
  history: string;
}

const isConstant = (reference: string): boolean => /^(repo|hostEnv)\./.test(reference);

/** The variables that a command or a program spells out. */
export const variablesNamedIn = (text: string): string[] =>
  [...text.matchAll(/(?:\$\{?|\benv(?:iron)?(?:\.|\[["']))([A-Z_][A-Z\d_]*)\b/g)].map(([, name = '']) => name);

/** Why the profile itself keeps a step out of the cache, if it does. */
export function whyUncacheable(task: Checkout, { run, inputs, outputs }: SetupStep): Refusal | undefined {
  if (!inputs || !outputs) {
    const lacking = [!inputs && '`inputs`', !outputs && '`outputs`'].filter(Boolean).join(' and ');
    return { why: `it lacks ${lacking}`, remedy: 'List what it reads and makes, or put it after the steps that do.' };
  }
  const templates = profileTemplates(task);
  // A command may hash such a value, or choose by it, which no search of its outputs would show.
  const isOwn = (name: string): boolean =>
    /^ISOLATE_TASK|^PG(USER|PASSWORD|DATABASE)$/.test(name) || !referencesIn(templates[name] ?? '').every(isConstant);
  const references = referencesIn(run).filter((name) => !isConstant(name) && name !== 'task.path');
  const [own] = [...references, ...variablesNamedIn(run).filter(isOwn)];
  if (own === undefined) return undefined;
  return { why: `its command names ${own}, which differs in each task`, remedy: 'Move that part to a later step.' };
}

/** A manifest counts whole, since a step may run any of its scripts. */
const settingNames = new Set([...ecosystems.flatMap(({ inputs }) => inputs), 'turbo.json', 'turbo.jsonc', 'nx.json']);
const isSetting = (path: string): boolean =>
  settingNames.has(basename(path)) || path.endsWith('.patch') || isEnvFile(path) || isVersionFile(path);

/** Bundlers put these in what they build, and Prisma chooses its engines by them. */
const steersBuilds = /^(VITE|(\w+_)?PUBLIC|REACT_APP|PRISMA)_|^CI$/;

/** The same in any checkout, also for files that name its path. */
export function contentsOf(checkout: string, paths: string[]): string {
  const hashOf = (file: string) => isFile(file) && hash(withoutPath(checkout, readFileSync(file)));
  return hash(paths.map((path) => [path, hashOf(join(checkout, path))]));
}

/** Keys hold the originals of env files, and so say nothing of a copy that a hook, an install or a person has changed. */
export const hasEditedEnv = ({ envFiles, worktree }: Checkout): boolean =>
  Object.entries(envFiles).some(([path, written]) => written !== hash(envText(join(worktree.path, path)) ?? ''));

/** The tracked files that a command names, from its own folder or from one that it also names. */
export function filesNamedIn(command: string, tracked: Set<string>, cwd = '.'): string[] {
  const words = [...new Set(command.match(/[\w@+./-]+/g))];
  const paths = [cwd, ...words].flatMap((folder) => words.map((word) => normalize(`${folder}/${word}`)));
  return [...new Set(paths)].filter((path) => tracked.has(path));
}

export async function surroundingsOf(context: CheckoutContext, trackedPaths: string[]): Promise<Surroundings> {
  const { task } = context;
  const { profile, hostEnv } = task;
  const [checkout, tracked] = [task.worktree.path, new Set(trackedPaths)];
  const installs = declaredInstalls(profile);
  const named = installs.flatMap(({ install = '', cwd }) => filesNamedIn(install, tracked, cwd));
  const declared = await fingerprint(
    checkout,
    installs.flatMap(({ inputs = [] }) => inputs),
  );
  const files = [contentsOf(checkout, [...trackedPaths.filter(isSetting), ...named]), declared.contents];

  const [environment, own] = [environmentFor(task), overridesFor(task)];
  const inherited = without(environment, (name) => name in own || /^(PATH|(OLD)?PWD|TMPDIR|_|SHLVL)$/.test(name));
  const [{ copies, names }, refs] = await Promise.all([
    copiedFiles(context),
    git(checkout, ['rev-parse', 'HEAD', '--tags', '--symbolic', '--tags']),
  ]);
  const counts = (name: string): boolean =>
    isShellState(name) || steersBuilds.test(name) || profile.shared.includes(name) || names.has(name);
  const variables = Object.entries(without(inherited, (name) => !counts(name))).sort();

  const node = findOnPath('node', environment.PATH?.replace(/^[^:]*:/, ''));
  const platform = [process.version, process.platform, process.arch, node && realPath(node)];
  const settings = [profile.dependencies, profileTemplates(task), profile.envFiles, hostEnv, task.repo.path];
  const [key, [commit = '']] = [hash([files, copies, variables, platform, settings]), refs.split('\n')];
  return { key, tracked, inherited, commit, history: hash(refs) };
}

/** The env files that came from the main checkout, by their originals, and the variables that those set. */
async function copiedFiles({ repo, task, included }: CheckoutContext) {
  const source = await sourceCheckout(repo);
  const paths = source ? (included ?? (await includedFiles(source, task.profile))) : [];
  const files = paths.filter((path) => (isEnvFile(path) || isVersionFile(path)) && isFile(join(source ?? '', path)));
  const names = new Set<string>();
  const copies = files.sort().map((path): unknown => {
    const [original, copy] = [join(source ?? '', path), entryAt(join(task.worktree.path, path))];
    for (const name of Object.keys(variablesIn(smallText(original)))) names.add(name);
    // A copy that is missing or behind has a key that no other checkout has.
    const isCurrent = copy && copy.ctimeMs + tickMs >= (entryAt(realPath(original))?.ctimeMs ?? 0);
    return [path, isCurrent ? hash(readFileSync(original)) : task.id];
  });
  // What came through a named pipe is known only from the task's record.
  const piped = Object.entries(task.envCopies ?? {}).filter(
    ([path, { base = {} }]) => !files.includes(path) && Object.keys(base).length > 0,
  );
  return { copies: [...copies, ...piped.map(([path, { base }]) => [path, base])], names };
}

/** `contents` is the hash of the step's inputs. */
export function keyOf(task: Checkout, { key, tracked }: Surroundings, index: number, contents: string): string {
  const steps = task.profile.setup.slice(0, index + 1).map(({ run, outputs }) => [run, outputs]);
  const scripts = filesNamedIn(task.profile.setup[index]?.run ?? '', tracked);
  return hash([key, steps, contents, contentsOf(task.worktree.path, scripts)]);
}
