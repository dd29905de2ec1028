// Runs a step, and keeps what it made if any other checkout would have got the same.
import fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { messageOf } from '../../errors.js';
import { spellBytes } from '../../limits.js';
import { isTracked } from '../../steps/cache/restore.js';
import { type Change, cacheBounds, type Refusal, storeEntry } from '../../steps/cache/store.js';
import { valueFinder } from '../../steps/cache/values.js';
import {
  differences,
  digestOf,
  filesAmong,
  folderStamp,
  listAll,
  watchFirstReads,
  watchReads,
} from '../../steps/cache/watch.js';
import type { StepCommand } from '../../steps/run.js';
import { tickMs } from '../../steps/runs.js';
import { runStep } from '../../steps/step.js';
import { entryAt, isWithin } from '../../system/files.js';
import { fingerprint } from '../../system/inputs.js';
import { isTask } from '../../task/record.js';
import { isDisposable, isLitter } from '../dependencies/disposable.js';
import { valuesKey } from '../dependencies/reads.js';
import { isEnvFile, smallText } from '../env/files.js';
import { readStops } from '../fence/stops.js';
import type { CachedStep } from './cached-steps.js';
import { type GitWatch, watchGitUse } from './git-use.js';
import { contentsOf, filesNamedIn, hasEditedEnv, variablesNamedIn } from './keys.js';

const scratch = [
  /(^|\/)(\.(turbo|nx|swc|parcel-cache|rollup\.cache)|__pycache__)(\/|$)/,
  /(^|\/)node_modules\/\.(cache|tmp|vite[\w-]*|pnpm-workspace-state[\w.-]*)(\/|$)/,
  // Prisma downloads these whenever it lacks them.
  /(^|\/)node_modules\/(prisma|@prisma\/engines)\/[^/]*engine[^/]*$/,
  /(\.log|\btsbuildinfo(\.json)?|\.eslintcache|\.yarn\/install-state\.gz)$/,
];

/** Logs, and caches that only save their tools time. A step may write these besides its outputs. */
export const isScratch = (path: string): boolean => isLitter(path) || scratch.some((paths) => paths.test(path));

/** turbo and Nx run git for their own hashes, and take a result for good at any commit. */
const ofBuildRunner = /(^|\/)\.(turbo|nx)\//;

class Uncacheable extends Error {
  constructor(
    why: string,
    readonly remedy: string,
  ) {
    super(why);
  }
}

/** Gives nothing if the result is now in the cache. Only a failure of the step is thrown. */
export async function runAndStore(cached: CachedStep, command: StepCommand): Promise<Refusal | undefined> {
  const refusalFor = (error: unknown): Refusal => ({
    why: messageOf(error),
    remedy: error instanceof Uncacheable ? error.remedy : 'Fix that, and it is tried again.',
  });
  // The save reads files too, which must not pass for the step's reads.
  await cached.context.beforeStep?.(command.kind);
  const store = await watch(cached).catch((error: unknown) => () => Promise.reject(error));
  const git = watchGitUse(cached.context.task);
  const traced = { ...command, env: { ...command.env, ...git.env } };
  await runStep({ ...cached.context, beforeStep: undefined }, traced).catch((error: unknown) => {
    git.finish();
    throw error;
  });
  return store(git.finish()).then(() => undefined, refusalFor);
}

