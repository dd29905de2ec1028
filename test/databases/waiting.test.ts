import { expect, test } from 'vitest';
import { exists, write } from '../support/sandbox.js';
import { builtIn, shop, sql, sqlScript } from './support.js';

/** A command that runs until the test lets it go. */
const gate = ({ root }) => `touch '${root}/began'; until [ -e '${root}/go' ]; do sleep 0.05; done`;

/** While `up one` is at the gate, each command must print its line. Then all of them must succeed. */
async function expectWaits({ box, repo }, waiters) {
  const commands = [box.isolate(repo, ['up', 'one'])];
  await expect.poll(() => exists(box.root, 'began'), { timeout: 60_000 }).toBe(true);
  for (const [args, line] of waiters) {
    let printed = '';
    commands.push(box.isolate(repo, args));
    commands.at(-1).stderr.on('data', (chunk) => {
      printed += chunk;
    });
    await expect.poll(() => printed, { timeout: 30_000 }).toContain(line);
  }
  write(box.root, { go: '' });
  expect((await Promise.all(commands)).map(({ exitCode }) => exitCode)).toEqual(commands.map(() => 0));
}

test('a command that waits for a build says so, and then uses its result', async () => {
  const project = await shop(builtIn, undefined, (migrate, box) => ({
    profile: { databases: { main: { migrate: { ...migrate, run: `${gate(box)}; ${migrate.run}` } } } },
  }));
  await expectWaits(project, [
    [['up', 'two'], 'wait for another command to build main'],
    [['db', 'reset', 'one'], 'wait for another command on one'],
  ]);
  expect(project.runs()).toHaveLength(1);
});

test("a step that waits its turn for a superuser's rights says so", async () => {
  const project = await shop(builtIn, undefined, (migrate, box) => ({
    files: sqlScript,
    profile: {
      databases: { main: { migrate, seed: `${sql('set session_replication_role = replica')} || exit; ${gate(box)}` } },
    },
  }));
  await expectWaits(project, [[['up', 'two'], "wait for another step that has a superuser's rights"]]);
});
