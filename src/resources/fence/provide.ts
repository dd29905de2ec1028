import { join } from 'node:path';
import { IsolateError } from '../../errors.js';
import { textsIn } from '../../profile/references.js';
import { offeredService } from '../../profile/services.js';
import { addressesIn, spell } from '../../system/addresses.js';
import { entryAt } from '../../system/files.js';
import { protocols } from '../../system/protocols.js';
import { quoteForShell } from '../../system/shell.js';
import { writeWhole } from '../../system/write.js';
import { type Checkout, isTask } from '../../task/record.js';
import { type CheckoutContext, taskFolder } from '../../task/tasks.js';
import { isEnvFile } from '../env/files.js';
import { assignmentsIn } from '../env/rewrite.js';
import { type Allowed, allowedBy, covers } from './allowed.js';
import shim from './node-shim.sh';
import { remedyFor, stopAt } from './remedies.js';
import { isForShells, roleFor } from './roles.js';
import { fenceFolder, type Rules, saveRules } from './rules.js';
import { isExample } from './scan/files.js';
import { type Mention, mentionsIn } from './scan/mentions.js';
import { type ProjectFile, type ProjectFiles, readProjectFiles } from './scan/project-files.js';
import { forgetStops } from './stops.js';
import { unfenceable, unfenceableCause } from './unfenceable.js';
import { preloadFor } from './variables.js';
import { hintFor } from './wording.js';

/** Writes the task's rules from its profile and the project's files. `isUntouched` says that it was just checked out. */
export async function writeRules({ repo, task }: CheckoutContext, isUntouched = false): Promise<ProjectFiles> {
  const found = await readProjectFiles(repo, task, isUntouched);
  const rules = rulesFor(task, found);
  const shimFile = fenceFolder(task, 'bin', 'node');
  if (rules.needsShim && !entryAt(shimFile)) {
    const script = shim.replace('@OPTION@', () => quoteForShell(preloadFor(task)));
    writeWhole(shimFile, script, { file: 0o700, folder: 0o700 });
  }
  saveRules(task, rules);
  return found;
}

/** The same for `up`, which runs no step if a program that has no fence would reach a database outside the task. */
export async function provideFence(context: CheckoutContext, isUntouched = false): Promise<void> {
  forgetStops(context.task);
  const [stop] = unfenceable(context.task, await writeRules(context, isUntouched));
  if (stop) throw new IsolateError('fenced', unfenceableCause(stop), hintFor(stop));
}

const dropsPreload = /\bNODE_OPTIONS\s*=|node-options|nodeOptions|--(experimental-)?permission\s/;

function rulesFor(task: Checkout, { main, tracked }: ProjectFiles): Rules {
  const { name, id, profile, ports, databases, worktree } = task;
  const mentions = [...main, ...tracked].flatMap((file) => file.mentions);
  const allowed = allowedBy(task, [...main, ...tracked]);
  const fenced = fencedAddresses(task, mentions);

  // The task's server is either isolate's, or one of the user's on which only some databases are the task's.
  const [address] = addressesIn(databases?.url ?? '').map(spell);
  let sharedServer: Rules['sharedServer'];
  if (databases && address && 'url' in databases.server) {
    sharedServer = { address, prefixes: [databases.prefix, 'isolate_'], ownsRole: databases.ownsRole };
    fenced[address] ??= { owner: 'your own Postgres', remedy: remedyFor(task, { kind: 'Postgres' }), isNamed: true };
  } else if (address) delete fenced[address];

  const fixedPorts = Object.entries(profile.processes).flatMap(([server, { fixedPort, port = '' }]) =>
    fixedPort ? [[server, [fixedPort, ports.named[port] ?? 0]]] : [],
  );
  // In a checkout that is no task, a server with its cwd there is the developer's own.
  const folders = isTask(task) ? [worktree.path, taskFolder(task, 'forwards')] : [];
  const commands = [...textsIn([profile.processes, profile.setup, profile.databases])].map(([, text]) => text);
  const scripts = [...commands, ...tracked.map(({ text }) => text)];
  return {
    task: name,
    ports: { first: ports.first, last: ports.last },
    fenced,
    open: allowed,
    sharedVariables: profile.shared.map(String),
    sharedServer,
    fixedPorts: Object.fromEntries(fixedPorts),
    listenersCommand: [join(import.meta.dirname, 'listeners.cjs'), id, ...folders],
    mainValues: mainValuesIn(tracked, allowed),
    roleFor: roleFor(task, allowed, { main, tracked }),
    needsShim: scripts.some((text) => dropsPreload.test(text)),
  };
}

function mainValuesIn(tracked: ProjectFile[], allowed: Allowed[]): Rules['mainValues'] {
  const values = new Map<string, Set<string>>();
  for (const { path, text, mentions } of tracked) {
    if (!(isEnvFile(path) || isForShells(path)) || isExample(path) || mentions.length === 0) continue;
    for (const { key, value } of assignmentsIn(text)) {
      const leadsOut = mentionsIn('.env', `${key}=${value}`).some((mention) => !covers(allowed, mention));
      if (leadsOut) values.set(key, (values.get(key) ?? new Set<string>()).add(value));
    }
  }
  return Object.fromEntries([...values].map(([key, all]) => [key, [...all]]));
}

/** The addresses that a task may not reach, each with its owner and the remedy. */
function fencedAddresses(task: Checkout, mentions: Mention[]): Rules['fenced'] {
  const fenced: Rules['fenced'] = {};
  for (const { kind, ports } of protocols) {
    const stop = { owner: `the usual port of a ${kind}, and not the task's`, remedy: remedyFor(task, { kind }) };
    for (const port of ports) fenced[`localhost:${port}`] = { ...stop, isNamed: false };
  }
  for (const [server, { fixedPort: port }] of Object.entries(task.profile.processes)) {
    if (!port) continue;
    const remedy = remedyFor(task, { kind: 'server', port });
    fenced[`localhost:${port}`] = { owner: `where ${server} runs in the main checkout`, remedy, isNamed: false };
  }
  for (const mention of mostDetailed(mentions)) fenced[mention.address] = { ...stopAt(task, mention), isNamed: true };
  return fenced;
}

/** Scores a mention. A known kind counts most. Then comes what the remedy needs: a compose service, or a variable. */
function detail({ kind, variable, service, isPortAlone }: Mention): number {
  const needsCompose = service !== undefined && kind !== 'Postgres' && !offeredService(kind);
  const signs = [kind !== 'server', needsCompose, variable && !isPortAlone, variable || service];
  return signs.reduce((score: number, sign) => score * 2 + (sign ? 1 : 0), 0);
}

/** For each address, the first of the places that say the most about it. */
function mostDetailed(mentions: Mention[]): Mention[] {
  const best = new Map<string, Mention>();
  for (const mention of mentions) {
    const other = best.get(mention.address);
    if (!other || detail(mention) > detail(other)) best.set(mention.address, mention);
  }
  return [...best.values()];
}
