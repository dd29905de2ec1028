import { codeOf, explain, IsolateError } from '../../errors.js';
import { Progress, type ProgressEvent } from '../../progress.js';
import { beginWork, type Measured, runStep } from '../../steps/step.js';
import { redact } from '../../system/secrets.js';
import type { DatabaseContext } from './context.js';
import type { Target } from './engine.js';
import type { BuildMetadata } from './label.js';
import { type Migrations, runnable } from './migrations/appended.js';
import type { Contents } from './migrations/contents.js';
import { mismatchOf } from './migrations/drift.js';
import type { OwnWrites } from './own-writes.js';

export interface DatabaseStep extends Measured, Migrations {
  kind: 'migrate' | 'seed';
  name: string;
  /** The key of its database. */
  database: string;
  /** A hash of the command alone. */
  command: string;
  writes: OwnWrites;
}

/** A `migrate` succeeded, and not on its database. */
export class WrongDatabase extends IsolateError {
  constructor(context: DatabaseContext, { name, database, step }: DatabaseStep, finding: string) {
    const message = `${name} (${redact(step.run)}) succeeded and ${finding}. It may have used another database.`;
    const hint = `Set the variable that it reads under \`env\` in the profile, such as DATABASE_URL: \${databases.${database}.url}. If its URL is in a config file, have that read the variable. Then resume with \`isolate up ${context.task.name}\`.`;
    super('step_failed', message, hint);
  }
}

interface ApplyOptions {
  asSuperuser: boolean;
  /** Whether the result becomes a template, and the lineage that this may then have. */
  isCached?: boolean;
  lineage?: string;
}

/** A failure shows fewer, and a stack trace often pushes the cause out of those. */
const linesToDiagnose = 200;

const noMigrations: Migrations = { files: [], journal: [] };

/** Runs a step on a database that has this metadata, and gives its new metadata. */
export async function applyStep(
  context: DatabaseContext,
  dbStep: DatabaseStep,
  target: Target,
  metadata: BuildMetadata,
  { asSuperuser, isCached, lineage }: ApplyOptions,
): Promise<BuildMetadata> {
  const { server } = context;
  const tools = await server.steps();
  const mustGrow = isCached && dbStep.kind === 'migrate' && !metadata.copiedAt && !metadata.migrated;
  const before = mustGrow ? await tools.inspect(target.name, noMigrations) : undefined;
  const isItsOwn = (name: string): boolean => name === target.name || isFixedName(context, name);
  const watch = dbStep.kind === 'migrate' ? await tools.watchConnections(isItsOwn) : undefined;
  const judgeWrites = await dbStep.writes.watch(dbStep, target.name, metadata.migrated?.generated ?? [], isCached);
  await runOnDatabase(context, dbStep, target);
  if (watch && !(await watch())) {
    const result = before ? ', so it left the database empty' : '';
    throw new WrongDatabase(context, dbStep, `did not connect to its database${result}`);
  }

  const after = { ...metadata, needsSuperuser: metadata.needsSuperuser || asSuperuser, lineage: undefined };
  const isSeed = dbStep.kind === 'seed';
  const contents = await tools.inspect(target.name, dbStep, isSeed ? undefined : metadata.migrated?.ledger?.table);
  const { toolTable } = contents;
  await judgeWrites(toolTable);
  const generated = dbStep.writes.paths.size > 0 ? [...dbStep.writes.paths] : undefined;
  if (isSeed)
    return afterSeed({ ...after, migrated: after.migrated && { ...after.migrated, generated } }, dbStep, contents);

  const wentElsewhere = before ? contents.objects <= before.objects : isCached && !hasGrown(metadata, dbStep, contents);
  if (wentElsewhere && !(await server.list()).some(({ name }) => isFixedName(context, name))) {
    throw new WrongDatabase(context, dbStep, 'left the database empty');
  }
  const { key, command, files, journal } = dbStep;
  const ledger = toolTable && { table: toolTable.table, rows: toolTable.rows.map(({ id }) => id) };
  return {
    ...after,
    migrated: { key, command, files, journal, shape: contents.shape, ledger, generated },
    mismatch: metadata.copiedAt && mismatchOf(dbStep, contents),
    lineage: canBeContinued(contents) ? lineage : undefined,
  };
}

