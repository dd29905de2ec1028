import { expect, test } from 'vitest';
import { exists, sandbox, write } from '../support/sandbox.js';

const dashes = 'A command of yours goes after "--", with its options.';

test.for([
  ['upp', "Unknown command 'upp'.", 'Did you mean up? See `isolate --help`.'],
  ['down --forse', "Unknown option '--forse'.", 'Did you mean --force? See `isolate down --help`.'],
  ['exec fix ls -l', "Unknown option '-l'.", `${dashes} See \`isolate exec --help\`.`],
  ['up fix claude', expect.stringMatching(/^Too many arguments.*[^.]\.$/), `${dashes} See \`isolate up --help\`.`],
  ['db', 'No command was given.', 'See `isolate db --help`.'],
  ['db discard', "Required option '--name <snapshot>' not specified.", 'See `isolate db discard --help`.'],
])('the slip `isolate %s` gets a sentence, and the help of its own command', async ([words, message, hint]) => {
  const box = sandbox();
  expect(await box.json(box.root, words.split(' '), { status: 2 })).toEqual({
    error: { code: 'usage', message, hint },
  });
});

test('a folder outside any repository, a repository that git cannot open and a missing git each get their own cause', async () => {
  const box = sandbox({ LC_ALL: 'C' });
  write(box.root, { 'broken/.git': 'gitdir: gone\n' });
  const cause = async (cwd, env = {}) => (await box.json(cwd, ['list'], { status: 2, env })).error.message;

  expect(await cause(box.root)).toBe(`${box.root} is not in a git repository.`);
  expect(await cause(`${box.root}/broken`)).toMatch(/^Git cannot open a repository at .*broken: .*gone/);
  expect(await cause(box.root, { PATH: box.root })).toBe('There is no git on PATH.');
});

test('gc in a repository that git cannot open does not turn to all the others', async () => {
  const box = sandbox();
  const repo = await box.repo();
  const { path } = await box.json(repo, ['up', 'idle']);
  write(box.root, { 'broken/.git': 'gitdir: gone\n' });

  const { error } = await box.json(`${box.root}/broken`, ['gc', '--older-than', '0s'], { status: 2 });
  expect([error.code, exists(path)]).toEqual(['not_a_repository', true]);
  expect((await box.json(box.root, ['gc', '--older-than', '0s'])).tasks).toMatchObject([{ name: 'idle' }]);
});
