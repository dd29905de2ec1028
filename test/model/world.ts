import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { migrator, query } from '../support/postgres.js';
import { writeScript } from '../support/repository.js';
import { exists, read, sandbox, write } from '../support/sandbox.js';
import { serverScript } from '../support/servers.js';
import { toolBin } from '../support/tools.js';
import { branchesOf, portraitOf } from './portrait.js';

/**
 * The real side: a project with a pnpm dependency, a setup step, a migrated database and a dev server.
 * Its main checkout has work of its own and a database on `usersServer`, which the shell and `.env` both name.
 */
export async function createWorld({ spares, server }, usersServer, whenDone) {
  const devName = `dev_${randomUUID().slice(0, 8)}`;
  const devUrl = usersServer.urlOf(devName);
  await query(usersServer.url, `create database ${devName}`);
  await query(devUrl, "create table items (name text); insert into items values ('of the main checkout')");

  const box = sandbox({ ISOLATE_SPARES: spares ? '' : '0', DATABASE_URL: devUrl }, whenDone);
  const log = join(box.root, 'steps.log');
  await isolatePnpm(box, log);
  const migrations = migrator(box);
  const main = await box.repo({
    ...migrations.files,
    '.gitignore': 'node_modules\n.env\n.env.*\n*.db\nprivate/\n',
    // Any merge of two migrations is then a valid one.
    '.gitattributes': 'migrations/* merge=union\n',
    'isolation.yaml': {
      ports: ['web'],
      postgres: { server: server === 'built-in' ? 'shared' : usersServer.url },
      databases: { main: { migrate: migrations.step } },
      env: { PORT: '${ports.web}', DATABASE_URL: '${databases.main.url}' },
      setup: [`echo "setup $PWD" >> ${log}`],
      processes: { web: { run: 'exec node server.js', port: 'web' } },
    },
    'server.js': serverScript(),
    'pnpm-workspace.yaml': { dangerouslyAllowAllBuilds: true, sideEffectsCache: false },
    'vendor/README': '',
    'a.txt': 'a\n',
    'src/b.txt': 'b\n',
  });
  const manifests = [await lock(box, main, '2.0.0'), await lock(box, main, '1.0.0')];
  await box.commit(main);
  await box.git(main, 'push', '--quiet', 'origin', 'main');
  await box.git(main, 'branch', 'bystander');
  write(main, { 'README.md': 'Stashed\n' });
  await box.git(main, 'stash', '--quiet');
  write(main, { 'README.md': 'Modified\n', 'idea.txt': 'Untracked\n', '.env': `DATABASE_URL=${devUrl}\n` });

  const logged = () => (exists(log) ? read(log).split('\n').filter(Boolean) : []);
  return {
    ...box,
    main,
    usersServer,
    devUrl,
    manifests,
    before: { databases: await usersServer.databases(), roles: await usersServer.roles() },
    stateOfRepo: () => join(box.home, 'repos', read(main, '.git/isolate/id').trim()),
    /** Runs a command in the main checkout. It must end with `status`. */
    command: (args, status = 0) => box.json(main, args, { status }),
    /** Gives a function that lists the steps that have really run since, in one checkout. */
    watchSteps() {
      const [steps, migrated] = [logged().length, migrations.runs().length];
      return (path) => [
        ...['install', 'setup'].filter((step) => logged().slice(steps).includes(`${step} ${path}`)),
        ...(migrations.runs().length > migrated ? ['migrate'] : []),
      ];
    },
  };
}

/** The model's side: what the person has done, and so what must be there. */
export async function createModel(world, { spares }) {
  return {
    spares,
    main: await portraitOf(world, world.main, { isMain: true }),
    branches: await branchesOf(world),
    /** `{ path, portrait, folder, isForeign, leftBehind, task }`. `folder` is `present`, `deleted` or `removed`. */
    checkouts: [],
    /** What `down` has promised to give back. */
    saved: [],
    /** The commits that some ref must hold. */
    commits: new Set(),
    /** The commits that were merged into `main`, by a squash too. */
    merged: new Set(),
    /** The commits for which a template, and a spare, should be waiting. */
    cached: { template: undefined, spare: undefined },
    isShutDown: false,
    /** Makes every file, row and table unlike any other. */
    serial: 100,
  };
}

/** Gives pnpm a store in the sandbox, and logs where it is asked to install. */
async function isolatePnpm(box, log) {
  const user = join(box.root, 'user');
  const real = join(await toolBin('pnpm12'), 'pnpm');
  writeScript(join(user, 'bin/pnpm'), `[ "$1" = install ] && echo "install $(pwd -P)" >> ${log}\nexec ${real} "$@"`);
  Object.assign(box.env, {
    PATH: `${join(user, 'bin')}:${box.env.PATH}`,
    HOME: user,
    XDG_DATA_HOME: join(user, 'data'),
    XDG_CACHE_HOME: join(user, 'cache'),
  });
  delete box.env.PNPM_HOME;
}

/** Makes the project depend on a version of a package that notes where it was built, and gives the files that say so. */
async function lock(box, main, version) {
  const manifest = { name: 'greet', version, scripts: { postinstall: 'pwd > built-in' } };
  const archive = `vendor/greet-${version}.tgz`;
  write(box.root, { 'package/package.json': manifest });
  await box.run(box.root, 'tar', ['czf', join(main, archive), 'package'], { reject: true });
  write(main, { 'package.json': { name: 'shop', private: true, dependencies: { greet: `file:${archive}` } } });
  await box.run(main, 'pnpm', ['install'], { reject: true });
  return { 'package.json': read(main, 'package.json'), 'pnpm-lock.yaml': read(main, 'pnpm-lock.yaml') };
}
