import fs from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect } from 'vitest';
import { query } from '../support/postgres.js';
import { write } from '../support/sandbox.js';
import { builtFrom, expectMigrated } from './databases.js';
import { forgetTask } from './leaving.js';
import { checkoutsThat, hasFolder, isLive, isReady, isTask, noCommits, operation } from './operation.js';
import { branchesOf, library, lines, migrationsOf, portraitOf, sourcesOf, versionOf } from './portrait.js';
import { contentsOfDatabase } from './promises.js';

/** They differ only in what a slug leaves out. */
const names = ['fix', 'Fix', 'feat/a-b', 'feat-a/b'];
const mostTasks = 3;

export const hasRoom = (model) => checkoutsThat(isLive)(model).length < mostTasks;
const named = (model, name) => model.checkouts.find(({ task }) => task?.name === name);

/** Enters a task that a command has just reported ready, in the checkout that it has or in a new one. */
export async function admit(model, world, reported, known = undefined) {
  const { name, path, state, databases, ports, portRange, urls } = reported;
  expect(state).toBe('ready');
  const portrait = known?.portrait ?? (await portraitOf(world, path));
  const url = new URL(databases.main.url);
  const other = checkoutsThat(isLive)(model).at(-1);
  if (other) {
    const intrusion = query(new URL(new URL(other.task.url).pathname, url).href, 'select 1');
    await expect(intrusion, 'Tasks never meet').rejects.toThrow('permission denied');
  }
  const checkout = known ?? { path, portrait, folder: 'present', made: noCommits() };
  if (!known) model.checkouts.push(checkout);
  checkout.task = {
    name,
    branch: reported.branch,
    url: url.href,
    role: url.username,
    host: new URL(urls.web).hostname,
    port: ports.web,
    range: portRange,
    isRunning: false,
    database: builtFrom(portrait),
    snapshots: new Map(),
  };
  noteBuilt(model, checkout);
  model.justReady = checkout;
  return checkout;
}

function noteBuilt(model, { portrait, task }) {
  Object.assign(task, { version: versionOf(portrait), sources: sourcesOf(model, portrait), lacksOutput: false });
  model.isShutDown = false;
}

const create = operation('up, new', {
  weight: 14,
  targets: (model) =>
    names
      .filter((name) => hasRoom(model) && (named(model, name)?.folder ?? 'removed') === 'removed')
      .map((name) => ({ name })),
  options: { serve: fc.boolean() },
  async run(model, world, { name }, { serve }) {
    if (model.checkouts.some(({ folder, portrait }) => folder !== 'removed' && portrait.holds === name)) {
      expect((await world.command(['up', name], 3)).error.code).toBe('in_the_way');
      return 'refused';
    }
    const earlier = named(model, name);
    const stepsIn = world.watchSteps();
    const reported = await world.command(['up', name, ...(serve ? ['--start'] : [])]);
    if (earlier) await forgetTask(model, world, earlier);
    const checkout = await admit(model, world, reported);
    const { path, portrait, task } = checkout;
    checkout.untouchedSince = Date.now();
    // The earlier task's branch went with it if that was merged, and a new one took its name.
    const ownsBranch = !(name in model.branches) || (earlier !== undefined && reported.base !== null);
    const start = ownsBranch ? model.main.head : model.branches[name];
    expect(portrait).toMatchObject({ head: start, branch: name, changes: [] });
    model.branches[name] = start;
    expect(portrait.libraryHead !== null, 'Ready means ready: the submodule').toBe(model.main.libraryHead !== null);
    Object.assign(task, { ownsBranch, start, isRunning: serve });

    const { template, spare } = model.cached;
    expect(stepsIn(path), 'Ready means ready').toContain('setup');
    if (start === template) expect(stepsIn(path), 'It feels instant: there was a template').not.toContain('migrate');
    const hadSpare = start === spare && start === model.main.head;
    if (hadSpare) expect(stepsIn(path), 'It feels instant: there was a spare').toEqual(['setup']);
    model.cached = { template: start, spare: undefined };
    return hadSpare ? 'after warm' : ownsBranch ? undefined : 'on an old branch';
  },
});

