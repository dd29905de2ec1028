import { expect } from 'vitest';
import { column, migrator, query } from '../support/postgres.js';
import { about } from '../support/repository.js';
import { read, sandbox } from '../support/sandbox.js';

/** A repository whose tasks have a migrated database. */
export async function migratedShop({ profile = {}, files = {}, variables = {} } = {}) {
  const box = sandbox(variables);
  const migrations = migrator(box);
  const main = await box.repo(
    {
      ...migrations.files,
      ...files,
      'isolation.yaml': { databases: { main: { migrate: migrations.step } }, ...profile },
    },
    { origin: false },
  );
  return { ...box, ...about(box, main) };
}

export const items = (url) => column(url, 'select name from items order by 1');

/** The built-in server may lose the last commits in a crash, unless they ask otherwise. */
export const setItem = (url, name) =>
  query(url, `set synchronous_commit = on; delete from items; insert into items values ('${name}')`);

/** The task is what an `up` that nothing disturbed would have made. */
export async function expectReady(box, { state, path, databases }) {
  expect([state, await box.status(path), read(path, 'README.md')]).toEqual(['ready', '', '# Shop\n']);
  expect(read(path, '.env.local')).toContain(databases.main.url);
  expect(await items(databases.main.url)).toEqual([]);
}

/** Finishes a killed `up fix` with another or with `down`, and leaves no task. */
export async function finishUp(box, { tasks, again, succeeded }) {
  // An `up` that said "ready" has made a database that is there after Postgres's crash.
  if (succeeded) expect((await box.json(box.main, ['db', 'list', 'fix'])).databases.main.bytes).toBeGreaterThan(0);
  if (again) await expectReady(box, await box.up('fix'));
  // With no record there is no task to take down, and what was begun is for `gc`.
  else if (tasks.length === 0) return void (await box.json(box.main, ['gc']));
  await downUnused(box);
}

/** An env file that was written just before a crash is not known to be untouched, so it alone may be kept. */
export async function downUnused(box) {
  const [{ saved }] = (await box.down('fix')).tasks;
  if (!saved) return;
  expect(saved).toMatchObject({ work: [], ignoredFiles: ['.env.local'] });
  await box.recover(saved.id, '--discard');
}
