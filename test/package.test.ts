import fs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { TaskInfo } from '../src/types.js';
import { exists, forRegistry, project, read, sandbox, write } from './support/sandbox.js';

const consumer = `
import { down, exec, IsolateError, list, type ProgressEvent, type Task, up } from 'worktree-isolation';

export async function run(cwd: string) {
  const events: ProgressEvent['type'][] = [];
  let seen: { path: string; state: Task['state']; printedPort: string; port: number | undefined };
  {
    await using task = await up({ cwd, name: 'from-library', onProgress: (event) => events.push(event.type) });
    const { stdout } = await exec({ cwd, name: task.name, command: ['printenv', 'PORT'] });
    seen = { path: task.path, state: task.state, printedPort: stdout.trim(), port: task.ports.web };
  }
  const failure = await down({ cwd, names: ['from-library'] }).catch((error: unknown) => error);
  const { tasks } = await list({ cwd });
  return { ...seen, events, tasks, code: failure instanceof IsolateError && failure.code };
}

// @ts-expect-error The types are real ones, which refuse a wrong option.
export const misuse = () => up({ name: 1 });
`;

const compilerOptions = { strict: true, skipLibCheck: false, types: [], lib: ['es2022'], target: 'es2022' };

const cleanUps = [];
// esbuild and tsc are Go programs, which need less time when they collect garbage less often.
const box = sandbox({ ...forRegistry, npm_config_prefer_offline: 'true', GOGC: '800' }, (step) => cleanUps.push(step));
box.neverUsed();
afterAll(() => Promise.all(cleanUps.map((step) => step())));

const succeed = async (cwd, file, ...args) => (await box.run(cwd, file, args, { reject: true })).stdout;

let source: string;
let task: TaskInfo;

// Packing rebuilds dist/, which the other tests are running. So it happens in a task of a copy of this checkout.
beforeAll(async () => {
  const files = (await box.git(project, 'ls-files', '-z', '--cached', '--others', '--exclude-standard')).split('\0');
  const present = files.filter((file) => file && exists(project, file));
  const contents = Object.fromEntries(present.map((file) => [file, fs.readFileSync(join(project, file))]));
  // The build that `npm test` began with has checked these types. The declarations are the same without that.
  const tsconfig = JSON.parse(read(project, 'tsconfig.json'));
  tsconfig.compilerOptions.noCheck = true;
  source = await box.repo({ ...contents, 'tsconfig.json': tsconfig }, { name: 'source', origin: false });
  // Without `prepare`, only the profile's own step can give the task its build.
  task = await box.json(source, ['up', 'packing'], { env: { npm_config_ignore_scripts: 'true' } });

  // The task has installed the whole lockfile. Each install from git would unpack these again, which no build uses.
  const testTools = ['@biomejs/biome', 'fast-check', 'testcontainers', 'vitest'];
  await succeed(source, 'npm', 'uninstall', '--package-lock-only', '--ignore-scripts', ...testTools);
  await box.commit(source);
  // npm clones it many times, and git would pack the loose objects for each.
  await box.git(source, 'repack', '-adq');
});

test("this repository's profile gives a task its own build, and the example app a port and a database", async () => {
  const { version } = JSON.parse(read(project, 'package.json'));
  expect(await succeed(task.path, 'dist/isolate.cjs', '--version')).toBe(version);

  const server = box.isolate(source, ['exec', 'packing', '--', 'node', 'example/server.js']);
  await Promise.race([new Promise((resolve) => server.stdout.once('data', resolve)), server]);
  const response = await fetch(`http://127.0.0.1:${task.ports.example}`, { method: 'POST', body: 'Hello' });
  expect(await response.json()).toEqual({ database: task.databases.example.name, notes: ['Hello'] });
});

