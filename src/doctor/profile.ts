import { posix } from 'node:path';
import { type Package, type Project, readProject, sourceOf } from '../profile/detect/project.js';
import { type Command, commandsOf, optionOf, textOf } from '../profile/detect/scripts.js';
import { findServers } from '../profile/detect/servers.js';
import type { DevServer, Profile } from '../profile/schema.js';
import { fingerprint } from '../system/inputs.js';
import type { Finding } from './finding.js';

const finding = (message: string, fix: string): Finding[] => [{ check: 'profile', message, fix }];

/** Finds what would fail or leak, from the profile and the project's scripts alone. */
export async function checkProfile(profile: Profile, checkout: string): Promise<Finding[]> {
  const project = await readProject(checkout);
  const findings = Object.entries(profile.processes).flatMap(([name, server]) =>
    commandsRunBy(project, server).flatMap((command) => [
      // In a container, a fixed port is the task's alone.
      ...(profile.container?.ports[server.port ?? ''] ? [] : checkPort(project, name, server, command)),
      ...checkTurbo(project, name, { ...profile.env, ...server.env }, command),
    ]),
  );
  for (const [key, { migrate, seed }] of Object.entries(profile.databases)) {
    for (const [kind, step] of Object.entries({ migrate, seed })) {
      if (!step?.inputs || (await fingerprint(checkout, step.inputs)).files.length > 0) continue;
      findings.push(...finding(`The inputs of ${kind} ${key} match no file.`, `Correct ${step.inputs.join(', ')}.`));
    }
  }
  return findings;
}

/** Follows the profile's command into the scripts of its package. */
function commandsRunBy(project: Project, { run, cwd = '.' }: DevServer): Command[] {
  const folder = posix.normalize(cwd).replace(/\/$/, '');
  const filter = /(?:--filter|-F|--workspace|-w)[ =]["']?([^\s"']+)["']? /.exec(/^p?npm /.test(run) ? run : '');
  const isChosen = ({ name, folder }: Package): boolean => name === filter?.[1] || folder.endsWith(filter?.[1] ?? '');
  const pkg = project.packages.find(filter ? isChosen : (candidate) => candidate.folder === folder);
  const own = 'the profile';
  const scripts = { ...pkg?.scripts, [own]: filter ? run.replace(filter[0], '') : run };
  return commandsOf({ ...pkg, scripts } as Package, own);
}

function checkPort(project: Project, name: string, server: DevServer, command: Command): Finding[] {
  const alone = {
    folder: '.',
    manager: 'npm',
    scripts: { dev: textOf(command) },
    dependencies: {},
    devDependencies: {},
  };
  const framework = findServers({ ...project, packages: [{ ...alone, workspaces: [], prisma: {} }] }, [])[0]?.framework;
  const given =
    optionOf(command, '--port', '-p') ?? command.prefix.findLast((word) => word.startsWith('PORT='))?.slice(5);
  const port = `\${ports.${server.port ?? '<name>'}}`;
  if (given !== undefined && /^\d+$/.test(given) && (framework || server.port)) {
    return finding(
      `${name} runs \`${textOf(command)}\` on port ${given} in every task.`,
      `Give it ${port} in its place.`,
    );
  }
  if (!framework || given !== undefined) return [];
  if (framework.portFlags) {
    const flags = ['--port', port, ...framework.portFlags].join(' ');
    return finding(`${name} runs ${framework.title}, which does not read PORT.`, `Add \`${flags}\` to its command.`);
  }
  if (server.port || server.env.PORT) return [];
  const message = `${name} runs ${framework.title}, which ignores PORT in env files, and has no \`port\`.`;
  return finding(message, `Give ${name} one of the profile's \`ports\`, such as \`port: web\`.`);
}

function checkTurbo(project: Project, name: string, env: Record<string, string>, command: Command): Finding[] {
  if (command.words[0] !== 'turbo') return [];
  const config = sourceOf(project, 'turbo.json') + sourceOf(project, 'turbo.jsonc');
  const mode = optionOf(command, '--env-mode') ?? env.TURBO_ENV_MODE ?? /"envMode"\s*:\s*"(\w+)"/.exec(config)?.[1];
  const hidden = [...new Set(['PORT', ...Object.keys(env)])].filter(
    // turbo passes on by itself what a framework shows to browsers.
    (key) => !config.includes(`"${key}"`) && !/^(NEXT_PUBLIC|VITE|PUBLIC|TURBO)_/.test(key),
  );
  if (mode === 'loose' || hidden.length === 0 || config.includes('"*"')) return [];
  const message = `${name} runs turbo in strict mode, which hides ${hidden.join(', ')} from its scripts.`;
  return finding(message, 'Add `TURBO_ENV_MODE: loose` under `env` in the profile.');
}
