import { once } from 'node:events';
import { expect, test } from 'vitest';
import { builtInServer, migrator, tablesOf } from '../support/postgres.js';
import { exists, read, sandbox } from '../support/sandbox.js';

async function shopWithDatabase(box) {
  const { files, step, runs } = migrator(box);
  const profile = {
    ports: ['web'],
    databases: { main: { migrate: step } },
    env: { DATABASE_URL: '${databases.main.url}' },
    setup: ['echo ran >> log'],
  };
  return { runs, shop: await box.repo({ ...files, 'isolation.yaml': profile }) };
}

test('sixteen tasks made at once all succeed, with distinct ports and databases and one run of the migrations', async () => {
  const box = sandbox();
  const { shop, runs } = await shopWithDatabase(box);
  const names = Array.from({ length: 16 }, (_, index) => `task-${index}`);

  const tasks = await Promise.all(names.map((name) => box.json(shop, ['up', name, '--base', 'origin/main'])));
  expect(new Set(tasks.map((task) => task.ports.web)).size).toBe(16);
  expect(new Set(tasks.map((task) => task.databases.main.name)).size).toBe(16);
  for (const task of tasks) expect(await tablesOf(task.databases.main.url)).toEqual(['items']);
  expect(runs()).toHaveLength(1);
  expect((await box.json(shop, ['list'])).tasks.map((task) => task.state)).toEqual(names.map(() => 'ready'));
});

test('several `up` of one name at once give one task', async () => {
  const box = sandbox();
  const { shop } = await shopWithDatabase(box);

  const [task, ...others] = await Promise.all([1, 2, 3].map(() => box.json(shop, ['up', 'fix'])));
  const { path, ports, databases } = task;
  for (const other of others) expect(other).toMatchObject({ state: 'ready', path, ports, databases });
  expect(read(path, 'log')).toBe('ran\n');
  expect((await box.json(shop, ['list'])).tasks).toHaveLength(1);
  expect((await builtInServer(box.home).databases()).filter((name) => name.includes('fix'))).toHaveLength(1);
});

test('a command that must wait for another on its task says so', async () => {
  const box = sandbox();
  const shop = await box.repo({ 'isolation.yaml': { setup: ['touch ../began; cat ../gate'] } });
  const root = `${shop}.worktrees`;
  await box.run(box.root, 'sh', ['-c', 'mkdir "$0" && mkfifo "$0/gate"', root], { reject: true });
  const making = box.json(shop, ['up', 'fix']);
  await expect.poll(() => exists(root, 'began'), { timeout: 60_000 }).toBe(true);

  const removing = box.isolate(shop, ['down', 'fix']);
  expect(String(await once(removing.stderr, 'data'))).toBe('wait for another command on fix...\n');
  await box.run(root, 'sh', ['-c', ': > gate']);
  expect([(await making).state, (await removing).exitCode]).toEqual(['ready', 0]);
});

test('a database is copied while the install runs', async () => {
  const box = sandbox();
  const { files, step } = migrator(box);
  const copied = `psql postgres -Atc "select 1 from pg_database where datdba = current_user::regrole" | grep -q 1`;
  // The second install ends only once its task has a database, so one after the other would never end.
  const install = `test "$ISOLATE_TASK" = first || until ${copied}; do sleep 0.05; done`;
  const profile = { dependencies: { install }, databases: { main: { migrate: step } } };
  const shop = await box.repo({ ...files, 'isolation.yaml': profile });

  await box.json(shop, ['up', 'first']);
  expect(await tablesOf((await box.json(shop, ['up', 'second'])).databases.main.url)).toEqual(['items']);
});
