import { expect, test } from 'vitest';
import { envLine } from '../../src/resources/env/spelling.js';
import { forAll, forBatches } from '../support/chance.js';
import { envOf, printEnv, readByAll } from '../support/env-readers.js';
import { command, read, sandbox, write } from '../support/sandbox.js';
import { text } from './text.js';

/** These were once misread. */
const known = ['=a', 'a:=b', 'a\n# <<< isolate\n)'];

function refusalOf(value) {
  try {
    return void envLine('THE_KEY', value);
  } catch (error) {
    return error;
  }
}

/** A task with a variable for each value. They come from the shell, since a profile would expand their references. */
async function taskWith(values, profile = {}) {
  const entries = (entryOf) => Object.fromEntries(values.map(entryOf));
  const box = sandbox();
  const env = entries((_, at) => [`V${at}`, `\${hostEnv.FROM${at}}`]);
  const repo = await box.repo({ 'isolation.yaml': { ...profile, env } }, { origin: false });
  const { path } = await box.json(repo, ['up', 'fix'], { env: entries((value, at) => [`FROM${at}`, value]) });
  const printed = async (format) => (await box.isolate(path, ['env', '--format', format], { reject: true })).stdout;
  const misread = (read) =>
    values.flatMap((value, at) => (read[`V${at}`] === value ? [] : { value, read: read[`V${at}`] }));
  return { box, path, printed, misread };
}

test('any value that `env` prints reaches the shell that it is printed for', () =>
  forBatches(text, 200, async (values) => {
    const { box, path, printed, misread } = await taskWith([...known, ...values], { envFiles: [] });
    write(box.root, { sh: await printed('sh'), fish: await printed('fish') });
    const posix = `eval "$(cat sh)"; exec node "$@"`;
    for (const shell of ['dash', 'bash', 'zsh']) {
      expect
        .soft(
          misread(await envOf(box, box.root, shell, ['-fc', posix, shell, ...printEnv], { stdin: 'ignore' })),
          shell,
        )
        .toEqual([]);
    }
    const fish = ['--no-config', '-c', 'source fish; exec node $argv', '--', ...printEnv];
    expect.soft(misread(await envOf(box, box.root, 'fish', fish)), 'fish').toEqual([]);
    expect
      .soft(misread(await envOf(box, path, 'node', [command, 'exec', '--', 'node', ...printEnv])), 'exec')
      .toEqual([]);
  }));

test('any value that is not refused reads back the same from an env file, and from `env --format dotenv`', () =>
  forBatches(text, 400, async (all) => {
    const values = [...known, ...all].filter((value) => !refusalOf(value));
    expect(values.length).toBeGreaterThan(200);
    const { box, path, printed, misread } = await taskWith(values);
    // The second `up` finds the block among whatever the values look like.
    const first = read(path, '.env.local');
    await box.json(path, ['up']);
    expect.soft(read(path, '.env.local') === first, 'a second `up` changes nothing').toBe(true);
    write(box.root, { '.env.local': await printed('dotenv') });
    for (const folder of [path, box.root]) {
      for (const [reader, read] of Object.entries(await readByAll(box, folder))) {
        expect.soft(misread(read), `${reader} in ${folder}`).toEqual([]);
      }
    }
  }));

/** The manual's table of refused values, row by row. */
const listed = [/\$[A-Za-z0-9_{(]|\\\$/, /^(?=.*')(?=.*["\\$`])/s, /\\$|\r/, /^# (>>>|<<<) isolate/m];

test('a value is refused for exactly what the manual lists, by its key and without being shown', () =>
  forAll(text, 1000, (some) => {
    const value = `hunter2${some}`;
    const error = refusalOf(value);
    expect(error !== undefined, JSON.stringify(value)).toBe(listed.some((row) => row.test(value)));
    if (!error) return;
    expect(error).toMatchObject({ code: 'invalid_profile', message: expect.stringContaining('THE_KEY') });
    expect(error.message + error.hint).not.toContain('hunter2');
  }));
