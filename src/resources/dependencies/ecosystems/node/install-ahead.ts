import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { tryJson } from '../../../../system/attempt.js';
import { entryAt } from '../../../../system/files.js';
import { runProgram } from '../../../../system/program.js';
import { redact } from '../../../../system/secrets.js';
import type { Checkout } from '../../../../task/record.js';
import { type AheadRequest, type InstalledAhead, UnfitInstall } from '../../ecosystem.js';
import { detectProject, installScript } from './managers.js';
import { needsPnpmHook, pnpmArguments } from './pnpm-hook.js';
import { markProvisional } from './provisional.js';
import { readsOfScripts, readsSinceWatch, watchReads } from './reads.js';
import { privateImports } from './settings.js';

/** An install that needs nothing of a task's. Any other command may, so it is left to the task. */
const plainInstall = /^(pnpm (i|install)|npm (ci|install)|(yarn|bun) install)( --(?!immutable)[\w.=-]+)*$/;
const projectScript = new RegExp(`"(${installScript.source})"(?=\\s*:\\s*")`, 'g');

const folderDependency = /\bfile:(?!\S+\.tgz)\S/;

/** The project's own scripts may read any file or variable, so they are held back for the task. Only pnpm can do that. */
export async function installAhead(checkout: Checkout, request: AheadRequest): Promise<InstalledAhead | undefined> {
  const { install: step, inputs, env: base, listTracked } = request;
  const { path } = checkout.worktree;
  if (!plainInstall.test(step.run)) return undefined;
  const manifests = await listTracked([':(glob)**/package.json']);
  const [manager = '', ...install] = step.run.split(' ');
  if (manager === 'pnpm' && step.isPrivate && needsPnpmHook(path, inputs)) install.push(...pnpmArguments);
  const env = {
    ...base,
    ...(step.isPrivate && privateImports(checkout, inputs)),
    GIT_CEILING_DIRECTORIES: dirname(path),
    PWD: path,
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
  const tracked = await listTracked([]);
  watchReads(path, tracked);
  let runsScripts = !isPending && !install.includes('--ignore-scripts');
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
      runsScripts = true;
      for (const { file, text } of scripted) writeFileSync(join(path, file), text);
    }
  }
  await run([...install, ...(isPending ? ['--ignore-scripts', '--config.optimisticRepeatInstall=false'] : [])]);
  markProvisional(path, folders);
  const seen = readsSinceWatch(path, tracked);
  const lockfile = detectProject(path)?.lockfile ?? 'package.json';
  const copiesSource = folderDependency.test(readFileSync(join(path, lockfile), 'utf8'));
  const readsOf = (files: string[]) => ({ ...seen, ...readsOfScripts(path, runsScripts ? files : [], env) });
  return { isPending, copiesSource, commands: texts.flatMap(commandsIn), readsOf };
}

const binSchema = z.object({ bin: z.union([z.string(), z.record(z.string(), z.string())]) });

function commandsIn({ file, text }: { file: string; text: string }): string[] {
  const bin = tryJson(text, binSchema)?.bin ?? {};
  return (typeof bin === 'string' ? [bin] : Object.values(bin)).map((target) => join(dirname(file), target));
}
