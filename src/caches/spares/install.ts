import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { installStep } from '../../resources/dependencies/install.js';
import { markProvisional } from '../../resources/dependencies/provisional.js';
import { environmentFor } from '../../resources/env/inherited.js';
import type { TaskRecord } from '../../state/record.js';
import type { SpareCheckout } from '../../state/spares.js';
import { tagVariable } from '../../state/tags.js';
import { entryAt } from '../../system/files.js';
import { fingerprint } from '../../system/inputs.js';
import { runProgram } from '../../system/program.js';
import { redact } from '../../system/secrets.js';

/** An install that needs nothing of a task's. Any other command may, so it is left to the task. */
const plainInstall = /^(pnpm (i|install)|npm (ci|install)|(yarn|bun) install)( --(?!immutable)[\w.=-]+)*$/;
const projectScript = /"(pnpm:devPreinstall|(?:pre|post)?(?:install|prepare)|prepublish|dependencies)"(?=\s*:\s*")/g;

const folderDependency = /\bfile:(?!\S+\.tgz)\S/;

export class UnfitInstall extends Error {}

/**
 * Installs in a spare, where that gives what an install in the task would. The project's own scripts may read any
 * of its files and variables, so they are held back for the task, which only pnpm can do.
 */
export async function installAhead(
  blank: TaskRecord,
  manifests: string[],
): Promise<Omit<NonNullable<SpareCheckout['install']>, 'selfAware'> | undefined> {
  const { path } = blank.worktree;
  const step = installStep(blank);
  if (!step || !plainInstall.test(step.run) || entryAt(join(path, '.gitmodules'))) return undefined;
  const [manager = '', ...install] = step.run.split(' ');
  const tag = process.env[tagVariable];
  const env = {
    ...environmentFor(blank),
    GIT_CEILING_DIRECTORIES: dirname(path),
    PWD: path,
    ...(tag && { [tagVariable]: tag }),
  };
  async function run(args: string[]): Promise<string> {
    const { status, stdout, stderr } = await runProgram(manager, args, { cwd: path, env });
    if (status === 0) return stdout;
    throw new UnfitInstall(redact(`${stdout}${stderr}`.trim().split('\n').at(-1) ?? ''));
  }

  const folders = manifests
    .map((file) => join(dirname(file), 'node_modules'))
    .filter((folder) => !entryAt(join(path, folder)));
  const texts = manifests.map((file) => ({ file, text: readFileSync(join(path, file), 'utf8') }));
  const scripted = texts.filter(({ text }) => text.search(projectScript) >= 0);
  const isPending = scripted.length > 0 && !install.includes('--ignore-scripts');
  if (isPending) {
    const major = manager === 'pnpm' ? Number.parseInt(await run(['--version']), 10) : 0;
    // That script must run before the packages are there.
    const runsFirst = scripted.some(({ text }) => text.includes('"pnpm:devPreinstall"'));
    if (runsFirst || (major !== 10 && !(major >= 12))) return undefined;
    if (major === 10) {
      // Its `rebuild` builds a dependency without the links that an install gives it, so those are built now.
      for (const { file, text } of scripted)
        writeFileSync(join(path, file), text.replace(projectScript, '"held back $1"'));
      await run(install);
      for (const { file, text } of scripted) writeFileSync(join(path, file), text);
    }
  }
  await run([...install, ...(isPending ? ['--ignore-scripts', '--config.optimisticRepeatInstall=false'] : [])]);
  markProvisional(path, folders);
  const { contents, files } = await fingerprint(path, step.inputs);
  const copiesSource = files.some(([file]) => folderDependency.test(readFileSync(join(path, file), 'utf8')));
  return { contents, isPending, copiesSource, commands: texts.flatMap(commandsIn) };
}

const binSchema = z.object({ bin: z.union([z.string(), z.record(z.string(), z.string())]) });

function commandsIn({ file, text }: { file: string; text: string }): string[] {
  try {
    const { bin } = binSchema.parse(JSON.parse(text.trim()));
    return (typeof bin === 'string' ? [bin] : Object.values(bin)).map((target) => join(dirname(file), target));
  } catch {
    // Most have none.
    return [];
  }
}
