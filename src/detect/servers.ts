import { posix } from 'node:path';
import { filesOf, type Package, type Project, sideline, sourceOf, uses } from './project.js';
import { type Command, commandsOf, optionOf, textOf, unquote } from './scripts.js';
import { type EnvFile, settingsIn, variablesReadBy } from './settings.js';

interface Framework {
  title: string;
  command: RegExp;
  defaultPort: number;
  /** Flags to put after `--port <n>`. A framework without them takes `PORT` from its environment. */
  portFlags?: string[];
  /** How it comes by its port, for the profile's comment. */
  remark: string;
}

const flagged = (title: string, command: RegExp, defaultPort: number, ...portFlags: string[]): Framework => ({
  title,
  command,
  defaultPort,
  portFlags,
  remark: 'takes its port only from a flag',
});

const frameworks: Framework[] = [
  {
    title: 'Next',
    command: /^next( dev\b| -|$)/,
    defaultPort: 3000,
    remark: 'takes PORT from here, never from a file',
  },
  flagged('Vite', /^vite(?! (build|preview|optimize)\b)( |$)/, 5173, '--strictPort'),
  flagged('Vite', /^(react-router dev|remix vite:dev)\b/, 5173, '--strictPort'),
  flagged('Astro', /^astro dev\b/, 4321),
  { title: 'Nuxt', command: /^nux[ti] dev\b/, defaultPort: 3000, remark: 'takes PORT from here' },
];

