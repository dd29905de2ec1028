import { openTask } from '../task/open.js';
import type { TaskOptions } from '../types.js';

export async function path(options: TaskOptions = {}): Promise<string> {
  return (await openTask(options)).task.worktree.path;
}
