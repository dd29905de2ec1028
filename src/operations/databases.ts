import { IsolateError } from '../errors.js';
import { reportStale, withResources } from '../lifecycle/registry.js';
import { limits } from '../limits.js';
import { assemble, markMigrated, markSchema, putInPlace } from '../resources/databases/assemble.js';
import { saveEdition } from '../resources/databases/cache-records.js';
import { chooseKey } from '../resources/databases/choose.js';
import { type DatabaseContext, findOwn, withDatabases } from '../resources/databases/context.js';
import { holdTask } from '../resources/databases/hold.js';
import { type Recipe, sourceOf, withRecipe } from '../resources/databases/recipe.js';
import { requireSnapshot, restoreSnapshot, snapshotsOf, takeSnapshot } from '../resources/databases/snapshots.js';
import type { DatabaseList, DatabaseOptions, DatabaseResult, SnapshotOptions } from '../resources/databases/types.js';
import { hash, randomId } from '../system/hash.js';
import { databaseName } from '../task/databases.js';
import { openTask } from '../task/open.js';
import { isTask } from '../task/record.js';
import type { TaskContext } from '../task/tasks.js';
import { savingEdits } from '../workspace/keep-edits.js';

/** An untrusted task has no profile yet, which must not be taken for one with no database. */
async function openTrusted(options: DatabaseOptions): Promise<TaskContext> {
  const context = await openTask(options);
  if (context.task.worktree.untrusted) await (await import('../task/ready.js')).requireReady(context);
  return context;
}

const withLockedDatabases = <T>(context: TaskContext, work: (context: DatabaseContext) => Promise<T>): Promise<T> =>
  holdTask(withResources(context), (locked) => savingEdits(locked, (saving) => withDatabases(saving, work)));

/** Runs `work` on one database of a task. It gives the name of the snapshot that it concerned, if any. */
async function onDatabase(
  options: DatabaseOptions,
  work: (context: DatabaseContext, key: string) => Promise<string | null>,
): Promise<DatabaseResult> {
  const context = await openTrusted(options);
  chooseKey(context.task, options.database);
  return withLockedDatabases(context, async (context) => {
    const { task, progress } = context;
    const database = chooseKey(task, options.database);
    const snapshot = await work(context, database);
    const name = databaseName(context.databases, database);
    return { task: task.name, database, name, snapshot, notices: progress.notices };
  });
}

function startOver(context: DatabaseContext, key: string, edition?: string): Promise<null> {
  const build = async (recipe: Recipe): Promise<null> => {
    await assemble(context, recipe, { swapIn: () => putInPlace(context, key) });
    await markMigrated(context, recipe);
    return null;
  };
  return withRecipe(context, key, build, edition);
}

/** Replaces a database with a new one, as the task's files describe it now. */
export const resetDatabase = (options: DatabaseOptions = {}): Promise<DatabaseResult> => onDatabase(options, startOver);

/** Copies `from` again, and resets the database to that. Later tasks start from the new copy too. */
export function pullDatabase(options: DatabaseOptions = {}): Promise<DatabaseResult> {
  return onDatabase(options, async (context, key) => {
    const source = sourceOf(context, key);
    if (!source) {
      const hint = `Set \`databases.${key}.from\` in the profile and run \`isolate up\`, or choose another with --database.`;
      throw new IsolateError('usage', `${key} is not a copy of another database.`, hint);
    }
    const edition = randomId(12);
    await startOver(context, key, edition);
    saveEdition(context.repo.id, source, edition);
    return null;
  });
}

export async function snapshotDatabase(options: SnapshotOptions = {}): Promise<DatabaseResult> {
  const { snapshot } = options;
  if (snapshot !== undefined && (!/^\P{C}+$/u.test(snapshot) || [...snapshot].length > limits.snapshotCharacters)) {
    const hint = `Use 1 to ${limits.snapshotCharacters} printable characters.`;
    throw new IsolateError('invalid_name', 'A snapshot cannot have that name.', hint);
  }
  return onDatabase(options, async (context, key) => {
    const entry = await findOwn(context, databaseName(context.databases, key));
    if (entry) return takeSnapshot(context, key, entry, snapshot);
    throw new IsolateError('task_not_ready', `${key} does not exist.`, `Run \`isolate up ${context.task.name}\`.`);
  });
}

export function restoreDatabase(options: SnapshotOptions = {}): Promise<DatabaseResult> {
  return onDatabase(options, async (context, key) => {
    const snapshot = await requireSnapshot(context, key, options.snapshot);
    // The snapshot's schema may be behind the files. After a crash either may be in place, so that counts as stale.
    markSchema(context, key, '');
    await restoreSnapshot(context, snapshot);
    markSchema(context, key, hash(snapshot.label.migrated?.files ?? []));
    if (isTask(context.task)) await reportStale({ ...context, task: context.task });
    return snapshot.name;
  });
}

export function discardSnapshot(options: SnapshotOptions & { snapshot: string }): Promise<DatabaseResult> {
  return onDatabase(options, async (context, key) => {
    const { name, holder } = await requireSnapshot(context, key, options.snapshot ?? '');
    await context.server.drop(holder);
    return name;
  });
}

/** The databases of a task, each with its snapshots. */
export async function listDatabases(options: DatabaseOptions = {}): Promise<DatabaseList> {
  const context = await openTrusted(options);
  const { task } = context;
  const keys =
    options.database === undefined ? Object.keys(task.profile.databases) : [chooseKey(task, options.database)];
  const databases: DatabaseList['databases'] = {};
  if (keys.length === 0) return { task: task.name, databases };
  await withLockedDatabases(context, async (context) => {
    const { server } = context;
    for (const key of keys) {
      const name = databaseName(context.databases, key);
      const snapshots = [];
      for (const { name, createdAt, automatic, holder } of await snapshotsOf(context, key)) {
        snapshots.push({ name, createdAt, automatic, bytes: await server.sizeOf(holder) });
      }
      databases[key] = { name, bytes: (await findOwn(context, name)) ? await server.sizeOf(name) : null, snapshots };
    }
  });
  return { task: task.name, databases };
}
