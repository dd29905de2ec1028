import fs from 'node:fs';
import { basename, join, relative } from 'node:path';
import { quiet } from './background.js';
import { builtInServers, inventory } from './postgres.js';
import { attempt, claimsFolder, exists, read, serverFoldersOf } from './sandbox.js';

/** What stays by design when no task is left: the command's compiled code, the fence, and what is known of each repository and server. */
const standingInHome =
  /^(compiled(\/.*)?|fence\/preload\.cjs|repos\/\w+\/(repo|trust|addresses|profile)\.json|postgres\/(?!task-).*)$/;
const standingInGit = /^isolate\/(id|fetched)$/;
/** Empty folders that hold a task's things, as opposed to the shelves on which those stand. */
const taskFolderInHome = /^repos\/\w+\/(files|saved)\/\w+$/;

/** The audit of a sandbox that has no task, cache or saved work. The repository's own refs aside, compare it whole. */
export const nothing = {
  worktrees: [],
  databases: [],
  roles: [],
  ports: [],
  claims: [],
  processes: [],
  folders: [],
  serverFolders: [],
  gitFiles: [],
  excludes: [],
  homeFiles: [],
};

/**
 * What the real systems hold, found without asking `isolate` or reading a task's record. Each answer is a sorted list.
 * It first waits for the background workers. The shared built-in server itself is left out, since it outlives tasks.
 *
 * `servers` are Postgres servers of the user's, `engine` adds its containers, networks, volumes and images,
 * and `root` is the profile's `worktree.root`.
 */
export async function audit(box, repo, { servers = [], engine = undefined, root = `${repo}.worktrees` } = {}) {
  await quiet(box);
  // First, or it would see the programs that the rest of the audit runs.
  const running = inProcessTable(box);
  const [git, postgres, docker] = await Promise.all([
    inGit(box, repo),
    inPostgres(box, servers, engine),
    engine?.inventory(),
  ]);
  return {
    ...git,
    ...postgres,
    ...running,
    ...docker,
    claims: claimsOf(box),
    folders: namesIn(root),
    serverFolders: serverFoldersOf(box.home).filter((folder) => basename(folder).startsWith('task-')),
    homeFiles: walk(box.home)
      .filter(({ path, isFolder }) => (isFolder ? taskFolderInHome.test(path) : !standingInHome.test(path)))
      .map(({ path }) => path),
  };
}

async function inGit(box, repo) {
  const [gitDir, refs] = await Promise.all([
    box.git(repo, 'rev-parse', '--path-format=absolute', '--git-common-dir'),
    box.git(repo, 'for-each-ref', '--format=%(refname)'),
  ]);
  // `git worktree list` passes over an entry that is half made.
  const worktrees = namesIn(join(gitDir, 'worktrees')).map(
    (name) => attempt(() => read(gitDir, 'worktrees', name, 'gitdir').replace(/\/\.git\s*$/, '')) || `half of ${name}`,
  );
  const isStray = (path) => /\.(lock|isolate-draft)$|^packed-refs\.new$/.test(path) || /^isolate\//.test(path);
  return {
    worktrees: worktrees.sort(),
    refs: lines(refs).filter((ref) => !ref.startsWith('refs/remotes/')),
    /** Our own files in git's folder, and the locks of a git that died. */
    gitFiles: walk(gitDir, /^objects$/)
      .filter(({ path, isFolder }) => !isFolder && isStray(path) && !standingInGit.test(path))
      .map(({ path }) => path),
    excludes: lines(attempt(() => read(gitDir, 'info/exclude')) ?? '').filter((line) => !line.startsWith('#')),
  };
}

/** A built-in server that is stopped cannot be asked, and says so in place of its contents. */
async function inPostgres(box, servers, engine) {
  const builtIn = builtInServers(box.home)
    .filter(({ folder, container }) => container || exists(folder, 'data'))
    .map((server) => (engine ? besideEngine(box, server) : server));
  const ask = async (what) => {
    const answers = await Promise.all([
      ...builtIn.map((server) => server[what]().catch(({ message }) => [`unknown on ${server.id}: ${message}`])),
      ...servers.map((server) => server[what]()),
    ]);
    return answers.flat().sort();
  };
  const [databases, roles] = await Promise.all([ask('databases'), ask('roles')]);
  return { databases, roles };
}

/** A server in the network namespace of an engine is out of this process's reach. */
function besideEngine(box, server) {
  const psql = async (url, sql) =>
    lines((await box.run(box.root, 'psql', [url, '-XAtc', sql], { reject: true })).stdout);
  return { ...server, ...inventory(server.url, psql) };
}

function inProcessTable(box) {
  const shared = builtInServers(box.home).filter(({ id }) => !id.startsWith('task-'));
  const isShared = (pid) => shared.some(({ folder }) => linkAt('/proc', pid, 'cwd')?.startsWith(folder));
  const pids = box.processes().filter((pid) => !isShared(pid));
  const processes = pids.flatMap((pid) => {
    const command = attempt(() => read('/proc', String(pid), 'cmdline'));
    return command ? `${pid} ${command.replaceAll('\0', ' ').trim()}` : [];
  });
  return { processes, ports: [...new Set(pids.flatMap(listeningPorts))].sort((a, b) => a - b) };
}

/** Read through the process, which may be in the network namespace of an engine. */
function listeningPorts(pid) {
  const open = namesIn(`/proc/${pid}/fd`).map((fd) => linkAt('/proc', pid, 'fd', fd));
  return ['tcp', 'tcp6']
    .flatMap((table) => lines(attempt(() => read('/proc', String(pid), 'net', table)) ?? ''))
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === '0A' && open.includes(`socket:[${fields[9]}]`))
    .map((fields) => Number.parseInt(fields[1].split(':')[1], 16));
}

/** The blocks of ports that this home has claimed from the machine, as `<block> <file in the home>`. */
function claimsOf(box) {
  return namesIn(claimsFolder).flatMap((block) => {
    const owner = relative(box.home, linkAt(claimsFolder, block) ?? '/');
    return owner.startsWith('..') || standingInHome.test(owner) ? [] : `${block} ${owner}`;
  });
}

function walk(top, skipped = /^postgres\/.+/, inner = '') {
  return namesIn(join(top, inner)).flatMap((name) => {
    const path = join(inner, name);
    const isFolder = attempt(() => fs.lstatSync(join(top, path)).isDirectory()) === true;
    return [{ path, isFolder }, ...(isFolder && !skipped.test(path) ? walk(top, skipped, path) : [])];
  });
}

const lines = (text) => text.split('\n').filter(Boolean);
const namesIn = (folder) => attempt(() => fs.readdirSync(folder).sort()) ?? [];
const linkAt = (...parts) => attempt(() => fs.readlinkSync(join(...parts.map(String))));
