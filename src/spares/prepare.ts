// Does in a spare's checkout all that a task would do, and that needs nothing of the task's own.
import { rmSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { codeOf, messageOf } from '../errors.js';
import { Progress } from '../progress.js';
import { aheadFor, installAhead } from '../resources/dependencies/ahead.js';
import { type ListTracked, type PlannedInstall, UnfitInstall } from '../resources/dependencies/ecosystem.js';
import { loadHooks, planInstalls } from '../resources/dependencies/provide.js';
import { valuesKey } from '../resources/dependencies/reads.js';
import { isPipe } from '../resources/env/files.js';
import { env } from '../resources/env/resource.js';
import { provideFence } from '../resources/fence/provide.js';
import { fence } from '../resources/fence/resource.js';
import { readRules, saveRules } from '../resources/fence/rules.js';
import { readStops } from '../resources/fence/stops.js';
import { runSetupAhead } from '../resources/setup/ahead.js';
import { entryAt, readLine } from '../system/files.js';
import { fields, git, lines } from '../system/git.js';
import { redact } from '../system/secrets.js';
import { partsOf } from '../task/databases.js';
import { linkedGitDir } from '../task/location.js';
import { tagVariable } from '../task/processes/tags.js';
import type { Checkout, TaskRecord } from '../task/record.js';
import type { KnownRepo } from '../task/repo.js';
import type { Resource, StepContext } from '../task/resource.js';
import type { SpareCheckout, SpareInstall, Unprepared } from '../task/spares.js';
import type { TaskContext } from '../task/tasks.js';
import { initSubmodules } from '../workspace/submodules.js';
import { includedKey, overlap, setupKey, stampsOf, steersInstall, type Wanted } from './fit.js';
import { placeIncluded } from './included.js';
import { scratchAdmin, watchGit } from './scratch-git.js';
import { commonEnvironment, spareCheckout, spareEnvironment } from './spec.js';

export interface Preparation extends Wanted {
  repo: KnownRepo;
  checkout: Checkout;
  /** Marks the processes that it starts. */
  tag: string;
  listTracked: ListTracked;
  /** Gives a tracked file that is no longer as git has it. */
  changedFile(): Promise<string | undefined>;
  /** What earlier tries have shown to be unfit, by its name: `submodules`, `setup`, or an install's. */
  leftOut: Unprepared[];
}

export type Prepared = Pick<SpareCheckout, 'installs' | 'submodules' | 'unprepared' | 'setupKey'>;

/** A part has left the checkout in a state that is no task's, so the spare must be made again. */
export class Spoiled extends Error {
  constructor(
    readonly what: string,
    readonly unfit: UnfitInstall,
  ) {
    super(unfit.message);
  }
}

/** A spare has no compose project, so a script would act on the main checkout's, or leave containers that nobody owns. */
const noEngine = 'unix:///dev/null/no-docker-in-a-spare';
const withoutDocker = { DOCKER_HOST: noEngine, DOCKER_CONTEXT: '', CONTAINER_HOST: noEngine };

const spoiling = <T>(what: string, work: Promise<T>): Promise<T> =>
  work.catch((error: unknown) => {
    throw error instanceof UnfitInstall ? new Spoiled(what, error) : error;
  });

function asFailure(error: unknown): never {
  const why = `it failed in a spare (${redact(messageOf(error).split('\n')[0] ?? '')})`;
  throw new UnfitInstall(why, 'Run `isolate warm` once `isolate up` works.', { isFailure: true });
}

export async function prepare(preparation: Preparation): Promise<Prepared> {
  const key = setupKey(preparation);
  return { ...(await prepareParts(preparation)), setupKey: key };
}

async function prepareParts(preparation: Preparation): Promise<Prepared> {
  const { repo, checkout, tag, listTracked, leftOut } = preparation;
  const { path: root } = checkout.worktree;
  // Scripts may build on a submodule, and nothing would show that one had missed it.
  const lacking = leftOut.find(({ what }) => what === 'submodules');
  if (lacking) return { installs: [], submodules: [], unprepared: [{ ...lacking, what: 'submodules and installs' }] };
  const submodules = await spoiling('submodules', checkOutSubmodules(preparation).catch(asFailure));
  // The task reports any mistake in them.
  const all = await planInstalls(checkout, listTracked).catch(() => undefined);
  if (!all) return { installs: [], submodules, unprepared: [] };
  const { fitting, unprepared } = choose(all, leftOut);
  const hasSetup = unprepared.length === 0 && checkout.profile.setup.length > 0;
  if (fitting.length === 0 && !hasSetup) return { installs: [], submodules, unprepared };

  const stamps = stampsOf(preparation);
  const tracked = fields(await git(root, ['ls-files', '-z', '--recurse-submodules']));
  const copies = placeIncluded(asTask(preparation), preparation, new Set(tracked));
  checkout.blocked = copies.blocked;
  // They hold secrets, and a task makes its own copies, which may be newer.
  const removeCopies = (): void => {
    for (const path of copies.paths) rmSync(join(root, path), { force: true });
  };
  const own = { ...withoutDocker, [tagVariable]: tag };
  const tagged: Resource = { launch: (_, __, launch) => ({ ...launch, env: { ...launch.env, ...own } }) };
  const context = { repo, task: checkout, progress: new Progress(), resources: [env, fence, tagged] };
  if (!(await raiseFence(context))) {
    removeCopies();
    return { installs: [], submodules, unprepared };
  }
  for (const { configure } of await loadHooks()) await configure(context, all);

  const installs: SpareInstall[] = [];
  const files = { all, tracked, copies: copies.paths, stamps };
  const hasHook = await hasCheckoutHook(root);
  for (const install of fitting) {
    installs.push(await spoiling(install.name, run(preparation, context, install, files)));
    if (hasHook && installs.at(-1)?.reads.scripted.length) throw new Spoiled(install.name, afterHook());
  }
  const spoiledSetup = leftOut.filter(({ what }) => what === 'setup');
  if (hasSetup && spoiledSetup.length < 2) {
    const { unprepared: step, isSpoiled } = await runSetupAhead(context, listTracked);
    const unfit = new UnfitInstall('a step changes other files than its `outputs`', 'List all that it makes there.');
    if (isSpoiled || (await preparation.changedFile())) throw new Spoiled('setup', unfit);
    if (step) unprepared.push(step);
  } else if (hasSetup) unprepared.push(...spoiledSetup.slice(0, 1));
  removeCopies();
  return { installs, submodules, unprepared };
}

/** It runs for the task alone, and so after a spare's install. That of Git LFS makes nothing. */
async function hasCheckoutHook(root: string): Promise<boolean> {
  const [file = ''] = lines(await git(root, ['rev-parse', '--git-path', 'hooks/post-checkout']));
  return /^(?!#|.*\bgit[ -]lfs\b).*\S/m.test(readLine(resolve(root, file)) ?? '');
}

const afterHook = (): UnfitInstall =>
  new UnfitInstall(
    "its scripts may need what git's post-checkout hook makes",
    'Move those scripts, or the hook, to a `setup` step.',
  );

/** For the code that reads a whole record and saves none. */
function asTask({ repo, checkout, taskPath, commit }: Preparation): TaskContext {
  const admin = relative(join(repo.gitDir, 'worktrees'), scratchAdmin(checkout));
  const branch = { ownsBranch: false, start: commit, base: null, tracks: false };
  const place = { root: dirname(taskPath), admin, phase: 'checkedOut', ownership: 'own' } as const;
  const worktree = { ...checkout.worktree, ...branch, ...place, excludes: [] };
  const task: TaskRecord = { ...checkout, worktree, state: 'creating', createdAt: new Date().toISOString() };
  return { repo, task, progress: new Progress() };
}

async function checkOutSubmodules(preparation: Preparation): Promise<Prepared['submodules']> {
  const { spec, checkout } = preparation;
  const { path: root } = checkout.worktree;
  if (!entryAt(join(root, '.gitmodules'))) return [];
  await initSubmodules(asTask(preparation), spareEnvironment(spareCheckout(spec, root)));
  const list = ['submodule', '--quiet', 'foreach', '--recursive', 'printf "%s\\0" "$displaypath"'];
  const modules = join(scratchAdmin(checkout), 'modules');
  const gitDirOf = (path: string): string => relative(modules, linkedGitDir(join(root, path)) ?? modules);
  return fields(await git(root, list)).map((path) => ({ path, gitDir: gitDirOf(path) }));
}

/** An install may need those before it, if one's folder is in the other's. */
function choose(all: PlannedInstall[], leftOut: Unprepared[]): { fitting: PlannedInstall[]; unprepared: Unprepared[] } {
  const [left, unprepared]: [PlannedInstall[], Unprepared[]] = [[], []];
  for (const install of all) {
    const [what, earlier] = [install.name, left.find((other) => overlap(other, install))];
    const unknown = {
      what,
      why: `\`${redact(install.run.trim())}\` may do more than fill the checkout`,
      remedy: 'Spares hold a plain install of npm, pnpm, Yarn or bun. Anything after one can be a `setup` step.',
    };
    const waiting = earlier && { what, why: `${earlier.name} comes before it`, remedy: 'List it first, if it can be.' };
    const reason = leftOut.find((part) => part.what === what) ?? (aheadFor(install) ? waiting : unknown);
    if (!reason) continue;
    left.push(install);
    unprepared.push(reason);
  }
  return { fitting: all.filter((install) => !left.includes(install)), unprepared };
}

/** False where `up` will refuse to run steps too. Unlike a task, a spare may not connect to its own ports. */
async function raiseFence(context: StepContext): Promise<boolean> {
  const { task } = context;
  const refusal = await provideFence(context).catch((error: unknown) => error);
  if (refusal && codeOf(refusal) !== 'fenced') throw refusal;
  const rules = readRules(task);
  if (refusal || !rules) return false;
  const stop = { owner: 'which stands for a server of the task', remedy: '', isNamed: true };
  const hosts = ['localhost', ...(task.databases ? [partsOf(task.databases.url).host] : [])];
  for (const host of hosts) rules.fenced[`${host}:${task.ports.first}`] = stop;
  saveRules(task, { ...rules, ports: { first: 0, last: 0 } });
  return true;
}

interface Files {
  all: PlannedInstall[];
  tracked: string[];
  copies: string[];
  /** Of the originals, from before they were copied. */
  stamps: Map<string, string | undefined>;
}

async function run(
  preparation: Preparation,
  context: StepContext,
  install: PlannedInstall,
  { all, tracked, copies, stamps }: Files,
): Promise<SpareInstall> {
  const { repo, spec, checkout, taskPath, source = '', included } = preparation;
  const { path: root } = checkout.worktree;
  const toSetup = 'Move the script that does so to a `setup` step.';
  const changeOf = (path: string): number => Math.round(entryAt(join(root, path))?.mtimeMs ?? 0);
  const before = copies.map(changeOf);
  function check(): void {
    const [stop] = readStops(checkout);
    if (stop) throw new UnfitInstall(`${stop.by} connects to ${stop.address}, ${stop.owner}`, toSetup);
    const changed = copies.find((path, index) => Math.abs(changeOf(path) - (before[index] ?? 0)) > 1);
    if (changed) throw new UnfitInstall(`it changes ${changed}`, toSetup);
  }

  const gitChanges = await watchGit(repo, checkout);
  const isLevel = root.split('/').length === taskPath.split('/').length;
  const given = [...tracked, ...copies];
  const { reads, ...made } = await installAhead(context, install, { all, given, isLevel, check });
  const git = await gitChanges();
  const changed = await preparation.changedFile();
  if (changed)
    throw new UnfitInstall(`it changes the tracked file ${changed}`, 'Commit that as the install leaves it.');
  const pipe = reads.scripted.length > 0 && included.find((path) => isPipe(join(source, path)));
  if (pipe) throw new UnfitInstall(`its scripts may read ${pipe}, a named pipe`, 'Move them to a `setup` step.');

  const isRead = (path: string): boolean => reads.files.includes(path) || (!reads.isComplete && reads.hasScripts);
  const seen = { ...reads, included: included.filter((path) => isRead(path) || steersInstall(path)) };
  const values = valuesKey(reads.variables, commonEnvironment(spec, taskPath));
  return { ...made, git, reads: { ...seen, values, includedKey: includedKey(seen, stamps) } };
}