describe.each([
  ['tarball', async () => join(task.path, (await succeed(task.path, 'npm', 'pack', '--silent')).split('\n').at(-1))],
  ['git URL', async () => `git+${pathToFileURL(source)}`],
])('installed from a %s', (kind, locate) => {
  const user = join(box.root, `user of ${kind}`);
  let shop: string;

  beforeAll(async () => {
    write(user, {
      'package.json': { private: true, type: 'module' },
      'tsconfig.json': { compilerOptions: { ...compilerOptions, module: 'nodenext' }, files: ['consumer.ts'] },
      'consumer.ts': consumer,
      'main.js': "import { run } from './consumer.js';\nconsole.log(JSON.stringify(await run(process.argv[2])));\n",
    });
    await succeed(user, 'npm', 'install', await locate());
    const env = { PORT: '${ports.web}', DATABASE_URL: '${databases.main.url}' };
    shop = await box.repo({ 'isolation.yaml': { databases: { main: {} }, env } }, { name: `shop of ${kind}` });
  });

  test('the bundled libraries are not installed a second time, and their licences come with the bundle', () => {
    const licences = read(user, 'node_modules/worktree-isolation/dist/THIRD-PARTY-LICENSES.txt');
    for (const library of ['commander', 'dockerode', 'pg', 'pg-types', 'zod']) {
      expect(exists(user, 'node_modules', library), library).toBe(false);
      expect(licences).toMatch(new RegExp(`^${library} \\d+\\.\\d+\\.\\d+$`, 'm'));
    }
    expect(licences).toContain(read(project, 'node_modules/zod/LICENSE').trim());
  });

  test('the command makes a task with a database', async () => {
    const isolate = join(user, 'node_modules/.bin/isolate');
    const { databases, path } = JSON.parse(await succeed(shop, isolate, 'up', 'from-command', '--json'));

    const database = new pg.Client(databases.main.url);
    await database.connect();
    const { rows } = await database.query('select current_database() as name').finally(() => database.end());
    expect(rows).toEqual([{ name: databases.main.name }]);
    expect(read(path, '.env.local')).toContain(databases.main.url);

    await succeed(shop, isolate, 'down', 'from-command');
    expect(exists(path)).toBe(false);
  });

  test("a strict TypeScript program compiles without Node's types, and `await using` tears its task down", async () => {
    const compiled = await succeed(user, join(project, 'node_modules/.bin/tsc'), '--listFiles');
    expect(compiled).toContain('node_modules/worktree-isolation/');
    expect(compiled).not.toContain('@types/node');

    const { stdout, stderr, exitCode } = await box.run(user, process.execPath, ['main.js', shop]);
    expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });
    const seen = JSON.parse(stdout);
    expect(seen).toMatchObject({ state: 'ready', printedPort: String(seen.port), tasks: [], code: 'task_not_found' });
    expect(seen.events).toEqual(expect.arrayContaining(['start', 'end']));
    expect(exists(seen.path)).toBe(false);
  });
});

describe('installed globally', () => {
  const { version } = JSON.parse(read(project, 'package.json'));
  const prefix = (name) => join(box.root, `prefix of ${name}`);
  const install = (cwd, name, ...args) =>
    box.run(cwd, 'npm', ['install', '--global', '--prefix', prefix(name), ...args]);

  test('a fresh clone fetches the tools of its build, and the command is a link to it', async () => {
    const clone = join(box.root, 'clone');
    await box.git(box.root, 'clone', '--quiet', source, clone);
    const { exitCode, stderr } = await install(clone, 'clone', '.');
    expect(exitCode, stderr).toBe(0);

    const isolate = join(prefix('clone'), 'bin/isolate');
    expect(fs.realpathSync(isolate)).toBe(join(clone, 'dist/isolate.cjs'));
    expect(await succeed(box.root, isolate, '--version')).toBe(version);
    expect(await box.git(clone, 'status', '--porcelain')).toBe('');
  });

  test('a git URL is refused without --install-links, and with it gives a command that works', async () => {
    const url = `git+${pathToFileURL(source)}`;
    const refused = await install(box.root, 'refusal', url);
    expect(refused).toMatchObject({ failed: true, stderr: expect.stringContaining('needs one more flag') });

    const { exitCode, stderr } = await install(box.root, 'url', '--install-links', url);
    expect(exitCode, stderr).toBe(0);
    const shop = await box.repo({}, { name: 'shop of global', origin: false });
    const made = await succeed(shop, join(prefix('url'), 'bin/isolate'), 'up', 'fix', '--json');
    expect(JSON.parse(made).state).toBe('ready');
  });
});
