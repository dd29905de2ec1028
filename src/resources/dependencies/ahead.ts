// Runs an install in a spare as a task would, and then proves that the result is no less a task's.
import { readlinkSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { codeOf, messageOf } from '../../errors.js';
import { presentAmong } from '../../steps/outputs.js';
import { absentPort, type Find, type Scan, scanForPlace } from '../../steps/placeholders.js';
import { runLogged } from '../../steps/run.js';
import { tickMs } from '../../steps/runs.js';
import { entryAt, isWithin, namesIn } from '../../system/files.js';
import { redact } from '../../system/secrets.js';
import { foldersOf } from '../../system/tree.js';
import type { Checkout } from '../../task/record.js';
import type { StepContext } from '../../task/resource.js';
import type { InstallReads, SpareInstall } from '../../task/spares.js';
import { type Ahead, type PlannedInstall, UnfitInstall } from './ecosystem.js';
import { ecosystems, packageFolderOf, pathPattern } from './ecosystems/index.js';
import { loadHooks, measureInstall } from './provide.js';
import { wasRead, watchReads } from './reads.js';
import { copyInPlace, findSharing } from './sharing.js';

export const aheadFor = ({ run }: PlannedInstall): Ahead | undefined =>
  ecosystems.find(({ ahead }) => ahead?.commands.test(run))?.ahead;

export interface Surroundings {
  all: PlannedInstall[];
  /** The checkout's files that no install made: the tracked ones, and the copies from the main checkout. */
  given: string[];
  isLevel: boolean;
  /** Is called when the command has ended, and may throw an `UnfitInstall`. */
  check(): void;
}

/** The rest depends on the main checkout and on git, which the caller knows. */
export type InstalledInSpare = Omit<SpareInstall, 'reads' | 'git'> & {
  reads: Omit<InstallReads, 'values' | 'included' | 'includedKey'>;
};

export async function installAhead(
  context: StepContext,
  install: PlannedInstall,
  { all, given, isLevel, check }: Surroundings,
): Promise<InstalledInSpare> {
  const { task } = context;
  const [{ path: root }, { id, name, run, cwd }] = [task.worktree, install];
  const ahead = aheadFor(install);
  if (!ahead) throw new Error(`${run} cannot run in a spare.`);
  const hooks = await loadHooks();
  for (const { prepare } of hooks) await prepare(task, all);
  const changes = hooks.map(({ step }) => step(task, install));
  const folders = [...foldersOf(given)];
  const entries = (): string[] =>
    ['', ...folders].flatMap((folder) => namesIn(join(root, folder)).map((entry) => join(folder, entry)));
  const before = new Set(entries());

  watchReads(root, [...given, ...folders]);
  const since = Date.now() - tickMs;
  const command = Object.assign({ kind: 'install', name, run, cwd, skipsBuildCaches: true }, ...changes);
  const failure = await runLogged(context, command).catch((error: unknown) => error);
  // Nothing but the install has read the checkout yet. Package managers list the folders on the way to each workspace.
  const searched = foldersOf(install.files.inputs);
  const files = given.filter((path) => wasRead(root, path));
  const listed = folders.filter((folder) => !searched.has(folder) && wasRead(root, folder));
  check();
  if (failure) throw unfitFor(failure);

  for (const { finish } of hooks) finish(task, all);
  if (install.isPrivate) copyInPlace(root, findSharing(root).files);
  const isGiven = new Set(given);
  const scan = scanMade(task, since, (path) => isGiven.has(path) || /(^|\/)\.git$/.test(path));
  // Each install reads some file, so the disk keeps no access times if it says otherwise.
  const isComplete = files.length > 0;
  const read = isComplete ? files : given;
  const { scripts, ...facts } = await ahead.inspect(task, { install, written: scan.files, read, isLevel });

  const result = await measureInstall(task, install);
  task.steps.install[id] = { ...result, outputs: await presentAmong(root, install.files.outputs), runId: id };
  return {
    ...{ id, name, cwd, ...facts },
    contents: result.key.files ?? '',
    made: entries().filter((path) => !before.has(path)),
    filesWithAbsolutePath: scan.filesWithAbsolutePath,
    reads: { files, folders: listed, isComplete, ...scripts },
  };
}

function unfitFor(failure: unknown): unknown {
  if (codeOf(failure) !== 'step_failed') return failure;
  const lines = messageOf(failure).split('\n');
  const last = lines.findLast((line) => /\berr(or)?\b|ERR_/i.test(line) && !/\blog\b/.test(line)) ?? lines.at(-1) ?? '';
  const remedy = "A spare has no task's name, ports or databases. If the cause was another, run `isolate warm` again.";
  return new UnfitInstall(`it failed in a spare (${redact(last.trim()).slice(0, 200)})`, remedy, { isFailure: true });
}

const buildCaches = pathPattern('buildCaches');

/** Throws if what was made `since` would be wrong in a task. */
function scanMade(checkout: Checkout, since: number, skip: (path: string) => boolean): Scan {
  const root = checkout.worktree.path;
  const scan = scanForPlace(checkout, { since, skip });
  const finds = scan.finds.filter(({ path }) => {
    const cache = buildCaches.exec(path);
    if (cache) rmSync(join(root, path.slice(0, cache.index + cache[0].length)), { recursive: true, force: true });
    return !cache;
  });
  const isThere = (path: string): boolean => !buildCaches.test(path) || entryAt(join(root, path)) !== undefined;
  const files = scan.files.filter(isThere);

  // A store keeps a list of the projects that link into it.
  const leadsOut = (link: string): boolean =>
    !isWithin(root, resolve(root, dirname(link), readlinkSync(join(root, link))));
  const link = scan.links.find((path) => packageFolderOf(dirname(path)) && isThere(path) && leadsOut(path));
  if (link) {
    const remedy = "That takes packages which are all inside the task: no global store, `link:` or Yarn's pnpm linker.";
    throw new UnfitInstall(`${link} is a link that leads out of the checkout`, remedy);
  }
  const find = finds.find(({ kind }) => kind !== 'port') ?? finds[0];
  if (find) {
    const port = find.kind === 'port' ? absentPort(root, files) : undefined;
    throw new UnfitInstall(`${find.path} holds ${find.holds}`, remedyFor(find), { port });
  }
  return { ...scan, files, filesWithAbsolutePath: scan.filesWithAbsolutePath.filter(isThere) };
}

const remedyFor = ({ kind }: Find): string =>
  kind === 'path'
    ? 'Use a prebuilt package if it is compiled, or move the script that writes it to a `setup` step.'
    : 'Move the script that writes it to a `setup` step.';
