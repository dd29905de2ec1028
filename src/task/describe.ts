import { taskVariables } from '../resources/env/variables.js';
import { databaseUrls, partsOf } from '../resources/postgres/urls.js';
import type { Job } from '../state/job.js';
import type { TaskInfo } from '../types.js';
import { inspectServices } from './services.js';
import { mapValues, summarise } from './summary.js';

export async function describe(job: Job, stale: string[]): Promise<TaskInfo> {
  const { repo, task, progress } = job;
  return {
    ...(await summarise(repo, task)),
    databases: mapValues(databaseUrls(task), (url) => ({ name: partsOf(url).name, url })),
    services: await inspectServices(job),
    env: taskVariables(task),
    stale,
    notices: progress.notices,
  };
}
