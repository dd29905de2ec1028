import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { hash } from '../../src/system/hash.js';
import { attempt } from './attempt.js';
import { inRunCache } from './run-cache.js';
import { setVariables } from './variables.js';

export { attempt };

export const project = resolve(import.meta.dirname, '../..');
export const command = join(project, 'dist/isolate.cjs');

/** Writes `{ 'a/b.txt': 'text' }`. An object becomes YAML or JSON, by the file's ending. */
export function write(folder, files) {
  for (const [name, contents] of Object.entries(files)) {
    const path = join(folder, name);
    const isRaw = typeof contents === 'string' || Buffer.isBuffer(contents);
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, isRaw ? contents : /\.ya?ml$/.test(name) ? stringify(contents) : JSON.stringify(contents));
  }
}

export const read = (...parts) => fs.readFileSync(join(...parts), 'utf8');
export const exists = (...parts) => fs.existsSync(join(...parts));

/** What a sandbox needs to reach the registry. The others go without, since Node reads the file at every start. */
export const forRegistry = { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS };

/**
 * A scratch folder with its own `ISOLATE_HOME` and git settings. All that runs in it ends with the test.
 * `through` is a command that each program is run by, such as `nsenter`.
 */
export function sandbox(variables = {}, whenDone = onTestFinished, through = []) {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'isolate-test-')));
  const home = join(root, 'state');
  const noEngine = `unix://${root}/no-engine.sock`;
  const mark = randomUUID();
  const inherited = Object.entries(process.env).filter(
    ([key]) =>
      !/^(ISOLATE_|GIT_|PG|VITEST|npm_(?!config_(registry|cafile)))|^(DATABASE_URL|NODE_(ENV|EXTRA_CA_CERTS)|PORT|CI)$/.test(
        key,
      ),
  );
  const env = {
    ...Object.fromEntries(inherited),
    ISOLATE_HOME: home,
    GIT_CONFIG_GLOBAL: join(root, 'gitconfig'),
    GIT_CONFIG_NOSYSTEM: '1',
    // A refill would race with what tests count, and double their cost. The tests of spares turn them on.
    ISOLATE_SPARES: '0',
    // Only a test that names an engine may reach one.
    DOCKER_HOST: noEngine,
    TEST_SANDBOX: mark,
    npm_config_audit: 'false',
    npm_config_fund: 'false',
    npm_config_update_notifier: 'false',
    ...variables,
  };
  write(root, { gitconfig: gitSettings() });

  // A first command compiles its code, and a first database runs initdb. One sandbox does these for all.
  // Ours comes first, since the machine may have the real one on PATH.
  const quickInitdb = `${inRunCache('bin')}:`;
  env.PATH = quickInitdb + env.PATH;
  fs.mkdirSync(home, { mode: 0o700 });
  fs.symlinkSync(inRunCache('compiled'), join(home, 'compiled'));

  /** Makes this a machine on which `isolate` has never run: it has no state folder, and only the real initdb. */
  function neverUsed() {
    remove(home);
    env.PATH = env.PATH.replace(quickInitdb, '');
  }

  /** Starts a program. Awaiting it gives `{ exitCode, stdout, stderr }`, whatever the status. */
  const run = (cwd, file, args = [], options = {}) => {
    const [first, ...rest] = [...through, file, ...args];
    return execa(first, rest, { cwd, reject: false, extendEnv: false, ...options, env: { ...env, ...options.env } });
  };
  const isolate = (cwd, args, options) => run(cwd, process.execPath, [command, ...args], options);
  const git = async (cwd, ...args) => (await run(cwd, 'git', args, { reject: true })).stdout;
  /** For several programs in a row, which a shell starts for a fraction of what it costs Node. */
  const script = async (cwd, text, ...args) =>
    (await run(cwd, 'sh', ['-ec', text, 'sh', ...args], { reject: true })).stdout;

  /** Runs `isolate --json`, checks its status, and gives the document. */
  async function json(cwd, args, { status = 0, ...options } = {}) {
    const result = await isolate(cwd, ['--json', ...args], options);
    expect(result.exitCode, `isolate ${args.join(' ')}\n${result.stdout}\n${result.stderr}`).toBe(status);
    return JSON.parse(result.stdout);
  }

  /** Calls our code in this process, with the sandbox's variables. For a table of cases that leave nothing running. */
  async function inProcess(action) {
    const before = { ...process.env };
    setVariables(env);
    try {
      return await action();
    } finally {
      setVariables(before);
    }
  }

  async function commit(cwd, files = {}, message = 'Change') {
    write(cwd, files);
    return script(cwd, `${commitAll}; git rev-parse HEAD`, message);
  }

  /** Makes a repository with `files` committed and, unless told otherwise, pushed to an origin of its own. */
  async function repo(files = {}, { name = 'shop', origin = true } = {}) {
    const path = join(root, name);
    write(path, { '.gitignore': 'node_modules\n.env\n.env.*\n', 'README.md': '# Shop\n', ...files });
    await script(path, `git init --quiet; ${commitAll}; ${origin ? addOrigin : ''}`, 'Begin', `${path}-origin.git`);
    return path;
  }

  /** The pids of the live processes that this sandbox started. */
  const processes = () =>
    allPids()
      .filter((pid) => environmentOf(pid).includes(mark))
      .map(Number);

  whenDone(async () => {
    await Promise.all(serverFoldersOf(home).map(abortServer));
    // Containers, and servers that rewrite their environment, are known only to the command.
    const mayRunMore = env.DOCKER_HOST !== noEngine || processes().length > 0 || isStoodIn(root);
    if (mayRunMore) await isolate(root, ['shutdown']);
    for (const pid of processes()) attempt(() => process.kill(pid, 'SIGKILL'));
    // Root's clusters live outside the state folder.
    for (const folder of [...serverFoldersOf(home), ...foldersOf(home, inRunCache('clusters'))]) {
      attempt(() => remove(folder));
    }
    remove(root);
    releasePorts(root);
  });

  return { root, home, env, run, isolate, json, inProcess, git, commit, repo, processes, neverUsed };
}

