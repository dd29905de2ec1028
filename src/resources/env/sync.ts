import { join } from 'node:path';
import { hostEnvironment } from '../../system/environment.js';
import { isFile } from '../../system/files.js';
import { writeWhole } from '../../system/write.js';
import { hideFromGit } from '../../task/excludes.js';
import { trackedFiles } from '../../task/git-index.js';
import { adminFolder } from '../../task/location.js';
import type { EnvCopy } from '../../task/record.js';
import type { TaskContext } from '../../task/tasks.js';
import { holdsConnectionUrl } from './connections.js';
import { type EnvFiles, envText, innerTarget, isEnvFile, isLocalEnvFile, smallText, targetOf } from './files.js';
import { copyIncluded, ignoredEntries } from './include.js';
import { createMovedPaths } from './moved-paths.js';
import { versionOf } from './originals.js';
import { type Pipes, readPipes } from './pipes.js';
import { recordCopies, refreshCopies } from './refresh.js';
import { replacementsFor } from './replacements.js';
import { assignmentsIn } from './rewrite.js';
import { applyDraft, draftEnvFiles, type EnvDraft } from './write.js';

/** The ignored files of the main checkout that the task should have. */
export interface Included {
  source: string | undefined;
  paths: string[];
}

/** A pipe is read once for each command, since its writer may ask its user each time. */
const pipesOf = new WeakMap<TaskContext, Pipes>();

/** Gives the task its included files and env files, and finds any env file that a hook or a step has made. */
export async function syncEnvFiles(context: TaskContext, { source, paths: included }: Included): Promise<EnvFiles> {
  const { task } = context;
  const { path: checkout } = task.worktree;
  const [trackedPaths, ignored] = await Promise.all([trackedFiles(task), ignoredEntries(checkout)]);
  const tracked = new Set(trackedPaths);
  const isUntracked = (path: string): boolean => !tracked.has(path);
  const pipes: Pipes =
    pipesOf.get(context) ?? (source ? await readPipes(context, source, [...tracked, ...included]) : new Map());
  pipesOf.set(context, pipes);
  const piped = [...pipes.keys()].filter((path) => pipes.get(path) !== undefined && isUntracked(path));
  const copies = included.filter((path) => isUntracked(path) && innerTarget(task, path) !== undefined);
  const declared = task.profile.envFiles.map(({ path }) => targetOf(task, path)).filter(isUntracked);
  const known = new Set(ignored);
  const fresh = [...copies, ...piped, ...declared].filter((path) => !known.has(path));
  await hideFromGit(context, fresh);

  const originals = source ? copies.filter((path) => isEnvFile(path) && isFile(join(source, path))) : [];
  if (source) copyOthers(context, source, copies, tracked);
  const candidates = [...ignored.filter(isLocalEnvFile), ...Object.keys(task.envFiles)];
  const present = candidates.filter((path) => isUntracked(path) && isFile(join(checkout, path)));
  const paths = [...originals, ...piped, ...present];
  // A step may copy an example, or a file of the main checkout, over a file that is already the task's.
  const examples = [...tracked].filter(isEnvFile).map((path) => join(checkout, path));
  const origins = [...examples, ...(source ? paths.map((path) => join(source, path)) : [])];
  const originTexts = [...origins.map(smallText), ...piped.map((path) => pipes.get(path) ?? '')];
  const copied = new Set(originTexts.flatMap((text) => assignmentsIn(text).map(({ value }) => value)));

  const versions = originals.map((path) => [path, versionOf(task, join(source ?? '', path), path)] as const);
  const texts = new Map(originals.map((path) => [path, envText(join(source ?? '', path)) ?? '']));
  for (const path of piped) texts.set(path, pipes.get(path) ?? '');
  const unread = new Set([...pipes.keys()].filter((path) => !piped.includes(path)));
  const files = { source, paths, originals: texts, unread, tracked, copied };
  const draft = draftEnvFiles(context, files);
  const hidden = [...fresh, ...paths, ...declared];
  const added = draft.files.map(({ copy }) => copy.path).filter((path) => !hidden.includes(path));
  await hideFromGit(context, added);
  keepLastCopies(context, draft);
  applyDraft(context, draft);
  if (source) {
    const others = Object.entries(task.originals ?? {}).filter(([path]) => !isEnvFile(path));
    task.originals = Object.fromEntries([...others, ...versions]);
  }
  await createMovedPaths(context, [...draft.movedPaths, ...replacementsFor(task, hostEnvironment()).movedPaths]);
  return files;
}

/** Copies the included files that are no env files, and brings earlier copies up to date. */
function copyOthers(context: TaskContext, source: string, included: string[], tracked: Set<string>): void {
  const { path: checkout } = context.task.worktree;
  const [all, made, present] = [new Set(included), new Map<string, string>(), new Map<string, string>()];
  // SQLite would apply the main checkout's journal to the task's database.
  const isStrayJournal = (path: string): boolean =>
    /-(wal|shm|journal)$/.test(path) && isFile(join(checkout, path.replace(/-\w+$/, '')));
  for (const path of included.filter((path) => !isEnvFile(path) && !isStrayJournal(path))) {
    const isCopied = copyIncluded(source, checkout, path, all);
    if (isCopied) noteConnections(context, path);
    (isCopied ? made : present).set(path, join(source, path));
  }
  recordCopies(context, made, true);
  for (const path of refreshCopies(context, tracked)) noteConnections(context, path);
  recordCopies(context, present, false);
}

/** Once an original is deleted, or emptied by a failed export, the task's copy may be the last to have its secrets. */
function keepLastCopies({ repo, task, progress }: TaskContext, draft: EnvDraft): void {
  const hasKeys = (copy?: EnvCopy): boolean => Object.keys(copy?.base ?? {}).length > 0;
  for (const { copy, text, record } of draft.files) {
    const { path, current } = copy;
    if (hasKeys(record) || !hasKeys(task.envCopies?.[path]) || current === undefined || current === text) continue;
    // Teardown saves what it finds in git's folder.
    const kept = join(adminFolder(repo, task.worktree), 'old-env-files', `${path}.${Date.now()}`);
    writeWhole(kept, current, { file: 0o600, folder: 0o700 });
    progress.notice(
      `No key of ${path} comes from the main checkout any more, so they were taken out of the task. The old copy is in ${kept}.`,
    );
  }
}

/** Only env files are rewritten, so a settings file of another kind may still lead to the main checkout's database. */
function noteConnections({ task, progress }: TaskContext, path: string): void {
  const isSettings = /\.(json|ya?ml|toml|ini|conf|properties)$/.test(path);
  if (!isSettings || !holdsConnectionUrl(smallText(join(task.worktree.path, path)))) return;
  progress.notice(`${path} holds a database URL and was copied as it is. Make the app take that from its environment.`);
}
