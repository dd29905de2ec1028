// Once a step has written to a person's file, its times are the step's. But a database that was migrated keeps its rows.
import { dirname } from 'node:path';
import { areaFinder, isInPackages } from '../../resources/dependencies/disposable.js';
import type { TaskRecord } from '../../task/record.js';
import { saveTask } from '../../task/tasks.js';

const listedLimit = 200;

export function noteEdited(task: TaskRecord, paths: string[]): void {
  if (paths.length === 0) return;
  const [all, areaOf] = [[...new Set([...(task.edited ?? []), ...paths])], areaFinder(task.worktree.path)];
  // A dependency's file counts only by its own name.
  const named = new Set(all.filter((path) => isInPackages(path) || areaOf(path)?.kind === 'environment'));
  let places = new Set(all.filter((path) => !named.has(path)));
  // Every command reads the record, so folders stand for a long list.
  while (places.size > listedLimit) places = new Set([...places].map((place) => dirname(place)));
  task.edited = [...places, ...named];
  saveTask(task);
}

export const wasEdited = ({ edited = [] }: TaskRecord, path: string): boolean =>
  edited.some((place) => place === '.' || place === path || path.startsWith(`${place}/`));
