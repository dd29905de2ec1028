import { Templates } from '../../caches/templates.js';
import { IsolateError } from '../../errors.js';
import type { EnvFiles } from '../../resources/env/files.js';
import { isAppended } from '../../resources/postgres/appended.js';
import {
  createDatabase,
  type DatabaseEntry,
  dropDatabase,
  findDatabase,
  renameDatabase,
  type Source,
} from '../../resources/postgres/databases.js';
import { belongsTo, type Label, labelOf, putLabel } from '../../resources/postgres/label.js';
import { putRole, roleExists } from '../../resources/postgres/roles.js';
import { withServer } from '../../resources/postgres/server.js';
import { databaseName, draftName, partsOf, urlFor } from '../../resources/postgres/urls.js';
import type { Job } from '../../state/job.js';
import type { PostgresRecord } from '../../state/record.js';
import { beginWork, markDone } from '../steps.js';
import { InputsChanged, type Recipe, recipeFor, runStage, type Site } from './recipe.js';

/** The stages of `up` that the databases wait for. The server starts, and copies are made, in the meantime. */
export interface Milestones {
  checkedOut: Promise<EnvFiles>;
  setUp: Promise<EnvFiles>;
}

/** Gives the task each database of its profile, with the schema that its files describe. */
export function provideDatabases(job: Job, postgres: PostgresRecord, milestones: Milestones): Promise<void> {
  const keys = Object.keys(job.task.profile.databases);
  return withServer(postgres.server, job.progress, (server) =>
    server.admin.withLock(postgres.prefix, async () => {
      if (postgres.ownsRole && !(await roleExists(server, postgres.prefix))) {
        await putRole(server, postgres.prefix, partsOf(postgres.url).password);
      }
      const site = { job, postgres, server, envFiles: await milestones.checkedOut };
      const drafts = new Map<string, string | undefined>();
      for (const key of keys) drafts.set(key, await draftEarly(site, key));
      site.envFiles = await milestones.setUp;
      for (const key of keys) await provide(site, key, drafts.get(key));
    }),
  );
}

/** Copies a template that is there already, while the install runs. Gives the key of that template. */
async function draftEarly(site: Site, key: string): Promise<string | undefined> {
  if (await findDatabase(site.server, databaseName(site.postgres, key))) return undefined;
  // Inputs that match nothing yet may be made by a setup step, and are judged after it.
  const recipe = await recipeFor(site, key).catch(() => undefined);
  if (!recipe?.template || !(await templatesOf(site).has(recipe.template))) return undefined;
  await draft(site, recipe);
  return recipe.template.key;
}

async function provide(site: Site, key: string, drafted: string | undefined, attempt = 1): Promise<void> {
  const { job, postgres, server } = site;
  const recipe = await recipeFor(site, key);
  const name = databaseName(postgres, key);
  const entry = await findDatabase(server, name);
  if (entry && !belongsTo(job.task, postgres, entry)) {
    const message = `A database named ${name} exists and is not this task's, so it was left alone.`;
    throw new IsolateError('in_the_way', message, 'Rename that database, or tear the task down and make it again.');
  }
  try {
    await (entry ? update(site, recipe, entry) : create(site, recipe, drafted));
  } catch (error) {
    if (!(error instanceof InputsChanged) || attempt === 3) throw error;
    await provide(site, key, undefined, attempt + 1);
  }
}

const templatesOf = ({ server, job }: Site): Templates => new Templates(server, job.repo.id);

async function draft(site: Site, { key, template }: Recipe): Promise<void> {
  const { job, postgres, server } = site;
  const name = draftName(postgres, key);
  const owner = postgres.ownsRole ? postgres.prefix : server.user;
  const copy = (source?: Source): Promise<void> =>
    job.progress.step(`database ${key}`, async () => {
      await dropDatabase(server, name);
      await createDatabase(server, name, owner, source);
    });
  await (template ? templatesOf(site).use(template, copy) : copy());
}

/** The database takes its name last, so one that has its name is whole. */
async function create(site: Site, recipe: Recipe, drafted: string | undefined): Promise<void> {
  const { job, postgres, server } = site;
  const { key, template, rest } = recipe;
  const name = draftName(postgres, key);
  beginWork(job);
  if (!template || template.key !== drafted) await draft(site, recipe);
  for (const stage of rest) await runStage(site, key, stage, urlFor(postgres.url, { database: name }));
  await putLabel(server, name, labelFor(job, recipe));
  await renameDatabase(server, name, databaseName(postgres, key));
  markMigrated(job, recipe);
}

async function update(site: Site, recipe: Recipe, entry: DatabaseEntry): Promise<void> {
  const { job, postgres, server } = site;
  const { key, migrate, seed } = recipe;
  const url = urlFor(postgres.url, { database: entry.name });
  const label = labelOf(entry) ?? { isolate: job.task.id };
  const wanted = labelFor(job, recipe);

  if (migrate && (!migrate.step.inputs || label.migrated?.key !== migrate.key)) {
    const before = label.migrated?.files ?? [];
    const isSame = JSON.stringify(before) === JSON.stringify(migrate.files);
    if (migrate.step.inputs && before.length > 0 && !isSame && !isAppended(before, migrate.files)) {
      job.progress.notice(
        `The schema of ${key} is stale: its migration files changed other than by adding to the end. For a fresh database, tear the task down and bring it back with \`isolate up\`.`,
      );
      return;
    }
    await runStage(site, key, migrate, url);
    await putLabel(server, entry.name, { ...label, migrated: wanted.migrated });
  }
  markMigrated(job, recipe);
  if (seed && (label.seeded === undefined || (seed.step.inputs && label.seeded !== seed.key))) {
    await runStage(site, key, seed, url);
    await putLabel(server, entry.name, wanted);
  }
}

function labelFor({ task }: Job, { migrate, seed }: Recipe): Label {
  return { isolate: task.id, migrated: migrate && { key: migrate.key, files: migrate.files }, seeded: seed?.key };
}

function markMigrated(job: Job, { key, migrate }: Recipe): void {
  if (migrate) markDone(job, `databases.${key}`, migrate);
  else delete job.task.done[`databases.${key}`];
}
