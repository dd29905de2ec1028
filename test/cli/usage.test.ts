import { expect, test } from 'vitest';
import { sandbox } from '../support/sandbox.js';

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
