// Runs three tasks of the example app side by side, tears them down, and checks that nothing is left.
// It all happens in a scratch folder, with a copy of the app and an ISOLATE_HOME of its own.
import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { styleText } from 'node:util';
import { execa } from 'execa';
import pg from 'pg';

const names = ['dark-mode', 'fix-login', 'search'];

const project = dirname(import.meta.dirname);
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'isolate-demo-')));
const [repo, home] = [join(scratch, 'notes'), join(scratch, 'state')];
const command = join(project, 'dist/isolate.cjs');

// Git's variables would lead to another repository, and the user's settings might sign the commit or run hooks.
const inherited = Object.entries(process.env).filter(([key]) => !/^(GIT_|ISOLATE_)/.test(key));
const env = { ...Object.fromEntries(inherited), ISOLATE_HOME: home, GIT_CONFIG_GLOBAL: '/dev/null' };
const run = execa({ cwd: repo, env, extendEnv: false, stdin: 'ignore' });
const linesOf = async (subprocess) => (await subprocess).stdout.split('\n').filter(Boolean);

const interruption = new Promise((_, reject) => {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => reject(new Error('Interrupted.')));
});

try {
  await Promise.race([demo(), interruption]);
} catch (error) {
  console.error(`\nThe demo stopped: ${error.message}`);
  process.exitCode = 1;
  await run({ reject: false })`${command} down --all --force`;
  await run({ reject: false })`${command} shutdown`;
}
rmSync(scratch, { recursive: true, force: true });
process.exit();

async function demo() {
  cpSync(join(project, 'example'), repo, { recursive: true, filter: (path) => basename(path) !== 'node_modules' });
  await run`git init --initial-branch=main`;
  await run`git add --all`;
  await run`git -c user.name=Demo -c user.email=demo@example.com commit --message Begin`;

  heading('1. Make three tasks. Each gets a worktree, dependencies, ports and a migrated database.');
  for (const name of names) await show('up', name);
  const tasks = await Promise.all(
    names.map(async (name) => JSON.parse((await run`${command} status ${name} --json`).stdout)),
  );

  heading("2. Start each task's server, and write one note to each.");
  await Promise.all(tasks.map(serve));
  await Promise.all(tasks.map((task) => ask(task, { method: 'POST', body: `Hello from ${task.name}` })));

  heading('3. Ask all three at once. Each answers from its own database.');
  const answers = await Promise.all(tasks.map((task) => ask(task)));
  for (const [index, task] of tasks.entries()) {
    console.log(`GET ${address(task)}  ${JSON.stringify(answers[index])}`);
    assert.deepEqual(answers[index], { database: task.databases.main.name, notes: [`Hello from ${task.name}`] });
  }
  assert.equal(new Set(answers.map(({ database }) => database)).size, names.length);

  heading('4. Tear them down, with the servers still running.');
  const server = builtInServer();
  const before = await survey(tasks, server);
  await show('down', '--all');
  const after = await survey(tasks, server);
  before['Postgres servers'] = await listening([server.port]);
  before['Postgres folders'] = [server.folder].filter(existsSync);
  await show('shutdown');
  after['Postgres servers'] = await listening([server.port]);
  after['Postgres folders'] = [server.folder].filter(existsSync);

  heading('5. Ask git, Postgres and the operating system what is left.');
  console.log(`${''.padEnd(22)}before  after`);
  for (const kind of Object.keys(before)) {
    console.log(kind.padEnd(22) + String(before[kind].length).padStart(6) + String(after[kind].length).padStart(7));
    assert(before[kind].length > 0, `it saw no ${kind} even before the teardown`);
    assert(after[kind].length === 0, `these ${kind} are left: ${after[kind].join(', ')}`);
  }
  heading('Nothing is left.');
}

function heading(text) {
  console.log(`\n${styleText('bold', text)}`);
}

function show(...args) {
  console.log(styleText('cyan', `\n$ isolate ${args.join(' ')}`));
  return run(command, args, { stdout: 'inherit', stderr: 'inherit' });
}

async function serve({ name }) {
  console.log(styleText('cyan', `$ isolate exec ${name} -- npm start &`));
  const server = run({ reject: false })`${command} exec ${name} -- npm start`;
  await new Promise((resolve, reject) => {
    server.stdout.on('data', (chunk) => String(chunk).includes('Listening') && resolve());
    server.then(({ stderr }) => reject(new Error(`the server of ${name} ended.\n${stderr}`)));
  });
}

function address(task) {
  return `http://127.0.0.1:${task.ports.web}/`;
}

async function ask(task, request) {
  return (await fetch(address(task), request)).json();
}

/** The record of the cluster that `up` made in the scratch ISOLATE_HOME. */
function builtInServer() {
  const file = readdirSync(join(home, 'postgres')).find((name) => name.endsWith('.json'));
  return JSON.parse(readFileSync(join(home, 'postgres', file), 'utf8'));
}

/** What exists of the tasks, by the word of the systems that hold it. */
async function survey(tasks, { port, password }) {
  const postgres = new pg.Client({ host: '127.0.0.1', port, user: 'isolate', password, database: 'postgres' });
  await postgres.connect();
  // What `initdb` makes has an oid under 16384.
  const [{ databases, roles }] = (
    await postgres.query(`select array(select datname::text from pg_database where oid >= 16384) as databases,
                                 array(select rolname::text from pg_roles where oid >= 16384) as roles`)
  ).rows;
  await postgres.end();

  // With `e`, ps prints each process's environment, and a task's processes have its database there.
  const processes = await linesOf(run`ps axeww -o pid=,command=`);
  return {
    worktrees: (await linesOf(run`git worktree list`)).slice(1),
    branches: (await linesOf(run`git for-each-ref`)).filter((line) => !line.endsWith('refs/heads/main')),
    folders: tasks.map(({ path }) => path).filter(existsSync),
    'databases, templates': databases,
    roles,
    processes: processes
      .filter((line) => tasks.some((task) => line.includes(`DATABASE_URL=${task.databases.main.url}`)))
      .map((line) => Number.parseInt(line, 10)),
    'open ports': await listening(tasks.map(({ ports }) => ports.web)),
  };
}

async function listening(ports) {
  const probe = (port) =>
    new Promise((resolve) => {
      const socket = connect(port, '127.0.0.1', () => socket.destroy() && resolve([port]));
      socket.on('error', () => resolve([]));
    });
  return (await Promise.all(ports.map(probe))).flat();
}
