import { explain, type IsolateError } from '../errors.js';
import { reclaimSoon } from '../lifecycle/down/reclaim.js';
import { processTable, summarise } from '../lifecycle/inspect.js';
import { Progress } from '../progress.js';
import { noteUnprepared } from '../spares/unprepared.js';
import { countChanges } from '../task/count-changes.js';
import { resolveMovedPath } from '../task/location.js';
import { openRepo } from '../task/open.js';
import { readRepoEntry, repoIds } from '../task/repo.js';
import { describeSpares } from '../task/spares.js';
import { readTasks } from '../task/tasks.js';
import type { Options, Spares, TaskSummary } from '../types.js';

export interface ListOptions extends Options {
  /** The tasks of every repository on the machine. */
  global?: boolean;
}

export interface ListedTask extends TaskSummary {
  /** How many files and folders are uncommitted. Null when git cannot tell. */
  changes: number | null;
}

export async function list(
  options: ListOptions = {},
): Promise<{ tasks: ListedTask[]; spares: Spares; notices: string[] }> {
  const progress = new Progress(options.onProgress);
  const report = (error: IsolateError): void => progress.notice(`${error.message} ${error.hint}`);
  const known = (id: string): { id: string; path: string; gitDir: string }[] => {
    try {
      const entry = readRepoEntry(id);
      return entry ? [{ id, ...entry }] : [];
    } catch (error) {
      report(explain(error));
      return [];
    }
  };
  const here = options.global ? undefined : await openRepo(options.cwd);
  const repos = here ? [here] : repoIds().flatMap(known);
  const table = processTable();
  const found = await Promise.all(
    repos.flatMap((repo) =>
      (repo.id === undefined ? [] : readTasks(repo.id, report)).map(async (record) => {
        const task = resolveMovedPath(repo, record);
        return { task, summary: await summarise(repo, task, table) };
      }),
    ),
  );
  const withFiles = found.filter(({ summary }) => summary.state === 'ready' || summary.state === 'failed');
  const changes = await countChanges(withFiles.map(({ task }) => task));
  const tasks = found.map(({ task, summary }) => ({ ...summary, changes: changes.get(task) ?? null }));
  if (here) reclaimSoon(here);
  if (here?.id) noteUnprepared(here.id, progress);
  const spares = describeSpares(repos.flatMap(({ id }) => id ?? []));
  return { tasks: tasks.sort((a, b) => a.createdAt.localeCompare(b.createdAt)), spares, notices: progress.notices };
}
