import { posix } from 'node:path';
import { parse as parseYaml } from 'yaml';
import * as z from 'zod/mini';
import { detectProject, installCommand } from '../resources/dependencies/ecosystems/node/managers.js';
import { quoteForShell } from '../system/shell.js';
import type { Draft } from './draft.js';
import { draftGenerators, generatedByAll, withoutOwnOutputs } from './generators.js';
import { buildStep, librariesOf, needsBuild } from './libraries.js';
import { type Package, type Project, readData } from './project.js';
import { type Command, commandsOf, inFolder, runScript } from './scripts.js';
import type { Server } from './servers.js';

const turboTasks = z.optional(
  z.record(z.string(), z.object({ dependsOn: z.optional(z.array(z.string())), persistent: z.optional(z.boolean()) })),
);
const turboSchema = z.catch(z.object({ tasks: turboTasks, pipeline: turboTasks }), {});

export function draftInstalls(draft: Draft, project: Project, servers: Server[]): void {
  const top = detectProject(project.root);
  const install = top && installCommand(top);
  if (install) draft.guess(`Dependencies are installed with \`${install}\`.`);
  if (install && !top.lockfile) draft.leave('There is no lockfile, so tasks may get different versions. Commit one.');
  // The install at the top does not cover packages outside a workspace.
  const isNeeded = (pkg: Package): boolean =>
    servers.some((server) => server.pkg === pkg || librariesOf(project, server.pkg).includes(pkg)) ||
    /migrat/.test(JSON.stringify(pkg.scripts));
  const folders = project.packages.filter((pkg) => pkg.hasOwnLockfile && isNeeded(pkg)).map(({ folder }) => folder);
  if (folders.length === 0) return;
  const installs = [...(install ? ['.'] : []), ...folders].map((cwd) => ({ cwd }));
  const have = folders.length > 1 ? 'have lockfiles of their' : 'has a lockfile of its';
  draft.set(['dependencies'], installs, `${folders.join(', ')} ${have} own.`);
}

/** Servers run by themselves, each with its own port, so what they count on is made beforehand. */
export function draftBuilds(draft: Draft, project: Project, servers: Server[]): void {
  const turboRuns = servers
    .flatMap((server) => prerequisitesOf(project, server))
    .map((task) => task.replace(/^\^|.*#/, ''));
  const used = servers.flatMap(({ pkg }) => [...librariesOf(project, pkg), pkg]);
  for (const pkg of new Set([...project.packages.filter(({ folder }) => folder === '.'), ...used])) {
    const served = servers.filter((server) => server.pkg === pkg).map(({ script }) => script);
    const isBuilt = served.length === 0 && needsBuild(project, pkg);
    const others = turboRuns.filter((script) => script !== 'build' && script !== 'dev');
    draftGenerators(draft, project, pkg, [...served, ...others, ...(isBuilt ? ['build'] : [])]);
  }
  if (turboConfig(project, '.') !== undefined) {
    draft.set(['env', 'TURBO_ENV_MODE'], 'loose', "turbo's strict mode would hide these variables from scripts.");
    for (const server of servers) draftTurboTasks(draft, project, server);
  }
  const librariesFor = (byTurbo: boolean): Package[] => {
    const chosen = servers.filter((server) => prerequisitesOf(project, server).includes('^build') === byTurbo);
    return [...new Set(chosen.flatMap(({ pkg }) => librariesOf(project, pkg)))];
  };
  // A server that another package imports for its types needs no build.
  const byTurbo = librariesFor(true).filter((library) =>
    servers.some(({ pkg }) => pkg === library) ? needsBuild(project, library) : 'build' in library.scripts,
  );
  if (byTurbo.length > 0) {
    const run = ['turbo', 'run', 'build', ...byTurbo.map(({ name }) => `--filter=${name}`)].map(quoteForShell);
    draft.append('setup', buildStep(project, run.join(' '), byTurbo), "turbo builds the servers' libraries first.");
  }
  for (const library of librariesFor(false).filter((pkg) => needsBuild(project, pkg) && !byTurbo.includes(pkg))) {
    const step = buildStep(project, inFolder(library, runScript(library, 'build')), [library]);
    draft.append('setup', step, `${library.name} is imported from its build.`);
  }
}

function draftTurboTasks(draft: Draft, project: Project, server: Server): void {
  const { name } = server.pkg;
  if (!name) return;
  const tasks = turboConfig(project, '.');
  const neverEnds = (task: string): boolean =>
    /^\^?dev$|studio|watch/.test(task) || tasks?.[task.replace(/^\^/, '')]?.persistent === true;
  // Libraries' builds and migrations have steps of their own.
  const hasOwnStep = (task: string): boolean => /^\^build$|migrat|push|seed|deploy/.test(task);
  for (const task of prerequisitesOf(project, server).filter((other) => !neverEnds(other) && !hasOwnStep(other))) {
    const filter = task.includes('#') ? [] : [`--filter=${name}${task.startsWith('^') ? '^...' : ''}`];
    const run = ['turbo', 'run', task.replace(/^\^/, ''), ...filter].map(quoteForShell).join(' ');
    const generated = generatedByAll(project, commandsOfTask(project, server.pkg, task));
    const step = generated?.outputs[0] ? { run, ...withoutOwnOutputs(generated) } : run;
    draft.append('setup', step, `turbo runs "${task}" before the "${server.script}" script of ${name}.`);
  }
}

/** What turbo runs for a task that a script of `pkg` depends on: `generate`, `^generate` or `db#generate`. */
function commandsOfTask(project: Project, pkg: Package, task: string): [Package, Command][] {
  const [, owner, script = ''] = /^\^?(?:(.*)#)?(.*)$/.exec(task) ?? [];
  const named = project.packages.filter(({ name, folder }) => (owner === '//' ? folder === '.' : name === owner));
  const packages = owner ? named : task.startsWith('^') ? librariesOf(project, pkg) : [pkg];
  return packages.flatMap((one) => commandsOf(one, script).map((command): [Package, Command] => [one, command]));
}

function prerequisitesOf(project: Project, { pkg, script }: Server): string[] {
  const top = turboConfig(project, '.');
  const candidates = [turboConfig(project, pkg.folder)?.[script], top?.[`${pkg.name}#${script}`], top?.[script]];
  return candidates.find((task) => task?.dependsOn)?.dependsOn ?? [];
}

function turboConfig(project: Project, folder: string): z.infer<typeof turboTasks> {
  const file = ['turbo.json', 'turbo.jsonc']
    .map((name) => posix.join(folder, name))
    .find((path) => project.files.includes(path));
  // turbo allows comments and trailing commas. Without the comments, that is YAML.
  const withoutComments = (text: string): string => text.replace(/("(?:\\.|[^"\\])*")|\/\/.*|\/\*[\s\S]*?\*\//g, '$1');
  const config =
    file &&
    readData(project, file, (text) =>
      turboSchema.parse(parseYaml(withoutComments(text).replace(/\s+/g, ' '), { uniqueKeys: false })),
    );
  return config ? (config.tasks ?? config.pipeline ?? {}) : undefined;
}
