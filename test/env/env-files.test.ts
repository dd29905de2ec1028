import fs from 'node:fs';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { expect, test } from 'vitest';
import { readByAll } from '../support/env-readers.js';
import { librarySandbox } from '../support/library.js';
import { exists, read, write } from '../support/sandbox.js';

const valuesIn = (...path) => parse(read(...path));

test('with no profile a task gets PORT in a private .env.local that git does not show', async () => {
  const box = librarySandbox();
  const shop = await box.repo({ '.gitignore': '' });
  const task = await box.json(shop, ['up', 'fix']);
  expect(task.env.PORT).toMatch(/^\d+$/);
  expect(valuesIn(task.path, '.env.local').PORT).toBe(task.env.PORT);
  expect(fs.statSync(join(task.path, '.env.local')).mode & 0o077).toBe(0);
  expect(await box.git(task.path, 'status', '--porcelain')).toBe('');
});

test('each env file gets its own values, on top of those of the task', async () => {
  const box = librarySandbox();
  const shop = await box.repo({
    '.gitignore': '',
    'isolation.yaml': {
      ports: ['web', 'api'],
      env: { PORT: '${ports.web}', NAME: '${task.name}' },
      envFiles: ['web.env', { path: 'apps/[api]/.env', env: { PORT: '${ports.api}' } }],
    },
  });
  const task = await box.json(shop, ['up', 'fix']);
  expect(valuesIn(task.path, 'web.env')).toMatchObject({ PORT: String(task.ports.web), NAME: 'fix' });
  expect(valuesIn(task.path, 'apps/[api]/.env')).toMatchObject({ PORT: String(task.ports.api), NAME: 'fix' });
  expect(task.env.PORT).toBe(String(task.ports.web));
  expect(exists(task.path, '.env.local')).toBe(false);
  expect(await box.git(task.path, 'status', '--porcelain')).toBe('');
});

test('a later `up` rewrites the block and keeps the lines around it', async () => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': { env: { KEPT: 'old', GONE: 'old' } } });
  write(shop, { '.env.local': '# Mine\nBEFORE=1' });
  const task = await box.json(shop, ['up', 'fix']);
  const file = join(task.path, '.env.local');

  fs.appendFileSync(file, 'AFTER=2\n');
  write(task.path, { 'isolation.yaml': { env: { KEPT: 'new' } } });
  await box.json(shop, ['up', 'fix']);
  const text = read(file);
  expect(parse(text)).toMatchObject({ BEFORE: '1', AFTER: '2', KEPT: 'new' });
  expect(text).toMatch(/^# Mine\n/);
  expect(text).not.toContain('old');

  await box.json(shop, ['up', 'fix']);
  expect(read(file)).toBe(text);
});

test('a file that the profile no longer lists loses its block', async () => {
  const box = librarySandbox();
  const { path } = await box.json(await box.repo(), ['up', 'fix']);
  fs.appendFileSync(join(path, '.env.local'), 'MINE=1\n');
  write(path, { 'isolation.yaml': { envFiles: [] } });
  await box.json(path, ['up']);
  expect(read(path, '.env.local')).toBe('MINE=1\n');
});

test('values read back the same in dotenv, Next, Vite, Node and the shell', async () => {
  const env = {
    V_EMPTY: '',
    V_SPACES: '  two  words ',
    V_HASH: 'a#b #c',
    V_URL: 'https://example.com/?a=b&c=d',
    V_APOSTROPHE: "it's",
    V_JSON: '{"a": [1, "b"]}',
    V_LINES: '-----BEGIN-----\nA=b\n\n# c\n-----END-----',
    V_BACKSLASH: 'C:\\new\\dir',
    V_SHELL: '`id`; * ~ (a) <b> | !',
    V_TILDE: '~/a:~/b',
    V_UNICODE: 'Répo 日本',
    V_PRICE: '5$',
  };
  const box = librarySandbox();
  const task = await box.json(await box.repo({ 'isolation.yaml': { env } }), ['up', 'fix']);
  for (const [reader, values] of Object.entries(await readByAll(box, task.path))) {
    expect(values, reader).toMatchObject(env);
  }
});

test('a value that no spelling carries to all of them is refused by its key, before anything is created', async () => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': { env: { SECRET: '${hostEnv.VALUE}' } } });
  for (const VALUE of ['hunter2$word', 'hunter2$(id)', `hunter2'"`, 'hunter2\\', 'hunter2\rb']) {
    const { error } = await box.json(shop, ['up', 'fix'], { status: 2, env: { VALUE } });
    expect(error.message).toContain('SECRET');
    expect(JSON.stringify(error)).not.toContain('hunter2');
  }
  expect(exists(`${shop}.worktrees/fix`)).toBe(false);
});

const clean = 'FIRST=main\nKEY="line one\nFIRST=inside\nline three"\nSECOND=main\nOTHER=kept\n';

test.each([
  ['CRLF', clean.replaceAll('\n', '\r\n')],
  ['a byte-order mark', `\ufeff${clean}`],
  ['export prefixes', clean.replace(/^(\w+=(main|kept))/gm, 'export $1')],
  ['inline comments', clean.replace(/(main|kept)$/gm, "$1 # it's a comment")],
  ['a value of several lines', clean.replace('SECOND=main', "SECOND='main\nOTHER=main'")],
  ['a key given twice', `${clean}FIRST=main\n`],
  ['no last newline', clean.trimEnd()],
  ['indented comments and blank lines', clean.replace('SECOND', '  # Note\n  \nSECOND').concat('  # Note\n')],
])('an env file with %s gives the same values as a clean one', async (_, text) => {
  const box = librarySandbox();
  const shop = await box.repo({ 'isolation.yaml': '\ufeffenv:\r\n  FIRST: task # one\r\n  SECOND: task\r\n' });
  write(shop, { '.env': text, '.env.local': text });

  const task = await box.json(shop, ['up', 'fix']);
  const expected = { FIRST: 'task', SECOND: 'task', OTHER: 'kept', KEY: 'line one\nFIRST=inside\nline three' };
  for (const file of ['.env', '.env.local']) {
    expect(valuesIn(task.path, file), file).toMatchObject(expected);
    expect(read(task.path, file), file).not.toMatch(/=['"]?main/);
    const byNode = await box.run(task.path, 'node', [
      `--env-file=${file}`,
      '-p',
      'process.env.FIRST + process.env.SECOND',
    ]);
    expect(byNode.stdout, file).toBe('tasktask');
  }
});

test('a tracked env file is never changed, even when the profile lists it', async () => {
  const box = librarySandbox();
  const shop = await box.repo({
    '.gitignore': '',
    '.env': 'NAME=tracked\n',
    'isolation.yaml': { env: { NAME: 'task' }, envFiles: ['.env'] },
  });
  const task = await box.json(shop, ['up', 'fix']);
  expect(read(task.path, '.env')).toBe('NAME=tracked\n');
  expect(task.notices.join('\n')).toMatch(/\.env.*track/);
  expect((await box.isolate(task.path, ['exec', '--', 'printenv', 'NAME'])).stdout).toBe('task');
});
