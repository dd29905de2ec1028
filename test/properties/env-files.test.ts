import { isDeepStrictEqual, parseEnv } from 'node:util';
import { parse } from 'dotenv';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { forBatches } from '../support/chance.js';
import { read, sandbox, write } from '../support/sandbox.js';
import { joined } from './text.js';

const ours = { SET: 'of the task', SET_TOO: '20010' };
const one = fc.constantFrom;
const quoted = (quote, ...pieces) =>
  joined(one('a', ' ', '#', ' # b', '\n', '\nSET=inside\n', '\n  # c\n', '\n \n', '=', ...pieces), {
    maxLength: 4,
  }).map((inside) => quote + inside + quote);

const assignment = fc
  .record({
    lead: one('', '', '', '  ', '\t', 'export ', 'export  '),
    key: one(...Object.keys(ours), 'OTHER', 'UNSET', 'SET_NOT', 'set', 'a.SET', 'export'),
    sign: one('=', '=', '=', '=', ' = ', '= ', ': '),
    value: fc.oneof(
      one('', 'main', 'two words', "it's", 'a=b', 'a#b', 'a#b c', 'SET=1', '$OTHER', '{"a":1}', 'C:\\dir\\'),
      quoted("'", '"', '\\n'),
      quoted('"', "'", '\\n', '\\"'),
      quoted('`', "'", '"'),
    ),
    tail: one('', '', ' ', ' # note', " # it's SET=1"),
  })
  .map(({ lead, key, sign, value, tail }) => ({ line: lead + key + sign + value + tail, isOurs: key in ours }));

const remark = one('', '  ', '# SET=old', "# it's", '  # indented', '#').map((line) => ({ line }));

const envFile = fc.record({
  lines: fc.array(fc.oneof(assignment, assignment, remark), { maxLength: 6 }),
  mark: one('', '', '\ufeff'),
  newline: one('\n', '\n', '\r\n'),
  end: one('\n', ''),
  name: one('.env', '.env.local'),
});

/** These once gave a wrong value. */
const known = ['SET= # fill this in', 'SET: # fill this in', 'SET=a#b c'].map((line) => ({
  lines: [{ line, isOurs: true }],
  mark: '',
  newline: '\n',
  end: '\n',
  name: '.env',
}));

test("an env file that is copied gets the task's values, and keeps its other lines and their meaning", () =>
  forBatches(envFile, 150, async (drawn) => {
    const files = [...known, ...drawn].map(({ lines, mark, newline, end, name }, at) => {
      const clean = lines.map(({ line }) => line).join('\n') + end;
      return { path: `apps/${at}/${name}`, lines, clean, saved: mark + clean.replaceAll('\n', newline) };
    });
    const listed = files.map(({ path }) => path).filter((path) => path.endsWith('.local'));
    const box = sandbox();
    const repo = await box.repo({ 'isolation.yaml': { env: ours, envFiles: listed } }, { origin: false });
    write(repo, Object.fromEntries(files.map(({ path, saved }) => [path, saved])));
    const task = await box.json(repo, ['up', 'fix']);
    const written = files.map(({ path }) => read(task.path, path));

    for (const [at, { path, lines, clean }] of files.entries()) {
      const before = parse(clean);
      const set = Object.entries(ours).filter(([key]) => key in before || listed.includes(path));
      const expected = { ...before, ...Object.fromEntries(set), ...(listed.includes(path) && { PORT: task.env.PORT }) };
      const about = `${JSON.stringify(clean)} became ${JSON.stringify(written[at])}`;
      expect.soft(parse(written[at]), `dotenv: ${about}`).toEqual(expected);
      // Node's parser, that of `--env-file`, knows fewer forms. It is asked about the files that it understood before.
      if (isDeepStrictEqual({ ...parseEnv(clean) }, before))
        expect.soft({ ...parseEnv(written[at]) }, `Node: ${about}`).toEqual(expected);
      for (const { line } of lines.filter(({ isOurs }) => !isOurs))
        expect.soft(written[at], about).toContain(line.trim());
    }

    await box.json(repo, ['up', 'fix']);
    expect(files.map(({ path }) => read(task.path, path))).toEqual(written);
  }));
