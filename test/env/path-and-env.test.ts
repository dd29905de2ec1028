import { join } from 'node:path';
import { parse } from 'dotenv';
import { afterAll, expect, test } from 'vitest';
import { envOf, printEnv } from '../support/env-readers.js';
import { command, read, sandbox, write } from '../support/sandbox.js';

const values = {
  V_EMPTY: '',
  V_SPACES: ' two  words ',
  V_APOSTROPHE: "it's",
  V_SHELL: '`id`; "a" * ~ (b) {c,d} #e &',
  V_BACKSLASH: 'a\\\\b\\n',
  V_LINES: 'one\ntwo',
};
const box = sandbox({}, afterAll);
const shop = await box.repo(
  { 'isolation.yaml': { databases: { main: {} }, env: { ...values, DATABASE_URL: '${databases.main.url}' } } },
  { name: "Jo's Répo" },
);
const task = await box.json(shop, ['up', 'fix']);
const printed = async (...args) => (await box.isolate(shop, ['env', 'fix', ...args], { reject: true })).stdout;

test('`path` prints the folder and nothing else', async () => {
  expect(await box.isolate(shop, ['path', 'fix'])).toMatchObject({ stdout: task.path, stderr: '' });
  expect((await box.isolate(task.path, ['path'])).stdout).toBe(task.path);
  expect(await box.isolate(shop, ['path', 'fxi'])).toMatchObject({ exitCode: 2, stdout: '' });
});

test('`env` gives the same values to sh, fish and dotenv', async () => {
  expect(task.env).toMatchObject(values);
  const node = `node ${printEnv[0]} '${printEnv[1]}'`;
  const sh = `${await printed('--format', 'sh')}\n${node}`;
  const fish = `${await printed('--format', 'fish')}\n${node}`;
  expect(await envOf(box, shop, 'sh', ['-c', sh])).toMatchObject(task.env);
  expect(await envOf(box, shop, 'fish', ['--no-config', '-c', fish])).toMatchObject(task.env);
  expect(parse(await printed('--format', 'dotenv'))).toMatchObject(task.env);
  expect(await printed()).toBe(await printed('--format', 'sh'));
  expect((await box.json(shop, ['env', 'fix', '--format', 'xml'], { status: 2 })).error.message).toContain('xml');
});

test.each([
  ['sh', 'eval "$(node $ISOLATE env fix)"'],
  ['fish', 'node $ISOLATE env fix --format fish | source'],
])('once %s takes the output of `env`, nothing of its former database or task is left', async (shell, enter) => {
  const ofAnotherTask = {
    ISOLATE_KEYS: 'TEST_URL,DB_NAME',
    TEST_URL: 'postgres://127.0.0.1:1/former',
    DB_NAME: 'former',
  };
  const env = { ISOLATE: command, OLD_URL: 'postgres://127.0.0.1:1/former', PGSERVICE: 'former', ...ofAnotherTask };
  const after = await envOf(box, shop, shell, ['-c', `${enter}; node -p '${printEnv[1]}'`], { env });
  expect(after).toMatchObject(task.env);
  expect(Object.keys(env).filter((key) => after[key]?.includes('former'))).toEqual([]);
});

test('`path` and `env` load neither pg nor dockerode', async () => {
  const log = join(box.root, 'loaded');
  write(box.root, {
    'spy.cjs': `const fs = require('fs');
const { readFileSync } = fs;
const files = [];
fs.readFileSync = (file, ...rest) => (/\\.c?js$/.test(file) && files.push(file), readFileSync(file, ...rest));
process.on('exit', () => fs.writeFileSync('${log}', files.join('\\n')));`,
  });
  async function loadedBy(...args) {
    await box.run(shop, 'node', ['--require', join(box.root, 'spy.cjs'), command, ...args], { reject: true });
    const files = read(log).split('\n');
    // pg is bundled, so it is known by a name from its protocol.
    return { pg: files.some((file) => read(file).includes('readyForQuery')), dockerode: /dockerode/.test(read(log)) };
  }
  expect(await loadedBy('up', 'other')).toEqual({ pg: true, dockerode: false });
  expect(await loadedBy('path', 'fix')).toEqual({ pg: false, dockerode: false });
  expect(await loadedBy('env', 'fix')).toEqual({ pg: false, dockerode: false });
});