/** A tool may note seeds as it does migrations, even in the same table, and then never runs one twice. */
function afterSeed(metadata: BuildMetadata, dbStep: DatabaseStep, { shape, toolTable }: Contents): BuildMetadata {
  const { migrated } = metadata;
  const known = migrated?.ledger?.table === toolTable?.table ? (migrated?.ledger?.rows ?? []) : [];
  const noted = (toolTable?.rows ?? []).filter(({ id, paths }) => paths.length > 0 && !known.includes(id));
  const rows = [...known, ...noted.map(({ id }) => id)];
  const grown = toolTable && known.length > 0 && { ledger: { table: toolTable.table, rows } };
  const notedSeeds = noted.length > 0 || metadata.notedSeeds ? dbStep.files : undefined;
  return { ...metadata, migrated: migrated && { ...migrated, shape, ...grown }, seeded: dbStep.key, notedSeeds };
}

/** Whether the migrations that an older template lacked have reached it. */
function hasGrown({ migrated }: BuildMetadata, dbStep: DatabaseStep, { toolTable }: Contents): boolean {
  if (!migrated || runnable(migrated.files).length === runnable(dbStep.files).length) return true;
  return (toolTable?.rows.length ?? 0) > (migrated.ledger?.rows.length ?? 0);
}

/** On its own server, a task may well keep its tables in a database that it made itself. */
function isFixedName({ server, databases }: DatabaseContext, name: string): boolean {
  return server.isPrivate && !/^(postgres$|template[01]$|isolate_)/.test(name) && !name.startsWith(databases.prefix);
}

/**
 * A second run gives what one run would only if the tool skips what it has applied and does not note the runs.
 * Rows outside the migrations table may come from a seed that is part of the command, which would add them again.
 */
function canBeContinued({ toolTable, filled }: Contents): boolean {
  const isPlain = toolTable?.rows.every(({ paths, hasBatch }) => paths.length > 0 && !hasBatch);
  return isPlain === true && filled.length === 1;
}

/** Runs a step with every database reference, in the env files too, pointing at the database being built. */
async function runOnDatabase(context: DatabaseContext, dbStep: DatabaseStep, { name, url }: Target): Promise<void> {
  const { server, databases } = context;
  // A template's URL needs the parameters that the task's has.
  const viewpoint = { database: url.replace(/\?.*/, '') + new URL(databases.url).search };
  const pointEnvFiles = await context.envFiles();
  const explainFailure = (await server.steps()).watchErrors(name);
  const lines: string[] = [];
  // Before the env files are changed for the step, which would look like an edit.
  await context.beforeStep?.(dbStep.kind);
  beginWork(context);
  // The step needs a connection beside ours, and some tools would wait for one in silence.
  await server.requireRoom(2);
  try {
    pointEnvFiles?.(viewpoint);
    await context.progress.step(dbStep.name, (output) => {
      const collect = (event: ProgressEvent): void => {
        if (event.type === 'notice') context.progress.notice(event.message);
        if (event.type !== 'output') return;
        if (lines.push(event.line) > linesToDiagnose) lines.shift();
        output(event.line);
      };
      const step = { kind: dbStep.kind, name: dbStep.name, run: dbStep.step.run, viewpoint };
      return runStep({ ...context, progress: new Progress(collect) }, step);
    });
  } catch (error) {
    if (codeOf(error) !== 'step_failed') throw error;
    throw await explainFailure(explain(error), lines.join('\n'));
  } finally {
    pointEnvFiles?.();
  }
}
