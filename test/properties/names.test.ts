import { basename, dirname } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isName, slugOf } from '../../src/task/names.js';
import { forAll, forBatches } from '../support/chance.js';
import { column } from '../support/postgres.js';
import { about } from '../support/repository.js';
import { sandbox } from '../support/sandbox.js';
import { joined, text } from './text.js';

const pieces = ['a', 'A', 'fix', 'Fix', '1', '0x1f', 'pg', 'xn--', 'é', 'e\u0301', 'ß', 'İ', 'ﬁ', '修正', '𝐀', 'HEAD'];
const signs = ['-', '-', '_', '/', '/', '.', '+', '@', '.lock', '.json', 'refs/heads/', 'origin/'];
const plausible = fc
  .tuple(
    fc.constantFrom(...pieces),
    joined(fc.constantFrom(...pieces, ...signs), { maxLength: 4 }),
    fc.constantFrom(1, 1, 1, 9, 45),
  )
  .map(([first, rest, times]) => first + rest.repeat(times));

/** A name, and those that a careless slug would take for it. */
const lookAlikes = (name) => [
  ...new Set([name, name.toUpperCase(), name.normalize('NFD'), name.replace(/[/_.]/, '-'), `${name}_`]),
];

test("a slug is a label that Node's URL leaves as it is, and look-alike names get different ones", () =>
  forAll(plausible.filter(isName), 1000, (name) => {
    const slugs = lookAlikes(name).filter(isName).map(slugOf);
    expect(slugs).toEqual([...new Set(slugs)]);
    for (const slug of slugs) {
      expect(slug).toMatch(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/);
      expect(new URL(`http://${slug}.shop.localhost:1`).hostname).toBe(`${slug}.shop.localhost`);
    }
  }));

const longestKey = 'k'.repeat(20);

/** Gives the task, or nothing when the name is refused with cause or stands for one of the `others`. */
async function tryName(box, main, name, others) {
  const { exitCode, stdout } = await box.isolate(main, ['up', '--json', name]);
  const isBranchName = (await box.run(main, 'git', ['check-ref-format', '--branch', name])).exitCode === 0;
  const task = JSON.parse(stdout);
  if (exitCode !== 0) {
    expect(task.error.code, `${name}: ${stdout}`).toBe('invalid_name');
    const isPlain = isBranchName && /^\w[\w./+@-]{0,199}$/.test(name);
    const hasRival = others.some((other) => task.error.message.includes(other.name));
    expect(isPlain && !hasRival, `${name} had no cause to be refused: ${stdout}`).toBe(false);
    return undefined;
  }
  if (others.some(({ path }) => path === task.path && basename(path) === name)) return undefined;

  const database = task.databases[longestKey];
  expect({ name: task.name, branch: task.branch, isBranchName }).toEqual({ name, branch: name, isBranchName: true });
  expect(await box.git(task.path, 'symbolic-ref', 'HEAD')).toBe(`refs/heads/${name}`);
  expect(dirname(task.path)).toBe(`${main}.worktrees`);
  expect(new URL(task.urls.web).origin).toBe(task.urls.web);
  expect(await column(database.url, 'select current_database()')).toEqual([database.name]);
  expect(database.name).toMatch(new RegExp(`_${longestKey}$`));
  return task;
}

const placeOf = ({ path, urls }) => [path, new URL(urls.web).hostname];

test('any name gives a valid, stable and distinct branch, folder, host and database, or is refused clearly', () =>
  forBatches(fc.tuple(plausible, text), 2, async (drawn) => {
    const box = sandbox();
    const profile = { ports: ['web'], databases: { [longestKey]: {} } };
    const main = await box.repo({ 'isolation.yaml': profile }, { name: `PG ${'Répo '.repeat(12)}shop` });
    const shop = about(box, main);
    // One slug comes after the name that it belongs to, and one before.
    const names = drawn.flatMap(([name, odd]) => [
      name,
      name.toUpperCase(),
      slugOf(name),
      slugOf(`${name}_`),
      `${name}_`,
      `a${odd}`,
    ]);
    const tasks = [];
    for (const name of new Set(names)) {
      const task = await tryName(box, main, name, tasks);
      if (task) tasks.push(task);
    }
    const owned = tasks
      .flatMap((task) => [...placeOf(task), task.databases[longestKey].name])
      .map((one) => one.toLowerCase());
    expect(owned).toEqual([...new Set(owned)]);

    await shop.down('--all');
    expect([await shop.branches(), await shop.worktrees()]).toEqual([['main'], [main]]);
    expect(placeOf(await shop.up(tasks[0].name))).toEqual(placeOf(tasks[0]));
  }));
