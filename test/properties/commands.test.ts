import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bindReferences } from '../../src/profile/shell.js';
import { forAll } from '../support/chance.js';
import { joined, text } from './text.js';

const reference = '${hostEnv.VALUE}';
const ref = fc.constant(reference);
const one = fc.constantFrom;
const some = (...pieces) => joined(fc.oneof(...pieces), { minLength: 1, maxLength: 3 });
const within = (arbitrary, ...wrappers) => fc.tuple(arbitrary, one(...wrappers)).map(([inner, wrap]) => wrap(inner));

/** Commands that print references in brackets, from every kind of place in which a shell allows one. */
function commandOf(depth) {
  const inner = depth > 0 ? commandOf(depth - 1) : fc.constant(`printf '[%s]' ${reference}`);
  // Shells differ over a here-document inside one with the same end. The dot keeps the shell from dropping a value's last newlines.
  const substitution = fc.oneof(
    inner.map((command) => `$( ${command.replace(/END|E'N'D|T H\$E|\bA\b/g, '$&2')}\nprintf .)`),
    one(reference, `'${reference}'`, `"${reference}"`).map((word) => `\`printf %s. ${word}\``),
  );
  const operand = some(ref, one('x', `"${reference}"`, `'${reference}'`, ' #', ')', '(', '<<A', '"}"'));
  const trimmed = one('#', '%').map((operator) => `\${SET${operator}${reference}}`);
  const expansion = fc.oneof(
    within(
      operand,
      (word) => `\${UNSET:-${word}}`,
      (word) => `\${SET:+${word}}`,
    ),
    trimmed,
    one('$#', '${#SET}', '$((1 << 2))', '$(((1) + 2))'),
  );
  const inDouble = some(
    ref,
    substitution,
    expansion,
    one('a', ' ', "'", '\\"', '\\\\', '\\$', '#', ')', '(', '<<A', '\n'),
  );
  const inSingle = some(ref, one('a', ' ', '"', '\\', '$', '`', '$(', ')', '#', '<<A', '\n', '${'));
  const word = some(
    ref,
    expansion,
    inDouble.map((inside) => `"${inside}"`),
    inSingle.map((inside) => `'${inside}'`),
    one(`$"${reference}"`),
    one('a', 'a#', "\\'", '\\"', '\\\\', '\\ #', '\\)', '\\\n', 'case', 'esac'),
  );
  const lines = one('\n', '\n END\n', '\nEND.\n', '\n\t');
  // In a here-document, dash has no way to quote what `${name#...}` removes, and bash joins the lines of an inner one.
  const body = some(
    ref,
    substitution.filter((inner) => !inner.includes('\\\n')),
    lines,
    one('a', "'", '"', '\\$', '\\\\', '#', ')'),
  );
  const literalBody = some(ref, lines, one('a', "'", '"', '\\', '$SET', '`', '$(', '#', '\\\n'));
  const simple = fc.oneof(
    word.map((one) => `printf '[%s]' ${one}`),
    word.map((one) => `copy=${one}; printf '[%s]' "$copy"`),
    within(
      body,
      (lines) => `cat <<END\n${lines}.\nEND\n:`,
      (lines) => `cat <<-END | cat # it's\n${lines}.\n\tEND\n:`,
      (lines) => `cat <<A; cat <<END\n${reference}\nA\n${lines}.\nEND\n:`,
    ),
    fc
      .tuple(
        literalBody,
        one(["'END'", 'END'], ['"END"', 'END'], ['\\END', 'END'], ["E'N'D", 'END'], ["'T H$E'", 'T H$E']),
      )
      .map(([lines, [word, end]]) => `cat << ${word}\n${lines}.\n${end}\n:`),
  );
  return within(
    fc.array(simple, { minLength: 1, maxLength: 2 }).map((commands) => commands.join('; ')),
    (command) => command,
    (command) => `( ${command} )`,
    (command) => `{ ${command}; } | cat`,
    (command) => `# it's "a (comment) ${reference}\n${command} # \`\n:`,
    (command) => `run() { ${command}; }; run`,
    (command) => `if true; then ${command}; fi`,
    (command) => `case a in b) ;; a) ${command};; esac`,
    (command) => `case a in (a) ${command}\nesac`,
    (command) => `case other in ${reference}) echo matched;; *) ${command};; esac`,
  );
}

/** `sh` is one of these on Debian and on macOS. */
const shells = [['dash'], ['bash', '--posix']];

/** With a socket as its input, bash would read the user's start-up file. */
const stdio = ['ignore', 'pipe', 'pipe'];

function run([shell, ...options], script, variables = {}) {
  const env = { PATH: process.env.PATH, SET: 'unlike any value', ...variables };
  const { status, stdout, stderr } = spawnSync(shell, [...options, '-c', script], { env, stdio, encoding: 'utf8' });
  return { status, stdout, stderr };
}

test('a value in a command comes out as a harmless word would, wherever the reference stands', async () => {
  const harmless = 'HARMLESS';
  // The last matches anything if it is taken for a pattern, and the others show any splitting.
  const value = fc.oneof(
    text.map((some) => `/  * ${some}`),
    one('?*'),
  );
  let judged = 0;
  await forAll(fc.tuple(commandOf(1), value), 150, async ([command, value]) => {
    const { script, variables } = await bindReferences(command, { 'hostEnv.VALUE': value });
    for (const shell of shells) {
      const model = run(shell, command.replaceAll(reference, harmless));
      if (model.status !== 0 || model.stderr !== '') continue;
      judged++;
      const stdout = model.stdout.replaceAll(harmless, () => value);
      expect(run(shell, script, variables), `${shell[0]} ran:\n${script}\n`).toEqual({ ...model, stdout });
    }
  });
  expect(judged).toBeGreaterThan(250);
});