/** What is behind the task's files, in the words of `status`. */
const staleIn = (model, { portrait, task }) => [
  ...(isDeepStrictEqual(task.database.files, migrationsOf(portrait)) ? [] : ['databases.main']),
  ...(task.version === versionOf(portrait) ? [] : ['dependencies']),
  ...(task.sources['.env'] === model.main.files['.env'] ? [] : ['files']),
  ...(task.lacksOutput || task.sources['schema.txt'] !== portrait.files['schema.txt'] ? ['setup'] : []),
];
const isBehind = (model, checkout) =>
  staleIn(model, checkout).length > 0 ||
  checkout.task.database.isTampered ||
  !isDeepStrictEqual(checkout.task.sources, sourcesOf(model, checkout.portrait));

/** Enters a task's later `up`, and gives what became of the database. */
export function readmit(model, checkout, reported) {
  const { path, portrait, task } = checkout;
  expect(reported).toMatchObject({ state: 'ready', path, stale: [], portRange: task.range });
  noteBuilt(model, checkout);
  task.hasFailed = false;
  model.justReady = checkout;
  return expectMigrated(task, portrait, reported.notices);
}

/** Gives the steps that ran, and what became of the database. */
async function upAgain(model, world, checkout) {
  const stepsIn = world.watchSteps();
  const outcome = readmit(model, checkout, await world.command(['up', checkout.task.name]));
  return { steps: stepsIn(checkout.path), outcome };
}

const upUnchanged = operation('up, with nothing changed', {
  weight: 4,
  targets: (model) => checkoutsThat(isLive, (checkout) => !isBehind(model, checkout))(model),
  async run(model, world, checkout) {
    expect((await upAgain(model, world, checkout)).steps, 'It feels instant').toEqual([]);
  },
});

const upChanged = operation('up, after a change', {
  weight: 20,
  targets: (model) => checkoutsThat(isLive, (checkout) => isBehind(model, checkout))(model),
  async run(model, world, checkout) {
    const needsInstall = staleIn(model, checkout).includes('dependencies');
    const { steps, outcome } = await upAgain(model, world, checkout);
    expect(steps.includes('install'), 'It installs when the lockfile has changed, and only then').toBe(needsInstall);
    return outcome;
  },
});

const upWithoutFolder = operation('up, with the folder deleted', {
  weight: 1,
  targets: checkoutsThat(isTask, ({ folder }) => folder === 'deleted'),
  async run(_, world, { task }) {
    expect((await world.command(['up', task.name], 1)).error.code).toBe('task_not_ready');
  },
});

const failToMigrate = operation('up, with a migration that fails', {
  weight: 1,
  targets: checkoutsThat(isLive),
  async run(model, world, { path, portrait, task }) {
    const broken = 'migrations/999-broken.sql';
    write(path, { [broken]: 'not sql' });
    expect((await world.command(['up', task.name], 1)).error.code).toBe('step_failed');
    expect((await world.command(['exec', task.name, '--', 'true'], 1)).error.code).toBe('task_not_ready');
    fs.rmSync(join(path, broken));
    // The migrations before the broken one may have run. The rows must stay.
    task.database = { ...task.database, tables: (await contentsOfDatabase(task.url)).tables, isTampered: true };
    task.hasFailed = true;
    noteBuilt(model, { portrait, task });
  },
});

const adopt = operation('adopt', {
  weight: 2,
  targets(model) {
    const foreign = checkoutsThat(hasFolder, ({ isForeign }) => isForeign)(model);
    return hasRoom(model) ? (foreign.length > 0 ? foreign.filter(({ task }) => !task) : [undefined]) : [];
  },
  async run(model, world, released) {
    const checkout = released ?? (await addWorktree(model, world));
    await admit(model, world, await world.command(['adopt', checkout.path]), checkout);
    return released && 'again';
  },
});

