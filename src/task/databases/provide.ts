import type { EnvFiles } from '../../resources/env/files.js';
import { findDatabase } from '../../resources/postgres/databases.js';
import type { History } from '../../resources/postgres/label.js';
import { databaseName } from '../../resources/postgres/urls.js';
import type { Job } from '../../state/job.js';
import type { PostgresRecord } from '../../state/record.js';
import { beginWork } from '../steps.js';
import { assemble, draft, markMigrated, putInPlace, templatesOf } from './assemble.js';
import { recipeFor, withRecipe } from './recipe.js';
import { findOwn, type Site, withSite } from './site.js';

/** The stages of `up` that the databases wait for. The server starts, and copies are made, in the meantime. */
export interface Milestones {
  checkedOut: Promise<EnvFiles>;
  setUp: Promise<EnvFiles>;
}

/** A draft that is a copy of the template with this key. */
interface Early {
  template: string;
  history: History;
}

/** Gives the task each database of its profile, with the schema that its files describe. */
export function provideDatabases(job: Job, postgres: PostgresRecord, milestones: Milestones): Promise<void> {
  const keys = Object.keys(job.task.profile.databases);
  return withSite({ job, postgres, envFiles: () => milestones.setUp }, async (site) => {
    await milestones.checkedOut;
    const drafts = new Map<string, Early | undefined>();
    for (const key of keys) drafts.set(key, await draftEarly(site, key));
    await milestones.setUp;
    for (const key of keys) await provide(site, key, drafts.get(key));
  });
}

/** Copies a template that is there already, while the install runs. */
async function draftEarly(site: Site, key: string): Promise<Early | undefined> {
  if (await findDatabase(site.server, databaseName(site.postgres, key))) return undefined;
  // Inputs that match nothing yet may be made by a setup step, and are judged after it.
  const recipe = await recipeFor(site, key).catch(() => undefined);
  if (!recipe?.template || !(await templatesOf(site).find(recipe.template))) return undefined;
  return { template: recipe.template.key, history: await draft(site, recipe) };
}

function provide(site: Site, key: string, early: Early | undefined): Promise<void> {
  let unused = early;
  return withRecipe(site, key, async (recipe) => {
    const entry = await findOwn(site, databaseName(site.postgres, key));
    if (entry) await (await import('./update.js')).update(site, recipe, entry);
    else {
      const drafted = unused?.template === recipe.template?.key ? unused?.history : undefined;
      unused = undefined;
      beginWork(site.job);
      // The database takes its name last, so one that has its name is whole.
      await assemble(site, recipe, { drafted });
      await putInPlace(site, key);
    }
    markMigrated(site.job, recipe);
  });
}
