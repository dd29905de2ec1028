import fs from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { limits, spellBytes, spellCount } from '../../src/limits.js';
import { exists, project, read, sandbox, write } from '../support/sandbox.js';

const box = sandbox({}, afterAll);
const shop = await box.repo({ '.gitignore': '.env*\nuploads\n' }, { origin: false });
const many = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');

async function lay(files) {
  await box.git(shop, 'clean', '-fdxq');
  write(shop, files);
}

async function refusal(name = 'over') {
  const { error } = await box.json(shop, ['up', name], { status: 2 });
  expect((await box.json(shop, ['list'])).tasks).toEqual([]);
  expect(await box.git(shop, 'branch', '--format=%(refname:short)')).toBe('main');
  expect(exists(`${shop}.worktrees`)).toBe(false);
  return `${error.message}\n${error.hint}`;
}

const tooLarge = '#'.repeat(limits.fileBytes + 1);
const aliases = (count) => `env:\n  A: &a b\n${many(count, (index) => `  A${index}: *a`)}\n`;
const doubling = (use) =>
  `a0: &a0 {b: c}\n${many(60, (index) => `a${index + 1}: &a${index + 1} ${use(`*a${index}`)}`)}`;

test.each([
  ['a profile that is too large', { 'isolation.yaml': tooLarge }, /isolation\.yaml is over the limit of 1 MB/],
  ['an env file that is too large', { '.env': tooLarge }, /\.env is over the limit of 1 MB/],
  ['a .worktreeinclude that is too large', { '.worktreeinclude': tooLarge }, /include is over the limit of 1 MB/],
  ['a folder in place of the profile', { 'isolation.yaml/a': '' }, /isolation\.yaml is not a file/],
  [
    'a list of too many patterns',
    { '.worktreeinclude': many(limits.includePatterns + 1, String) },
    /over the limit of 5,000 patterns/,
  ],
  [
    'a map of too many entries',
    { 'isolation.yaml': `env:\n${many(limits.entries + 1, (index) => `  A${index}: b`)}` },
    /yaml:2: 1,001 entries are over the limit of 1,000/,
  ],
  [
    'a value that is too long',
    { 'isolation.yaml': { setup: ['a'.repeat(limits.valueCharacters + 1)] } },
    /yaml:2: .* over the limit of 30,000 characters/,
  ],
  ['an anchor with too many aliases', { 'isolation.yaml': aliases(limits.aliases + 1) }, /at most 100 times/],
  ['aliases that multiply', { 'isolation.yaml': doubling((name) => `[${name}, ${name}]`) }, /at most 100 times/],
  ['merges that multiply', { 'isolation.yaml': doubling((name) => `{<<: [${name}, ${name}]}`) }, /at most 100 times/],
  ['an alias inside its own anchor', { 'isolation.yaml': 'env: &a\n  <<: *a\n' }, /isolation\.yaml:1/],
  ['lists nested without end', { 'isolation.yaml': `ports: ${'['.repeat(20_000)}` }, /isolation\.yaml:1/],
])('%s is refused before anything is made', async (_, files, report) => {
  await lay(files);
  expect(await refusal()).toMatch(report);
});

test.each([
  ['package.json', '{}'],
  ['.env', 'A=b\n'],
])('a committed %s that is too large fails its task, which resumes once the file fits', async (file, text) => {
  const own = sandbox();
  const repo = await own.repo({ '.gitignore': '', [file]: text.padEnd(limits.fileBytes + 1) }, { origin: false });
  const { error } = await own.json(repo, ['up', 'over'], { status: 2 });
  expect(error).toMatchObject({
    code: 'invalid_file',
    message: expect.stringContaining(`${file} is over the limit of 1 MB`),
  });
  const [{ state, path }] = (await own.json(repo, ['list'])).tasks;
  expect(state).toBe('failed');

  write(path, { [file]: text.padEnd(limits.fileBytes) });
  expect((await own.json(repo, ['up', 'over'])).state).toBe('ready');
});