async function addWorktree(model, world) {
  const path = join(world.root, `foreign-${++model.serial}`);
  await world.git(world.main, 'worktree', 'add', '--quiet', path);
  model.branches = await branchesOf(world);
  const portrait = await portraitOf(world, path);
  model.checkouts.push({ path, portrait, folder: 'present', isForeign: true, made: noCommits() });
  return model.checkouts.at(-1);
}

export async function recoverSaved(model, world, saved) {
  const { id, portrait, keeps, index, made } = saved;
  const checkout = await admit(model, world, await world.command(['recover', id]));
  const { branch, holds } = checkout.portrait;
  const message = `No work is lost: the recovered ${saved.name}`;
  if (keeps === 'index') {
    expect(checkout.portrait.head, message).toBe(portrait.head);
    expect(lines(await world.git(checkout.path, 'ls-files', '--stage')), message).toEqual(index);
  } else if (keeps !== 'commits') {
    expect(checkout.portrait, message).toEqual({
      ...portrait,
      branch: portrait.branch && branch,
      holds: portrait.holds && holds,
    });
  }
  if (made.inLibrary.size > 0) {
    const kept = lines(await world.git(join(checkout.path, library), 'rev-list', '--all', '--reflog'));
    expect(kept, `${message} has its submodule's commits`).toEqual(expect.arrayContaining([...made.inLibrary]));
    checkout.made.inLibrary = new Set(made.inLibrary);
  }
  // It may have made a branch, and must have moved none.
  const branches = await branchesOf(world);
  checkout.task.branch = Object.keys(branches).find((name) => !(name in model.branches)) ?? saved.branch;
  model.branches[checkout.task.branch] ??= branches[checkout.task.branch];
  // Its HEAD now holds what a ref held before.
  if (!checkout.portrait.branch) {
    for (const commit of lines(await world.git(checkout.path, 'rev-list', 'HEAD', '--not', '--branches'))) {
      if (model.commits.delete(commit)) checkout.made.detached.add(commit);
    }
  }
  model.saved.splice(model.saved.indexOf(saved), 1);
  return keeps;
}

const recover = operation('recover', {
  weight: 9,
  targets: (model) => (checkoutsThat(isLive)(model).length <= mostTasks ? model.saved : []),
  run: recoverSaved,
});

const status = operation('status', {
  weight: 2,
  targets: checkoutsThat(isReady),
  async run(model, world, { portrait, task }) {
    const { state, stale: all, processes } = await world.command(['status', task.name]);
    // Whether the server is stale shows when `up` restarts it, or fails to.
    const stale = all.filter((name) => !task.isRunning || name !== 'processes.web');
    expect({ state, stale: stale.sort(), web: processes.web.state }).toEqual({
      state: 'ready',
      stale: staleIn(model, { portrait, task }),
      web: task.isRunning ? 'running' : 'stopped',
    });
  },
});

const start = operation('start', {
  weight: 3,
  targets: checkoutsThat(isReady),
  async run(model, world, { task }) {
    await world.command(['start', task.name]);
    task.isRunning = true;
    model.isShutDown = false;
  },
});

const stop = operation('stop', {
  weight: 2,
  targets: checkoutsThat(isLive, ({ task }) => task.isRunning),
  async run(model, world, { task }) {
    await world.command(['stop', task.name]);
    task.isRunning = false;
    model.hasTornDown = true;
  },
});

const warm = operation('warm', {
  weight: 3,
  async run(model, world) {
    const { spares } = await world.command(['warm']);
    const count = model.spares ? 1 : 0;
    expect(spares, 'It feels instant').toMatchObject({ checkouts: count, databases: count });
    if (model.spares) model.cached = { template: model.main.head, spare: model.main.head };
  },
});

const shutdown = operation('shutdown', {
  weight: 1,
  async run(model, world) {
    await world.command(['shutdown']);
    expect(world.processes(), 'Nothing is left behind').toEqual([]);
    for (const { task } of checkoutsThat(isTask)(model)) task.isRunning = false;
    model.isShutDown = true;
  },
});

export const taskOperations = [
  create,
  upUnchanged,
  upChanged,
  upWithoutFolder,
  failToMigrate,
  adopt,
  recover,
  status,
  start,
  stop,
  warm,
  shutdown,
];
