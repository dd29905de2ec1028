import { hasFolder } from '../resources/worktree/location.js';
import { describe } from '../task/describe.js';
import { reportStale } from '../task/health.js';
import { openTask } from '../task/open.js';
import type { TaskInfo, TaskOptions } from '../types.js';

export async function status(options: TaskOptions = {}): Promise<TaskInfo> {
  const job = await openTask(options);
  return describe(job, hasFolder(job.task.worktree) ? await reportStale(job) : []);
}