/** Looks at the checkout before the step, and gives what to call after it. */
async function watch(cached: CachedStep): Promise<(git: ReturnType<GitWatch['finish']>) => Promise<void>> {
  const { context, surroundings, step, key } = cached;
  const { task, repo } = context;
  const [checkout, outputs = []] = [task.worktree.path, step.outputs];
  const variables = variablesOf(cached);
  const earlierFiles = await Promise.all(cached.earlier.map((earlier) => filesAmong(checkout, earlier.outputs)));
  const reads = earlierFiles.map((files) => watchReads(checkout, files));
  const trackedReads = watchFirstReads(checkout, [...surroundings.tracked], !isTask(task));
  const [old, before, began] = [await filesAmong(checkout, outputs), listAll(checkout), Date.now()];
  // What was included, is in a submodule, or came from an install, a hook or a person.
  const known = new Set([...surroundings.tracked, ...Object.keys(task.envFiles), ...old, ...earlierFiles.flat()]);
  const others = [...before.keys()].filter((path) => !known.has(path) && !isDisposable(path) && !isScratch(path));
  const otherReads = watchFirstReads(checkout, others, false);
  // A write in the same tick as the one before it might leave a file's times as they were.
  await setTimeout(tickMs);

  return async (git) => {
    const earlier = cached.earlier.map(({ digest }, index) => (reads[index]?.() ? digest : { names: digest.names }));
    const inputs = new Set(cached.files.map(([path]) => path));
    const tracked = trackedReads();
    const readable = [...surroundings.tracked].filter((path) => entryAt(join(checkout, path))?.size);
    // `git status` reads them all, which leaves nothing to learn.
    const seen = tracked.length > readable.length * 0.9 ? [] : tracked;
    const envFiles = others.filter((path) => isEnvFile(path) && entryAt(join(checkout, path))?.isFile());
    const read = [...new Set([...seen, ...otherReads(), ...envFiles])].filter((path) => !inputs.has(path));
    if (git.hasChanged) throw new Uncacheable("it changes git's hooks or settings", 'Move that part to a later step.');
    const [stop] = readStops(task, began);
    if (stop) throw new Uncacheable(`it connects to ${stop.address}`, 'Move that part to a later step.');

    const [made, after] = [await filesAmong(checkout, outputs), listAll(checkout)];
    const declared = new Set([...old, ...made]);
    const written = differences(before, after);
    const paths = written.filter((path) => declared.has(path) || surroundings.tracked.has(path) || !isScratch(path));
    const files = paths.filter((path) => (after.get(path) ?? before.get(path)) !== folderStamp);
    for (const path of files) {
      if (before.has(path) && isTracked(surroundings.tracked, path))
        throw new Uncacheable(`it writes ${path}, which git tracks`, 'Have git ignore what the step makes.');
      if (!declared.has(path))
        throw new Uncacheable(`it writes ${path}, which is not among its \`outputs\``, 'List that there too.');
      if (isEnvFile(path)) throw new Uncacheable(`it writes the env file ${path}`, 'Move that part to a later step.');
    }
    if (files.length === 0 && made.length === 0)
      throw new Uncacheable('it makes none of its `outputs`', 'Correct them. They are from the top of the task.');
    const bytes = files.reduce((sum, path) => sum + (entryAt(join(checkout, path))?.size ?? 0), 0);
    if (bytes > cacheBounds.entryBytes)
      throw new Uncacheable(`its outputs are over ${spellBytes(cacheBounds.entryBytes)}`, 'Split the step.');

    const { files: inputsNow } = await fingerprint(checkout, step.inputs ?? []);
    if (String(inputsNow) !== String(cached.files) || hasEditedEnv(task))
      throw new Uncacheable('its `inputs` changed while it ran', 'Leave what it makes out of them.');

    const findValue = valueFinder(task);
    const changes = paths.map((path) => changeAt(checkout, path, !before.has(path), findValue));
    const values = valuesKey(variables, surroundings.inherited);
    const holdsCommit = ({ kind, path }: Change): boolean =>
      kind === 'file' && fs.readFileSync(join(checkout, path)).includes(surroundings.commit.slice(0, 7));
    const isBound = (git.hasRun && !written.some((path) => ofBuildRunner.test(path))) || changes.some(holdsCommit);
    const history = isBound ? surroundings.history : undefined;
    const needs = { earlier, files: read, contents: contentsOf(checkout, read), variables, values, history };
    storeEntry(repo.id, key, { needs, madeIn: checkout, digest: digestOf(checkout, made), changes });
  };
}

/** Those that the step's command, its scripts or its inputs name. */
function variablesOf({ context, surroundings: { tracked }, step, files }: CachedStep): string[] {
  const manifests = [...tracked].filter((path) => /(^|\/)package\.json$/.test(path));
  const paths = [...files.map(([path]) => path), ...filesNamedIn(step.run, tracked), ...manifests];
  const texts = paths.map((path) => smallText(join(context.task.worktree.path, path)));
  return [...new Set([step.run, ...texts].flatMap(variablesNamedIn))].sort();
}

function changeAt(checkout: string, path: string, isNew: boolean, findValue: ReturnType<typeof valueFinder>): Change {
  const file = join(checkout, path);
  const stats = entryAt(file);
  if (!stats) return { kind: 'removed', path, isNew };
  const refuse = (found: string | undefined): void => {
    if (found)
      throw new Uncacheable(`${path} holds ${found}`, 'Read that when the app runs, or make the file in a later step.');
  };
  refuse(findValue(Buffer.from(path)));
  if (stats.isDirectory()) return { kind: 'folder', path, isNew };
  if (stats.isSymbolicLink()) {
    const target = fs.readlinkSync(file);
    refuse(
      isWithin(checkout, resolve(dirname(file), target)) ? findValue(Buffer.from(target)) : 'a link out of the task',
    );
    return { kind: 'link', path, isNew, target };
  }
  refuse(stats.isFile() ? undefined : 'a socket or a pipe');
  const bytes = fs.readFileSync(file);
  refuse(findValue(bytes, path));
  return { kind: 'file', path, isNew, namesCheckout: bytes.includes(checkout) };
}