const gitSettings = () => `[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
templateDir = ${inRunCache('git-template')}
[maintenance]
auto = false
`;

const commitAll = 'git add --all; git commit --quiet --allow-empty --message "$1"';
const addOrigin = `git clone --quiet --bare . "$2"
git remote add origin "$2"
git update-ref refs/remotes/origin/main HEAD
git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main`;

/** Stops a server whose data is about to be deleted. SIGQUIT skips the checkpoint, and still frees its shared memory. */
async function abortServer(folder) {
  const pid = attempt(() => read(folder, 'data/postmaster.pid').split('\n')[0]);
  const isRunning = () => cwdOf(pid) === join(folder, 'data');
  if (!pid || !isRunning()) return;
  attempt(() => process.kill(Number(pid), 'SIGQUIT'));
  await vi.waitUntil(() => !isRunning(), { interval: 10, timeout: 60_000 });
}

/** The folders of a home's built-in servers, as the disk has them. Root's lie among those of every other home. */
export function serverFoldersOf(home) {
  return [join(home, 'postgres'), '/var/lib/isolate'].flatMap((place) => foldersOf(home, place));
}

const foldersOf = (home, place) =>
  (attempt(() => fs.readdirSync(place).sort()) ?? [])
    .filter((name) => name.includes(`-${hash(home, 8)}-`))
    .map((name) => join(place, name));

/** Where all homes of the machine claim their ports, each block by a link to the record that holds it. */
export const claimsFolder = '/tmp/isolate-ports';

function releasePorts(root) {
  for (const name of attempt(() => fs.readdirSync(claimsFolder)) ?? []) {
    const link = `${claimsFolder}/${name}`;
    attempt(() => fs.readlinkSync(link).startsWith(`${root}/`) && fs.unlinkSync(link));
  }
}

const remove = (path) => fs.rmSync(path, { recursive: true, force: true, maxRetries: 5 });
const environmentOf = (pid) => attempt(() => read('/proc', pid, 'environ')) ?? '';
const allPids = () => fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name));
const cwdOf = (pid) => attempt(() => fs.readlinkSync(`/proc/${pid}/cwd`));
const isStoodIn = (folder) => allPids().some((pid) => cwdOf(pid)?.startsWith(folder));
