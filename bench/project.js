import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { appFiles, lockfile, manifestsWith } from './app.js';
import { waitForBackground } from './background.js';
import { query } from './postgres.js';
import { databaseSizes } from './schema.js';
import { cache, remove, scratchFolder, writeFiles } from './scratch.js';

/**
 * Builds the app as a repository with an origin and a development database named `shop`, set up for `isolate` and the
 * peer alike, and removes it after `use`. `profile` and `files` add to the app's own, or replace them.
 */
export async function withProject(bench, { pnpm, database, profile, files, fileCount = 3000, packages = 1 }, use) {
  const { postgres, tools } = bench;
  const title = `pnpm ${pnpm}, ${database} database`;
  console.error(`Building the app (${title})`);
  const root = scratchFolder('isolate-bench-');
  const path = join(root, 'shop');
  const env = environment(root, tools.path(pnpm), postgres);

  const run = (file, args = [], options = {}) =>
    execa(file, args, { cwd: path, stdin: 'ignore', extendEnv: false, ...options, env: { ...env, ...options.env } });
  const git = (...args) => run('git', args);
  const isolate = (...args) => run('isolate', args);
  // These certificates cost each Node process 30 ms, so only the commands that download get them.
  const online = { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS };
  const resolveIn = (cwd) =>
    run('pnpm', ['install', '--lockfile-only'], { cwd, env: { ...online, PATH: tools.path('10') } });

  const settings = {
    ...manifestsWith(packages),
    'pnpm-lock.yaml': await lockfile(manifestsWith(packages), resolveIn),
    'isolation.yaml': { ...baseProfile, ...profile },
    'wt.config.json': peerConfig,
  };
  writeFiles(path, appFiles(database, fileCount, { ...settings, ...files }));
  writeFiles(path, { '.env': `PORT=3000\nDATABASE_URL=${postgres.url('shop')}\n` });
  await git('init', '--initial-branch=main');
  await git('add', '--all');
  await git('commit', '--message=Begin');
  await git('repack', '-ad');
  await git('clone', '--bare', '.', '../origin.git');
  await git('remote', 'add', '--fetch', 'origin', join(root, 'origin.git'));
  await git('remote', 'set-head', 'origin', 'main');
  await run('pnpm', ['install', '--frozen-lockfile'], { env: online });
  await query(postgres.url('postgres'), 'create database shop');
  await run('node', ['db/migrate.js'], { env: { DATABASE_URL: postgres.url('shop') } });
  const [{ size }] = await query(postgres.url('shop'), "select pg_size_pretty(pg_database_size('shop')) as size");

  /** Waits for background work and flushes what was written, so that no sample pays for the one before it. */
  async function settle() {
    const cpu = await waitForBackground(`ISOLATE_HOME=${env.ISOLATE_HOME}`);
    await query(postgres.url('postgres'), 'checkpoint');
    await run('sync', ['--file-system', root]);
    return cpu;
  }

  /** A quick contender counts only if its checkout has the dependencies and its database has the tables. */
  async function checkTask(folder, url) {
    assert(existsSync(join(folder, 'node_modules/next/package.json')), `${folder} has no dependencies`);
    const tables = await query(url, "select from pg_tables where tablename like 'table\\_%'");
    assert.equal(tables.length, databaseSizes[database].tables);
  }

  try {
    const project = {
      title: `${title} (${size})`,
      root,
      path,
      home: env.ISOLATE_HOME,
      run,
      git,
      isolate,
      settle,
      checkTask,
    };
    return await use({ ...project, samples: bench.samples, postgres });
  } finally {
    await isolate('down', '--all', '--force').finally(() => isolate('shutdown'));
    await query(postgres.url('postgres'), 'drop database shop');
    remove(root);
  }
}

const baseProfile = {
  ports: ['web'],
  postgres: { server: '${hostEnv.BENCH_POSTGRES_URL}' },
  databases: { main: { migrate: { run: 'node db/migrate.js', inputs: ['db/**'] } } },
  env: { PORT: '${ports.web}', DATABASE_URL: '${databases.main.url}' },
  spares: 0,
};

const peerConfig = {
  baseDatabaseName: 'shop',
  services: [{ name: 'web', defaultPort: 3000 }],
  envFiles: [
    {
      source: '.env',
      patches: [
        { var: 'DATABASE_URL', type: 'database' },
        { var: 'PORT', type: 'port', service: 'web' },
      ],
    },
  ],
  postSetup: ['pnpm install --frozen-lockfile'],
};

function environment(root, path, postgres) {
  // A home of the benchmark's own keeps pnpm's store and git's settings apart from the user's.
  const home = join(cache, 'home');
  writeFiles(home, {
    '.gitconfig': '[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n',
    // With this fresh, the peer does not ask the registry for a newer version of itself.
    '.cache/wt-update-check.json': { checkedAt: Date.now() },
  });
  const unwanted = /^(npm_|pnpm_|XDG_|GIT_|PG|ISOLATE_)|^(CI|DATABASE_URL|NODE_ENV|NODE_OPTIONS|NODE_EXTRA_CA_CERTS)$/i;
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !unwanted.test(key))),
    HOME: home,
    PATH: path,
    NPM_CONFIG_USERCONFIG: join(homedir(), '.npmrc'),
    ISOLATE_HOME: join(root, 'state'),
    BENCH_POSTGRES_URL: postgres.url('postgres'),
  };
}