const nodeRunner = /^(node|nodemon|tsx|ts-node|ts-node-dev|tsnd|node-dev|bun|nest start|fastify start|sails lift)( |$)/;
const serverLibraries = [
  'express',
  'fastify',
  'koa',
  'hono',
  'elysia',
  'restify',
  'sails',
  '@hapi/hapi',
  '@nestjs/core',
  '@adonisjs/core',
  '@feathersjs/feathers',
  '@loopback/rest',
];
const sailsPort = 1337;
const portKey = /^((APP|API|SERVER|HTTP|WEB|BACKEND|NODE)_)?PORT$/;
const listens = /\.listen\(|\bserve\(/;
const devScripts = ['dev', 'start:dev', 'develop', 'serve', 'start'];

export interface Server {
  /** Names its process and its port. */
  name: string;
  pkg: Package;
  /** The package's dev script, and the command in it that serves. */
  script: string;
  command: Command;
  /** Undefined for a plain Node server. */
  framework?: Framework;
  /** Where it listens in the main checkout. */
  usualPort?: number;
  /** The variable that gives it its port. Undefined if the port seems to be fixed in its code. */
  portVariable?: string;
}

/** Finds the dev servers. The first is the one that a person opens in the browser. */
export function findServers(project: Project, envFiles: EnvFile[]): Server[] {
  const servers = project.packages.flatMap((pkg) => serversOf(project, pkg, envFiles));
  const rank = ({ pkg, framework }: Server): number =>
    (framework ? 0 : 2) + (/^(\.|web|app|client|frontend)$/.test(posix.basename(pkg.folder)) ? 0 : 1);
  servers.sort((a, b) => rank(a) - rank(b));

  const taken = new Set(['first', 'last']);
  for (const [index, server] of servers.entries()) {
    const folderName = posix.basename(server.pkg.folder).toLowerCase();
    const slug = folderName.replace(/[^a-z\d]+/g, '-').replace(/^[^a-z]+|-$/g, '');
    const base = (servers.length > 1 && slug) || (index === 0 || server.framework ? 'web' : 'api');
    server.name = base;
    for (let count = 2; taken.has(server.name); count++) server.name = `${base}-${count}`;
    taken.add(server.name);
  }
  return servers;
}

export function frameworkOf(command: Command): Framework | undefined {
  return frameworks.find((candidate) => candidate.command.test(textOf(command)));
}

export function devScriptOf(pkg: Package): string | undefined {
  return devScripts.find((name) => pkg.scripts[name]);
}

function serversOf(project: Project, pkg: Package, envFiles: EnvFile[]): Server[] {
  const script = devScriptOf(pkg);
  if (!script) return [];
  const commands = commandsOf(pkg, script);
  const settings = settingsIn(envFiles.filter(({ folder }) => folder === pkg.folder || folder === '.'));
  const found: Server[] = [];

  for (const command of commands) {
    const framework = frameworkOf(command);
    if (!framework) continue;
    const config = filesOf(project, pkg).find((file) => /^(vite|astro|nuxt)\.config\./.test(file));
    const configured = config && /\bport:\s*(\d+)/.exec(sourceOf(project, pkg.folder, config))?.[1];
    const usualPort = portIn(command) ?? (Number(configured) || framework.defaultPort);
    found.push({ name: '', pkg, script, command, framework, usualPort, portVariable: 'PORT' });
  }

  // Earlier Node commands prepare things. Beside a framework, one counts only if its own file listens or it watches.
  const runners = commands.filter((command) => nodeRunner.test(textOf(command)) && !/^bun run -/.test(textOf(command)));
  const entryOf = (command: Command): string =>
    filesRunBy(pkg, command)
      .map((file) => sourceOf(project, pkg.folder, file))
      .join('\n');
  const command =
    runners.findLast((runner) => listens.test(entryOf(runner))) ??
    runners.findLast((runner) => found.length === 0 || /nodemon|watch/.test(textOf(runner)));
  if (!command) return found;

  const entry = entryOf(command);
  if (!listens.test(entry) && !uses(pkg, ...serverLibraries)) return found;
  const listening = listens.test(entry) ? entry : listeningSource(project, pkg);
  const portVariable = portVariableIn(`${entry}\n${listening}`, configuredPortKey(project, pkg, settings));
  const inCode = /PORT\b.{0,12}(?:\|\||\?\?)\s*["']?(\d+)|\.listen\(\s*(\d+)|\bport\s*[=:]\s*(\d+)/i.exec(listening);
  const usualPort =
    portIn(command) ??
    (Number(settings.get(portVariable ?? '')) ||
      Number(inCode?.slice(1).find(Boolean)) ||
      (uses(pkg, 'sails') ? sailsPort : undefined));
  return [...found, { name: '', pkg, script, command, usualPort, portVariable }];
}

/** The words that may name a file. A bare `nodemon`, and `node .`, run the package's main file. */
function filesRunBy(pkg: Package, { words }: Command): string[] {
  const runsMain = words.length === 1 || words.at(-1) === '.';
  return runsMain ? [pkg.main ?? 'index.js'] : words.map(unquote);
}

function listeningSource(project: Project, pkg: Package): string {
  return filesOf(project, pkg)
    .filter((file) => /(^|\/)((server|main|index|app|start)\.[cm]?[jt]s|www)$/.test(file) && !sideline.test(file))
    .map((file) => sourceOf(project, pkg.folder, file))
    .filter((source) => listens.test(source))
    .join('\n');
}

/** For a server that takes its port from a configuration module: the variable that both that and the env files name. */
function configuredPortKey(project: Project, pkg: Package, settings: Map<string, string>): string | undefined {
  const keys = [...settings.keys()].filter((key) => portKey.test(key));
  if (keys.length === 0) return undefined;
  const words = filesOf(project, pkg)
    .filter((file) => /config|\benv\b|settings/.test(file) && /\.[cm]?[jt]s$/.test(file) && !sideline.test(file))
    .flatMap((file) => sourceOf(project, pkg.folder, file).match(/\w*PORT\b/g) ?? []);
  const named = keys.filter((key) => words.includes(key));
  // A server's configuration may also name the port of the web application in front of it.
  return named.find((key) => key === 'PORT') ?? named.find((key) => key !== 'WEB_PORT');
}

function portVariableIn(source: string, configured: string | undefined): string | undefined {
  const read = variablesReadBy(source).filter((key) => portKey.test(key));
  if (read.length > 0) return read.includes('PORT') ? 'PORT' : read[0];
  return /\.listen\(\s*(\{\s*port:\s*)?\d|\b(const|let|var) port\s*=\s*\d/i.test(source)
    ? undefined
    : (configured ?? 'PORT');
}

/** The port that a script asks for. */
function portIn(command: Command): number | undefined {
  const assigned = command.prefix.map((word) => /^\w*PORT=["']?(\d+)/.exec(word)?.[1]).find(Boolean);
  return Number(optionOf(command, '--port', '-p')) || Number(assigned) || undefined;
}
