import fs from 'node:fs';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { afterAll, describe, expect, test } from 'vitest';
import { exists, read, sandbox, write } from '../support/sandbox.js';

// Files as people, editors and Windows save them. Each reads like the clean one, or is refused with its cause.
const box = sandbox({}, afterAll);
const shop = await box.repo({ '.gitignore': '.env*\nconfig\n' }, { origin: false });
let count = 0;

async function up(files, options) {
  await box.git(shop, 'clean', '-fdxq');
  write(shop, files);
  return box.json(shop, ['up', `task-${++count}`], options);
}

async function refusal(files) {
  const { error } = await up(files, { status: 2 });
  expect(exists(`${shop}.worktrees/task-${count}`)).toBe(false);
  expect(await box.git(shop, 'branch', '--list', `task-${count}`)).toBe('');
  return `${error.message}\n${error.hint}`;
}

const mainUrl = 'postgres://me:hunter2@127.0.0.1:1/main';
const utf16 = (text) => Buffer.from(text, 'utf16le');

describe.each([
  ['isolation.yaml', '# Café\r\nports: [web]\r\n'],
  ['.worktreeinclude', '# Café\r\n.env\r\n'],
  ['.env', `# Café\r\nDATABASE_URL=${mainUrl}\r\n`],
])('%s', (name, text) => {
  test.each([
    ["UTF-16, as PowerShell's `>` writes it", utf16(`\ufeff${text}`)],
    ['UTF-8 to which PowerShell has appended', Buffer.concat([Buffer.from('# Shop\n'), utf16(text.replace('é', 'e'))])],
    ['Latin-1', Buffer.from(text, 'latin1')],
  ])('in %s is refused before anything is made', async (_, bytes) => {
    expect(await refusal({ [name]: bytes })).toContain(`${join(shop, name)} is not UTF-8`);
  });
});

test.each([
  ['curly quotes', 'env:\n  A: b\n  URL: “${urls.web}”\n', 3, /curly quotes/],
  ['a no-break space after a value', 'env:\n  A: b\u00a0\n', 2, /no-break/],
  ['a no-break space in a command', 'setup:\n  - echo\u00a0hello\n', 2, /no-break/],
  ['no-break spaces for an indent', 'env:\n\u00a0\u00a0A: b\n', 2, /no-break/],
  ['a value that YAML takes for a tag', 'env:\n  PASSWORD: !hunter2\n', 2, /quotes/],
  ['backslashes in an env file', 'envFiles:\n  - apps\\api\\.env\n', 2, /backslash/],
  ['backslashes in an included file', 'worktree:\n  include:\n    - config\\*.json\n', 3, /backslash/],
  ['backslashes in the root', 'worktree:\n  root: ..\\tasks\n', 2, /backslash/],
  ['a value that env files cannot hold', "envFiles:\n  - path: .env\n    env:\n      A: 'a$b'\n", 4, /A cannot/],
])('a profile with %s is refused with its line', async (_, profile, line, cause) => {
  const report = await refusal({ 'isolation.yaml': profile });
  expect(report).toContain(`isolation.yaml:${line}: `);
  expect(report).toMatch(cause);
  expect(report).not.toContain('hunter2');
});

test('inputs that match nothing are reported with their line', async () => {
  const profile = 'setup:\n  - echo one\n  - run: echo two\n    inputs: [absent/**]\n';
  const { error } = await up({ 'isolation.yaml': profile }, { status: 2 });
  expect(error.message).toContain('isolation.yaml:4: The inputs of setup 2');
});

test('typography and escapes that are meant stay as they are', async () => {
  const env = 'env:\r  A: "“quoted”"\r  B: Bonjour\u00a0!\r  C: C:\\tools\r  D: "!bang"\r  E:\ttab';
  const task = await up({
    'isolation.yaml': `worktree:\r  include: ['config/\\[id\\].json']\r${env}`,
    '.worktreeinclude': '\ufeff\t./config/a\u00a0\r\nconfig/b #1\r\nconfig/c',
    ...Object.fromEntries(['[id].json', 'a', 'b #1', 'c', 'd'].map((name) => [`config/${name}`, ''])),
  });
  expect(task.env).toMatchObject({ A: '“quoted”', B: 'Bonjour\u00a0!', C: 'C:\\tools', D: '!bang', E: 'tab' });
  expect(fs.readdirSync(join(task.path, 'config'))).toEqual(['[id].json', 'a', 'b #1', 'c']);
});

