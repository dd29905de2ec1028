import { earlyValues, expand, referencesIn, textsIn } from '../../profile/references.js';
import type { Step } from '../../profile/schema.js';
import { measure } from '../../steps/step.js';
import { hash } from '../../system/hash.js';
import { fingerprint } from '../../system/inputs.js';
import { lockfileNames } from '../dependencies/ecosystems/index.js';
import { applyStep, type DatabaseStep } from './apply-step.js';
import { editionOf } from './cache-records.js';
import type { DatabaseContext } from './context.js';
import { engineOf } from './engines/index.js';
import type { BuildMetadata } from './label.js';
import { journalOf, whyNotAppended } from './migrations/appended.js';
import { InputsChanged, OwnWrites } from './own-writes.js';
import { differences, envFilesKey, envFilesOf, findVariant, type StepValues, stepValues } from './sharing/values.js';
import { type Layer, TemplateUnfit } from './templates.js';

/** How one database is built from the task's files as they are now. */
export interface Recipe {
  key: string;
  migrate: DatabaseStep | undefined;
  seed: DatabaseStep | undefined;
  writes: OwnWrites;
  /** The top of the steps that are cached. */
  template: Layer | undefined;
  /** The steps that run for each task, on its copy of the template. */
  rest: DatabaseStep[];
  /** Whether one of those stores the name or the login of its database. */
  needsOwnName: boolean;
  /** The env files that it was made for, and their key. */
  envFiles: { paths: string[]; key: string };
}

/** The URL of the database that this one starts as a copy of. */
export function sourceOf({ task, databases }: DatabaseContext, key: string): string | undefined {
  const from = task.profile.databases[key]?.from;
  return from && engineOf(databases.server).completeUrl(expand(from, earlyValues(task)), `databases.${key}.from`);
}

/** `edition` asks for another copy of `from` than the current one. */
export async function recipeFor(context: DatabaseContext, key: string, edition?: string): Promise<Recipe> {
  const { task } = context;
  const checkout = task.worktree.path;
  const writes = new OwnWrites(checkout);
  const stepFor = async (kind: DatabaseStep['kind']): Promise<DatabaseStep | undefined> => {
    const step = task.profile.databases[key]?.[kind];
    if (!step) return undefined;
    const name = `${kind} ${key}`;
    const measured = await measure(task, name, withoutOwnFiles(context, step));
    const journal = journalOf(checkout, measured.files);
    return { ...measured, kind, name, database: key, journal, command: hash(step.run, 12), writes };
  };
  const [migrate, seed] = [await stepFor('migrate'), await stepFor('seed')];
  const rest = [migrate, seed].filter((dbStep) => dbStep !== undefined);
  const { contents: lockfile } = await fingerprint(checkout, lockfileNames);
  const variables = [task.profile.env, task.profile.envFiles];
  const values = earlyValues(task);
  const references = [...textsIn(variables)].flatMap(([, text]) => referencesIn(text));
  const hostValues = references.filter((name) => name.startsWith('hostEnv.')).map((name) => values[name]);
  const paths = await envFilesOf(task);
  const envFiles = { paths, key: envFilesKey(task, paths) };
  const environment = [lockfile, variables, hostValues, envFiles.key];
  let known: StepValues | undefined;
  const current = (): StepValues => (known ??= stepValues(task, paths));
  const fits = (metadata: BuildMetadata): boolean => differences(metadata, current).length === 0;

  let template = copyLayer(context, key, edition);
  let needsOwnName = false;
  while (rest[0]?.step.inputs) {
    const dbStep = rest[0];
    const first = hash([template?.key, dbStep.kind, dbStep.key, dbStep.journal, environment]);
    const variant = await findVariant(context, first, current);
    if ('needs' in variant) {
      needsOwnName = variant.needs === 'database';
      break;
    }
    rest.shift();
    // A command that names values may give another result in each task.
    const isPlain =
      !template &&
      dbStep.kind === 'migrate' &&
      referencesIn(dbStep.step.run).every((name) => name.startsWith('databases.'));
    const lineage = isPlain ? hash([dbStep.command, environment]) : undefined;
    const continues = (older: BuildMetadata): boolean =>
      older.lineage === lineage && !!older.migrated && !whyNotAppended(older.migrated, dbStep) && fits(older);
    template = {
      key: variant.key,
      database: key,
      below: template,
      fits,
      continues: lineage ? continues : undefined,
      async build(target, metadata, asSuperuser) {
        const { judgeStep } = await import('./sharing/judge.js');
        return judgeStep(context, dbStep, target, variant.rival, () =>
          applyStep(context, dbStep, target, metadata, { asSuperuser, isCached: true, lineage }),
        );
      },
    };
  }
  return { key, migrate, seed, writes, template, rest, needsOwnName, envFiles };
}

/** A file that is named after one of our databases is a tool's note on it, whoever ran the tool, and no input. */
function withoutOwnFiles({ databases }: DatabaseContext, step: Step): Step {
  if (!step.inputs || step.inputs.every((input) => /^[\w-]+\.\w+$/.test(input))) return step;
  return { ...step, inputs: [...step.inputs, `!**/*{${databases.prefix},isolate_template}_*`] };
}

function copyLayer(context: DatabaseContext, key: string, edition?: string): Layer | undefined {
  const source = sourceOf(context, key);
  if (!source) return undefined;
  return {
    key: hash([source, edition ?? editionOf(context.repo.id, source)]),
    database: key,
    build: (target) =>
      context.progress.step(`copy ${key}`, async () => {
        const refusedSettings = await context.server.import(source, target);
        return { copiedAt: new Date().toISOString(), refusedSettings };
      }),
  };
}

/** Gives `work` the recipe, and a new one when the files were edited under it or a template turned out not to fit. */
export async function withRecipe<T>(
  context: DatabaseContext,
  key: string,
  work: (recipe: Recipe) => Promise<T>,
  edition?: string,
): Promise<T> {
  let recipe = await recipeFor(context, key, edition);
  for (let [edits, misfits, repeats] = [0, 0, 0]; ; ) {
    try {
      return await work(recipe);
    } catch (error) {
      if (error instanceof InputsChanged && error.mayBeOwn && ++repeats < 5) continue;
      const goesOn = error instanceof InputsChanged ? ++edits < 3 : error instanceof TemplateUnfit && ++misfits < 20;
      if (!goesOn) throw error;
      recipe = await recipeFor(context, key, edition);
    }
  }
}
