import type { Layer } from '../../caches/templates.js';
import { IsolateError } from '../../errors.js';
import { lockfileNames } from '../../resources/dependencies/install.js';
import { type EnvFiles, writeEnvFiles } from '../../resources/env/files.js';
import { countObjects } from '../../resources/postgres/databases.js';
import type { Server } from '../../resources/postgres/server.js';
import type { Job } from '../../state/job.js';
import type { PostgresRecord } from '../../state/record.js';
import { hash } from '../../system/hash.js';
import { fingerprint } from '../../system/inputs.js';
import { beginWork, type Measured, measure, run } from '../steps.js';

/** What work on a task's databases needs at hand. */
export interface Site {
  job: Job;
  postgres: PostgresRecord;
  server: Server;
  envFiles: EnvFiles;
}

export type Stage = Measured & { kind: 'migrate' | 'seed' };

/** How one database is built from the task's files as they are now. */
export interface Recipe {
  key: string;
  migrate: Stage | undefined;
  seed: Stage | undefined;
  /** The top of the stages that are cached. */
  template: Layer | undefined;
  /** The stages that run for each task, on its copy of the template. */
  rest: Stage[];
}

export class InputsChanged extends IsolateError {
  constructor(name: string) {
    super(
      'step_failed',
      `The inputs of ${name} changed while it ran.`,
      'List only files that the step does not write.',
    );
  }
}

export async function recipeFor(site: Site, key: string): Promise<Recipe> {
  const { task } = site.job;
  const stageFor = async (kind: Stage['kind']): Promise<Stage | undefined> => {
    const step = task.profile.databases[key]?.[kind];
    return step && { ...(await measure(task, `${kind} ${key}`, step)), kind };
  };
  const [migrate, seed] = [await stageFor('migrate'), await stageFor('seed')];
  const rest = [migrate, seed].filter((stage) => stage !== undefined);
  const { contents: lockfile } = await fingerprint(task.worktree.path, lockfileNames);
  const surroundings = [lockfile, task.profile.env, task.profile.envFiles, task.hostEnv];

  let template: Layer | undefined;
  while (rest[0]?.step.inputs) {
    const stage = rest.shift() as Stage;
    template = {
      key: hash([template?.key, stage.kind, stage.key, surroundings]),
      below: template,
      build: (name, url) => buildLayer(site, key, stage, name, url),
    };
  }
  return { key, migrate, seed, template, rest };
}

async function buildLayer(site: Site, key: string, stage: Stage, database: string, url: string): Promise<void> {
  const { job, server } = site;
  const name = `${stage.kind} ${key}`;
  const before = stage.kind === 'migrate' ? await countObjects(server, database) : undefined;
  await runStage(site, key, stage, url);
  if ((await measure(job.task, name, stage.step)).touches !== stage.touches) throw new InputsChanged(name);
  if (before === undefined || (await countObjects(server, database)) > before) return;
  throw new IsolateError(
    'step_failed',
    `${name} (${stage.step.run}) succeeded and left the database empty. It may have used another database.`,
    'Set the variable that it reads under `env` in the profile, such as DATABASE_URL: ${databases.main.url}.',
  );
}

/** Runs a stage with every database reference, in the env files too, pointing at the database being built. */
export async function runStage({ job, envFiles }: Site, key: string, stage: Stage, url: string): Promise<void> {
  const viewpoint = { database: url };
  beginWork(job);
  try {
    writeEnvFiles(job, envFiles, viewpoint);
    await run(job, `${stage.kind} ${key}`, { run: stage.step.run, viewpoint });
  } finally {
    writeEnvFiles(job, envFiles);
  }
}