test.each([
  ['backslashes', 'config\\secrets.json', /backslash/],
  ['quotes', '“config/my secrets.json”', /quotes/],
  ['a comment after it', '.env # local', /comment/],
])('a pattern of .worktreeinclude with %s is refused with its line', async (_, pattern, cause) => {
  const report = await refusal({ '.worktreeinclude': `# Ours\n\n${pattern}\n` });
  expect(report).toContain('.worktreeinclude:3: ');
  expect(report).toMatch(cause);
});

const spellings = {
  curly: `URL=“${mainUrl}”`,
  unclosed: `URL="${mainUrl}`,
  spaces: `URL\u00a0=\u00a0${mainUrl}\u00a0`,
  tabs: `\tURL\t=\t${mainUrl}`,
  default: `export URL="\${URL:-${mainUrl}}"`,
  json: `URL={"primary":"${mainUrl}"}`,
  pair: `export A=1 URL=${mainUrl}`,
  wrapped: `URL=\n"${mainUrl}"`,
  invisible: `\u200bURL=${mainUrl}`,
  cmd: `set URL=${mainUrl}`,
  powershell: `$env:URL = "${mainUrl}"`,
  bash: `declare -x URL="${mainUrl}"`,
};

test("however an env file spells the main checkout's database URL, the task's copy loses it, and `up` says so", async () => {
  const files = Object.entries(spellings).map(([name, line]) => [`.env.test.${name}`, `FIRST=1\r${line}\r\nLAST=2`]);
  const task = await up(Object.fromEntries(files));
  for (const [name] of files) {
    expect(read(task.path, name), name).not.toMatch(/hunter2|127\.0\.0\.1|\/main/);
    expect(parse(read(task.path, name)), name).toMatchObject({ FIRST: '1', LAST: '2' });
    expect(task.notices.join('\n'), name).toContain(`${name} `);
  }
});

test('the text around a replaced URL stays as it was', async () => {
  const around = (url) => `JSON="{\\"url\\":\\"${url}\\"}"\nLIST=[${url}]\nNAME=$(basename ${url})\n`;
  const task = await up({ '.env': around(mainUrl) });
  expect(read(task.path, '.env').replace(/postgres\w*:\/\/set-it[\w.-]+\/0/g, 'URL')).toBe(around('URL'));
});

test('a URL that the profile shares stays, inside a longer value too', async () => {
  const line = `${spellings.json}\n# ${mainUrl}\n`;
  const task = await up({ 'isolation.yaml': { shared: ['URL'] }, '.env': line });
  expect(read(task.path, '.env')).toBe(line);
});

test.each([
  ['.env', `DATABASE_URL=${mainUrl}\r\n`],
  ['package.json', '{ "dependencies": { "pg": "8" } }\r\n'],
])('`init` finds the database in a %s from Windows, and does not pass over one in UTF-16', async (name, text) => {
  await box.git(shop, 'clean', '-fdxq');
  write(shop, { [name]: utf16(`\ufeff${text}`) });
  const { error } = await box.json(shop, ['init'], { status: 2 });
  expect(error.message).toBe(`${join(shop, name)} is not UTF-8 text.`);

  write(shop, { [name]: `\ufeff${text}` });
  expect((await box.json(shop, ['init'])).profile).toContain('databases:');
});

test('`init` reads YAML with any line ending, and names a compose file that it cannot read', async () => {
  await box.git(shop, 'clean', '-fdxq');
  const compose = '# Services\rservices:\r  db:\r    image: postgres:16\r';
  write(shop, {
    'compose.yaml': compose,
    'package.json': {},
    'pnpm-workspace.yaml': '# Ours\rpackages:\r  - apps/*\r',
    'apps/web/package.json': { name: 'web', scripts: { dev: 'vite' }, dependencies: { vite: '5' } },
  });
  expect((await box.json(shop, ['init'])).profile).toMatch(/databases:[\s\S]*processes:/);

  for (const faulty of [utf16(`\ufeff${compose}`), compose.replaceAll('  ', '\t')]) {
    write(shop, { 'compose.yaml': faulty });
    expect((await box.json(shop, ['init', '--force'])).unresolved.join()).toContain('read from compose.yaml');
  }
});
