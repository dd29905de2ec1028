// Migration tools write files too: a dump of the schema, or a snapshot that is named after the database.
import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { IsolateError } from '../../errors.js';
import type { Measured } from '../../steps/step.js';
import { entryAt, namesIn } from '../../system/files.js';
import { asFields, fields, git } from '../../system/git.js';
import { type Fingerprint, fingerprint } from '../../system/inputs.js';
import type { MigrationsTable } from './migrations/contents.js';

export class InputsChanged extends IsolateError {
  /** The step may have written them itself, which a second run on the same recipe will show. */
  readonly mayBeOwn: boolean;

  constructor(name: string, paths: string[], mayBeOwn: boolean) {
    const hint = `If the step writes that itself, add "!${paths[0]}" to its \`inputs\`. Then run the command again.`;
    super('step_failed', `The inputs of ${name} changed while it ran: ${paths.slice(0, 3).join(', ')}.`, hint);
    this.mayBeOwn = mayBeOwn;
  }
}

type Files = Fingerprint['files'];
type NamedStep = Measured & { name: string };

/** The paths that are in only one of the lists, or have other contents. */
export function differing(before: Files, after: Files): string[] {
  const [old, now] = [new Map(before), new Map(after)];
  return [...new Set([...old.keys(), ...now.keys()])].filter((path) => old.get(path) !== now.get(path));
}

/** Judges a run that has ended. `toolTable` is the tool's table of migrations, if it has one. */
type Verdict = (toolTable: MigrationsTable | undefined) => Promise<void>;

/**
 * Tells what the steps of one recipe write from what a person edits while they run. A file is a step's own once two
 * runs in a row have written it. The database's label keeps that, so the second run is seldom needed.
 */
export class OwnWrites {
  readonly paths = new Set<string>();
  /** For each step that is on its second run, what changed in the first, and the inputs as that left them. */
  readonly #firstRuns = new Map<string, { changed: string[]; files: Files }>();
  #restores = false;
  #modifiedBefore: string[] | undefined;

  constructor(private readonly checkout: string) {}

  /** Puts back the tracked files that steps write for a template during `work`. A task that copies it has them so too. */
  async restoring(work: () => Promise<void>): Promise<void> {
    this.#restores = true;
    await work();
    const before = this.#modifiedBefore;
    if (!before || this.paths.size === 0) return;
    const paths = (await this.#modified()).filter((path) => this.paths.has(path) && !before.includes(path));
    await git(this.checkout, ['checkout-index', '--force', '--index', '-z', '--stdin'], { input: asFields(paths) });
  }

  /** Call it just before the step runs on `database`. */
  async watch(dbStep: NamedStep, database: string, known: string[], isCached = false): Promise<Verdict> {
    for (const path of known) this.paths.add(path);
    const first = this.#firstRuns.get(dbStep.name);
    this.#firstRuns.delete(dbStep.name);
    const tracked = async (): Promise<string[]> => (isCached && this.#restores ? this.#modified() : []);
    const modified = await tracked();
    if (isCached && this.#restores) this.#modifiedBefore ??= modified;
    const inputs = [...dbStep.files, ...(first?.files ?? [])].map(([path]) => path);
    const times = new Map([...inputs, ...modified].map((path) => [path, this.#timeOf(path)]));
    const isWritten = (path: string): boolean => this.#timeOf(path) !== times.get(path);
    const named = this.#namedAfter(database, inputs);

    return async (toolTable) => {
      for (const path of this.#namedAfter(database, inputs)) {
        if (!named.includes(path)) rmSync(join(this.checkout, path), { force: true });
      }
      const { files } = await fingerprint(this.checkout, dbStep.step.inputs ?? []);
      const isMigration = (path: string): boolean => toolTable?.rows.some(({ paths }) => paths.includes(path)) === true;
      // With no migrations table any input may be a migration, and only the same contents twice rule out a second edit.
      const unsettled = first && !toolTable ? differing(first.files, files) : [];
      for (const path of first?.changed ?? []) {
        if (isWritten(path) && !isMigration(path) && !unsettled.includes(path)) this.paths.add(path);
      }

      const isForeign = (path: string): boolean => !this.paths.has(path);
      const edited = [...new Set([...differing(dbStep.files, files), ...inputs.filter(isWritten)])].filter(isForeign);
      const changed = [...edited, ...(await tracked()).filter(isWritten).filter(isForeign)];
      const mayBeOwn = !first && changed.length > 0 && !edited.some(isMigration);
      if (mayBeOwn) this.#firstRuns.set(dbStep.name, { changed, files });
      if (mayBeOwn || edited.length > 0) throw new InputsChanged(dbStep.name, changed, mayBeOwn);
    };
  }

  #timeOf(path: string): number | undefined {
    return entryAt(join(this.checkout, path))?.mtimeMs;
  }

  /** The files beside the inputs that have the database's name in theirs. */
  #namedAfter(database: string, inputs: string[]): string[] {
    return [...new Set(inputs.map(dirname))].flatMap((folder) =>
      namesIn(join(this.checkout, folder))
        .filter((name) => name.includes(database) && entryAt(join(this.checkout, folder, name))?.isFile())
        .map((name) => join(folder, name)),
    );
  }

  async #modified(): Promise<string[]> {
    const options = ['--name-only', '-z', '--diff-filter=M', '--ignore-submodules'];
    return fields(await git(this.checkout, ['diff', ...options]));
  }
}
