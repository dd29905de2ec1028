import { join } from 'node:path';
import { ownServer, query } from '../support/postgres.js';
import { addSubmodule } from '../support/repository.js';
import { exists, read, sandbox, write } from '../support/sandbox.js';
import { branchesOf, lines, portraitOf } from './portrait.js';
import { createProject } from './project.js';
import { referenceBuilder } from './reference.js';

/** What outlasts the worlds: the user's server with the main checkout's database, and the builder of references. */
export async function createMachine() {
  const usersServer = await ownServer();
  const devUrl = usersServer.urlOf('dev');
  await query(usersServer.url, 'create database dev');
  await query(devUrl, "create table items (name text); insert into items values ('of the main checkout')");
  return { usersServer, devUrl, referenceFor: await referenceBuilder(usersServer, devUrl) };
}

/**
 * The real side: a project with pnpm dependencies, setup steps, a migrated database and a dev server.
 * Its main checkout has work of its own and a database on `usersServer`, which the shell and `.env` both name.
 */
export async function createWorld({ spares, server, submodule }, machine, whenDone) {
  const { usersServer, devUrl } = machine;
  const box = sandbox({ ISOLATE_SPARES: spares ? '1' : '0', DATABASE_URL: devUrl }, whenDone);
  const { main, manifests, log } = await createProject(box, {
    server: server === 'built-in' ? 'shared' : usersServer.url,
  });
  if (submodule) await addSubmodule(box, main);
  await box.git(main, 'push', '--quiet', 'origin', 'main');
  const fork = join(box.root, 'fork');
  await box.git(box.root, 'clone', '--quiet', `${main}-origin.git`, fork);
  await box.git(main, 'branch', 'bystander');
  write(main, { 'README.md': 'Stashed\n' });
  await box.git(main, 'stash', '--quiet');
  const env = `DATABASE_URL=${devUrl}\nAPI_KEY=red\n`;
  write(main, { 'README.md': 'Modified\n', 'idea.txt': 'Untracked\n', '.env': env });

  const logged = () => (exists(log) ? lines(read(log)) : []);
  return {
    ...box,
    ...machine,
    main,
    fork,
    manifests,
    before: { databases: await usersServer.databases(), roles: await usersServer.roles() },
    stateOfRepo: () => join(box.home, 'repos', read(main, '.git/isolate/id').trim()),
    /** Runs a command in the main checkout. It must end with `status`. */
    command: (args, status = 0) => box.json(main, args, { status }),
    /** Gives a function that lists the steps that have really run since, in one checkout. */
    watchSteps() {
      const { length } = logged();
      return (path) => {
        const since = logged().slice(length);
        return ['install', 'setup', 'migrate'].filter(
          (step) => since.includes(step) || since.includes(`${step} ${path}`),
        );
      };
    },
  };
}

/** The model's side: what the person has done, and so what must be there. */
export async function createModel(world, { spares }) {
  return {
    spares,
    main: await portraitOf(world, world.main, { isMain: true }),
    branches: await branchesOf(world),
    /**
     * `{ path, portrait, folder, isForeign, untouchedSince, made, task }`. `folder` is `present`, `deleted` or `removed`.
     * `untouchedSince` is the time at which `up` made it, until a person works in it.
     */
    checkouts: [],
    /** What `down` has promised to give back. */
    saved: [],
    /** The commits that some ref or its reflog must hold, whatever becomes of the checkouts. */
    commits: new Set(),
    /** The commits of pull requests, which are their authors' to keep. */
    offered: new Set(),
    /** The commits that were merged into `main`, by a squash too. */
    merged: new Set(),
    /** The commits for which a template, and a spare, should be waiting. */
    cached: { template: undefined, spare: undefined },
    isShutDown: false,
    /** The checkout that the last command has called ready. */
    justReady: undefined,
    /** Makes every file, row and table unlike any other. */
    serial: 100,
  };
}
