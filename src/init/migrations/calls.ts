import type { Package } from '../project.js';
import { type Command, commandsOf, inFolder, overridesTask, runScript, spell, textOf } from '../scripts.js';

const migrateScript = /^(db[:-])?migrat(e|ions?)([:-](deploy|latest|up|run|apply))?$/;

interface Call {
  script: string;
  command: Command;
  /** The script does more, so only this command may be run. */
  isPart: boolean;
}

/** Scripts for production, tests or starting over aim at another database, or do more than migrate. */
const otherPurpose = /\b(prod|stag|test|ci\b|e2e|reset|remote|build|start)|^(pre|post)/;

/** The commands of the scripts. Those that are a whole script come first: a longer one may start containers, or seed. */
export function callsOf(pkg: Package): Call[] {
  return Object.keys(pkg.scripts)
    .filter((script) => !otherPurpose.test(script))
    .flatMap((script) =>
      commandsOf(pkg, script).map((command, _, all) => ({ script, command, isPart: all.length > 1 })),
    )
    .filter(({ command }) => !/\.env\.(prod|stag)|--dry-run|--force-reset/.test(spell(command)))
    .sort((a, b) => Number(a.isPart) - Number(b.isPart));
}

export function scriptRunning(pkg: Package, pattern: RegExp): Call | undefined {
  return callsOf(pkg).find(({ command }) => pattern.test(textOf(command)));
}

export function namedScript(pkg: Package, except: RegExp): Call | undefined {
  const calls = callsOf(pkg).filter(
    ({ script, command, isPart }) => !isPart && migrateScript.test(script) && !except.test(textOf(command)),
  );
  // Where a project has both, `up` applies one migration and `latest` all of them.
  return calls.find(({ script }) => !script.endsWith('up')) ?? calls[0];
}

export function runOf(pkg: Package, { script, command, isPart }: Call, ...args: string[]): string {
  return isPart || overridesTask(command)
    ? toolRun(pkg, spell(command, ...args))
    : inFolder(pkg, runScript(pkg, script, ...args));
}

/** Runs a command line that starts with one of the package's programs. Those at the top are on PATH already. */
export function toolRun(pkg: Package, line: string): string {
  return inFolder(pkg, pkg.folder === '.' ? line : `PATH="$PWD/node_modules/.bin:$PATH" ${line}`);
}

export function scriptOrTool(pkg: Package, pattern: RegExp, line: string): string {
  const call = scriptRunning(pkg, pattern);
  return call ? runOf(pkg, call) : toolRun(pkg, line);
}