test('a name that is too long is refused, in characters or in the bytes of its branch', async () => {
  await lay({});
  expect(await refusal('a'.repeat(limits.nameCharacters + 1))).toContain('up to 200 letters');
  expect(await refusal('語'.repeat(84))).toContain('over the limit of 250 bytes');
});

test('included files past the limit are refused, by their size and by their number', async () => {
  await lay({ '.worktreeinclude': 'uploads', 'uploads/0': '' });
  // A file with a hole takes no room, and links take no new inodes.
  fs.truncateSync(join(shop, 'uploads/0'), limits.includedBytes + 1);
  expect(await refusal()).toMatch(/over the limit of 10 GB.*\nNarrow \.worktreeinclude/);

  fs.truncateSync(join(shop, 'uploads/0'), 0);
  for (let index = 1; index <= limits.includedFiles; index++) {
    fs.linkSync(join(shop, 'uploads/0'), join(shop, `uploads/${index}`));
  }
  expect(await refusal()).toContain('over the limit of 50,000 files');
});

test('a task that is at the limits is made whole', async () => {
  const value = 'v'.repeat(limits.valueCharacters);
  const rest = many(limits.entries - limits.aliases - 2, (index) => `  B${index}: b`);
  // Blank lines, and spaces inside a value, are what make a careless reader go over the text again and again.
  const padding = `${'\n'.repeat(400_000)}-\nWIDE=a${' '.repeat(400_000)}b\n`;
  await lay({
    'isolation.yaml': `${aliases(limits.aliases)}${rest}\n  LONG: ${value}\n`,
    '.worktreeinclude': `${many(limits.includePatterns - 1, String)}\n.env`,
    '.env': `${padding}${many(20_000, (index) => `C${index}=c`)}\nA=main\n`.padEnd(limits.fileBytes, '#'),
  });
  const name = `${'語'.repeat(83)}a/`.padEnd(limits.nameCharacters, 'a');
  const task = await box.json(shop, ['up', name]);
  expect(task.branch).toBe(name);
  expect(task.env).toMatchObject({ A99: 'b', B897: 'b', LONG: value });
  expect(read(task.path, '.env')).toContain('C19999=c\nA=b\n');
  await box.json(shop, ['down', name]);
});

test('the last task that the machine may have is made, and one more is refused', async () => {
  const own = sandbox();
  const repo = await own.repo({}, { origin: false });
  await own.json(repo, ['up', 'first']);
  const [id] = fs.readdirSync(join(own.home, 'repos'));
  const record = read(own.home, 'repos', id, 'tasks/first.json');
  const others = Array.from({ length: limits.tasks - 2 }, (_, index) => [`${index}.json`, record]);
  write(join(own.home, 'repos/0123456789ab/tasks'), Object.fromEntries(others));

  await own.json(repo, ['up', 'last']);
  const { error } = await own.json(repo, ['up', 'over'], { status: 1 });
  expect(error).toMatchObject({ code: 'too_many_tasks', message: expect.stringContaining('1,000 tasks') });
  expect(await own.git(repo, 'branch', '--list', 'over')).toBe('');
  expect((await own.json(repo, ['up', 'last'])).state).toBe('ready');
  fs.rmSync(join(own.home, 'repos/0123456789ab'), { recursive: true });
});

test('the manual gives each limit, in the order of the source', () => {
  const [table] = read(project, 'docs/limits.md').match(/(^\|.*\n)+/m);
  const stated = [...table.matchAll(/^\|[^|]+\| ([\d,]+(?: [MG]B)?)/gm)].map(([, figure]) => figure);
  const spelt = Object.values(limits).map((limit) => (limit >= 1024 ** 2 ? spellBytes(limit) : spellCount(limit)));
  expect(stated).toEqual(spelt);
});
