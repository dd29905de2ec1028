import fs from 'node:fs';
import { expect, test } from 'vitest';
import { command, project, read, sandbox, write } from '../support/sandbox.js';
import { taskWith } from '../support/servers.js';
import { toolBin } from '../support/tools.js';

test('the help of each command has examples, and they use only its own options', async () => {
  const box = sandbox();
  const { stdout } = await box.isolate(box.root, ['--help']);
  const names = [...stdout.split('Commands:')[1].matchAll(/^ {2}(?!help)([a-z]+)/gm)].map(([, name]) => name);
  expect(names).toEqual(expect.arrayContaining(['init', 'up', 'start', 'logs', 'doctor', 'down']));

  for (const name of names) {
    const [usage, examples = ''] = (await box.isolate(box.root, [name, '--help'])).stdout.split('Examples:');
    expect(examples, name).toContain(`  isolate ${name}`);
    if (usage.includes('Commands:')) continue;
    for (const [flag] of examples.replace(/ -- .*/g, '').matchAll(/(?<= )--?[a-z-]+/g)) expect(usage).toContain(flag);
  }
});

test('list is a table of branch, changes, URL, running and age, in colour unless NO_COLOR is set', async () => {
  const { box, repo, task } = await taskWith({ processes: { web: { run: 'node server.js', port: 'web' } } });
  const other = await box.json(repo, ['up', 'other', '--branch', 'feat/other', '--start']);
  write(task.path, { 'README.md': 'Changed\n', 'new.txt': '' });

  const rows = (await box.isolate(repo, ['list'])).stdout.split('\n').map((line) => line.split(/ {2,}/));
  expect(rows).toEqual([
    ['TASK', 'STATE', 'BRANCH', 'CHANGES', 'URL', 'RUNNING', 'AGE'],
    [
      'fix',
      'ready',
      'fix',
      '2 files',
      `http://fix-shop.localhost:${task.ports.web}`,
      'no',
      expect.stringMatching(/^\dm$/),
    ],
    ['other', 'ready', 'feat/other', 'clean', other.processes.web.url, 'web', expect.stringMatching(/^\dm$/)],
  ]);

  const atTerminal = async (NO_COLOR) => {
    const env = { TERM: 'xterm', NO_COLOR };
    return (await box.run(repo, 'script', ['-qec', `node ${command} list`, '/dev/null'], { env, stdin: 'ignore' }))
      .stdout;
  };
  expect(await atTerminal('')).toContain('\x1b[32mready');
  expect(await atTerminal('1')).toMatch(/fix +ready/);
  expect(await atTerminal('1')).not.toContain('\x1b');
});

test('the shipped JSON Schema accepts a profile, refuses a slip, and describes keys', async () => {
  const box = sandbox();
  const schema = `${project}/dist/isolation.schema.json`;
  const good = { ports: ['web'], env: { A: 1 }, setup: ['a', { run: 'b', inputs: ['c'] }], processes: { web: 'x' } };
  write(box.root, { 'good.yaml': good, 'bad.yaml': { processes: { web: { run: 'x', prot: 'web' } } } });
  const ajv = `${await toolBin({ 'ajv-cli': '5.0.0' })}/ajv`;
  const validate = (file) => box.run(box.root, ajv, ['validate', '--strict=false', '-s', schema, '-d', file]);

  expect((await validate('good.yaml')).exitCode).toBe(0);
  expect((await validate('bad.yaml')).stderr).toContain('prot');
  expect(JSON.parse(read(schema)).properties.ports.description).toContain('port range');
});

test('list follows a task’s changes without touching its index, even while git has that locked', async () => {
  const { box, repo, task } = await taskWith({});
  const changes = async () => (await box.json(repo, ['list'])).tasks[0].changes;
  const index = await box.git(task.path, 'rev-parse', '--git-path', 'index');
  const before = fs.statSync(index).mtimeMs;

  expect(await changes()).toBe(0);
  write(task.path, { 'README.md': '# Shoe\n' });
  fs.writeFileSync(`${index}.lock`, '');
  expect([await changes(), fs.statSync(index).mtimeMs]).toEqual([1, before]);
  fs.rmSync(`${index}.lock`);
  await box.commit(task.path);
  expect(await changes()).toBe(0);
});

test('list counts the changes of more tasks than there are cores, whatever their names, and marks a damaged one', async () => {
  const box = sandbox();
  const repo = await box.repo({}, { name: "it's $HOME/shop", origin: false });
  const paths = [];
  for (const name of ['clean', 'damaged', 'edited']) paths.push((await box.json(repo, ['up', name])).path);
  fs.writeFileSync(await box.git(paths[1], 'rev-parse', '--git-path', 'index'), 'not an index');
  write(paths[2], { 'README.md': '# Shoe\n', 0: '', 'line\n0': '', 'folder/a': '', 'folder/b': '' });

  const { stdout } = await box.run(repo, 'taskset', ['-c', '0', process.execPath, command, 'list', '--json']);
  expect(JSON.parse(stdout).tasks.map(({ changes }) => changes)).toEqual([0, null, 4]);
});
