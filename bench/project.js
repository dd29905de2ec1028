import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { waitForBackground } from './background.js';
import { managers } from './managers.js';
import { query } from './postgres.js';
import { databaseSizes } from './schema.js';
import { cache, remove, scratchFolder, writeFiles } from './scratch.js';
import { shop } from './shop.js';

/** `withApp` for the large app. */
export const withProject = (bench, options, use) => withApp(bench, shop(options), use);

/**
 * Builds an app as a repository with an origin and a development database named `shop`, and removes it after `use`.
 * Its `manifests` decide the lockfile, and its `files` are filled up to `fileCount`. It may also have:
 * - `submodule`, the files of one
 * - `afterInstall`, the commands that a new checkout needs next
 * - `servers`, by their names in the profile, with the command that starts each by hand
 * - `checks` of a ready checkout, which get a function that runs a program there
 * - `profile`, in place of the one that `init` writes
 */
export async function withApp(bench, app, use) {
  const { postgres, tools } = bench;
  const manager = await tools.withManager(app.manager);
  console.error(`Building the app (${app.title})`);
  const root = scratchFolder('isolate-bench-');
  const path = join(root, 'shop');
  const env = environment(root, manager.path, bench);

  const run = (file, args = [], options = {}) =>
    execa(file, args, { cwd: path, stdin: 'ignore', extendEnv: false, ...options, env: { ...env, ...options.env } });
  const shell = (script, options) => run('sh', ['-ec', script], options);
  const git = (...args) => run('git', args);
  const isolate = (...args) => run('isolate', args);
  const commitAll = (cwd) => shell('git init -b main; git add --all; git commit -m Begin', { cwd });
  // These certificates cost each Node process 30 ms, so only the commands that download get them.
  const online = { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS };

  /** Resolves the dependencies once, so that every later run installs the same versions. */
  async function lockfile(name) {
    const cwd = join(cache, `app-${hash('sha1', JSON.stringify(app.manifests))}`);
    const { lock, lockfile: file } = managers[name];
    if (!existsSync(join(cwd, file))) {
      writeFiles(cwd, app.manifests);
      await shell(lock, { cwd, env: { ...online, PATH: (await tools.withManager(name)).path } });
    }
    return { [file]: readFileSync(join(cwd, file), 'utf8') };
  }

  const files = {
    '.gitignore': ignored,
    ...app.manifests,
    ...(await lockfile(app.lockedBy ?? app.manager)),
    ...app.files,
  };
  writeFiles(path, filledUp(files, app.fileCount));
  writeFiles(path, { '.env': `PORT=3000\nDATABASE_URL=${postgres.url('shop')}\n` });
  await commitAll(path);
  if (app.submodule) {
    writeFiles(join(root, 'theme'), app.submodule);
    await commitAll(join(root, 'theme'));
    await git('-c', 'protocol.file.allow=always', 'submodule', 'add', join(root, 'theme'));
  }
  await shell([managers[app.manager].install, ...(app.afterInstall ?? [])].join('\n'), { env: online });
  await query(postgres.url('postgres'), 'create database shop');
  await shell(app.migrate, { env: { DATABASE_URL: postgres.url('shop') } });
  const [{ size }] = await query(postgres.url('shop'), "select pg_size_pretty(pg_database_size('shop')) as size");

  // All contenders use one cluster.
  const server = '${hostEnv.BENCH_POSTGRES_URL}';
  if (app.profile) writeFiles(path, { 'isolation.yaml': { postgres: { server }, ...app.profile } });
  else {
    await isolate('init');
    appendFileSync(join(path, 'isolation.yaml'), `\npostgres:\n  server: ${server}\n`);
  }
  await shell('git add --all; git commit -m Isolate; git repack -ad; git clone --bare . ../origin.git');
  await git('remote', 'add', '--fetch', 'origin', join(root, 'origin.git'));
  await git('remote', 'set-head', 'origin', 'main');

  /** Waits for background work and flushes what was written, so that no sample pays for the one before it. */
  async function settle() {
    const cpu = await waitForBackground(`ISOLATE_HOME=${env.ISOLATE_HOME}`);
    await query(postgres.url('postgres'), 'checkpoint');
    await run('sync', ['--file-system', root]);
    return cpu;
  }

  /** A quick contender counts only if its checkout works and its database has the tables. */
  async function checkTask(folder, url) {
    for (const name of Object.keys(app.manifests['package.json'].dependencies)) {
      assert(existsSync(join(folder, 'node_modules', name, 'package.json')), `${folder} lacks the package ${name}`);
    }
    const tables = await query(url, "select from pg_tables where tablename like 'table\\_%'");
    assert.equal(tables.length, databaseSizes[app.database].tables);
    const runThere = (file, args, cwd = '.') => run(file, args, { cwd: join(folder, cwd), env: { DATABASE_URL: url } });
    for (const check of app.checks ?? []) await check(runThere, { folder });
  }

  try {
    const title = `${app.title} (${size}; ${manager.version})`;
    const project = { app, title, root, path, home: env.ISOLATE_HOME, run, shell, git, isolate, settle, checkTask };
    return await use({ ...project, samples: bench.samples, postgres });
  } finally {
    await isolate('down', '--all', '--force').finally(() => isolate('shutdown'));
    await query(postgres.url('postgres'), 'drop database shop');
    remove(root);
  }
}

// `next dev` writes an AGENTS.md when an agent runs it.
const ignored = `node_modules
AGENTS.md
dist
generated
.next
.turbo
.yarn
.env
.env.local
.worktrees
.worktree-registry.json
`;

function filledUp(given, count) {
  const files = { ...given };
  for (let index = Object.keys(files).length; index < count; index++) {
    const lines = Array.from({ length: 40 }, (_, line) => `      <li>Line ${line} of item ${index}</li>\n`);
    files[`components/group-${Math.floor(index / 30)}/item-${index}.tsx`] =
      `export function Item${index}() {\n  return (\n    <ul>\n${lines.join('')}    </ul>\n  );\n}\n`;
  }
  return files;
}

function environment(root, path, { postgres, tools }) {
  // A home of the benchmark's own keeps the managers' stores and git's settings apart from the user's.
  const home = join(cache, 'home');
  writeFiles(home, {
    '.gitconfig': '[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n',
    // With this fresh, the peer does not ask the registry for a newer version of itself.
    '.cache/wt-update-check.json': { checkedAt: Date.now() },
  });
  const unwanted =
    /^(npm_|pnpm_|YARN_|BUN_|XDG_|GIT_|PG|ISOLATE_)|^(CI|HUSKY|DATABASE_URL|NODE_ENV|NODE_OPTIONS|NODE_EXTRA_CA_CERTS)$/i;
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !unwanted.test(key))),
    HOME: home,
    PATH: path,
    NPM_CONFIG_USERCONFIG: join(homedir(), '.npmrc'),
    NPM_CONFIG_REGISTRY: tools.registry,
    YARN_NPM_REGISTRY_SERVER: tools.registry,
    // No tool reports to its maker, or looks for a newer version of itself.
    CHECKPOINT_DISABLE: '1',
    DO_NOT_TRACK: '1',
    NEXT_TELEMETRY_DISABLED: '1',
    NPM_CONFIG_UPDATE_NOTIFIER: 'false',
    TURBO_NO_UPDATE_NOTIFIER: '1',
    TURBO_TELEMETRY_DISABLED: '1',
    YARN_ENABLE_TELEMETRY: '0',
    ISOLATE_HOME: join(root, 'state'),
    BENCH_POSTGRES_URL: postgres.url('postgres'),
  };
}
