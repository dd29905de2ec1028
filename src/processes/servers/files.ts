import type { TaskRecord } from '../../state/record.js';
import { taskFolder } from '../../state/tasks.js';

export const serverLog = (task: TaskRecord, name: string): string => taskFolder(task, 'processes', `${name}.log`);

/** Holds one sentence on why the process is not running, when it ended by itself. */
export const failureFile = (task: TaskRecord, name: string): string => taskFolder(task, 'processes', `${name}.failure`);

/** Holds an id that each launch renews and `stop` removes, by which a waiting `start` knows that it was overruled. */
export const runFile = (task: TaskRecord, name: string): string => taskFolder(task, 'processes', `${name}.run`);
