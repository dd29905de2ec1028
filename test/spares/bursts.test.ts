import fs from 'node:fs';
import { expect, test } from 'vitest';
import { quiet } from '../support/background.js';
import { migrator } from '../support/postgres.js';
import { exists, read, sandbox, write } from '../support/sandbox.js';
import { upWithSteps } from './support.js';

const statesNamed = (box, pattern) =>
  fs.readdirSync(box.home, { recursive: true }).filter((name) => pattern.test(name));

function changeStates(box, pattern, change) {
  for (const file of statesNamed(box, pattern)) write(box.home, { [file]: change(JSON.parse(read(box.home, file))) });
}

const [demandFile, spareFile] = [/demand\.json$/, /spares\/\w+\.json$/];
const burstsAgo = (box, bursts) =>
  changeStates(box, demandFile, (demand) => ({
    ...demand,
    bursts: Object.fromEntries(Object.entries(bursts).map(([size, days]) => [size, Date.now() - days * 86_400_000])),
  }));

test('the second time that four tasks are made at once, each gets a spare, and the pool shrinks again', async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  const { files, step } = migrator(box);
  const main = await box.repo({ ...files, 'isolation.yaml': { databases: { main: { migrate: step } } } });
  const spares = async () => (await box.json(main, ['list'])).spares;
  const burst = (name) => Promise.all([1, 2, 3, 4].map((slot) => upWithSteps(box, main, `${name}-${slot}`)));

  await burst('first');
  await quiet(box);
  expect(await spares()).toMatchObject({ checkouts: 4, databases: 4 });

  const inodesOf = (folders) => folders.map((folder) => fs.statSync(folder).ino).sort();
  const records = statesNamed(box, spareFile).map((file) => JSON.parse(read(box.home, file)));
  const prepared = inodesOf(records.flatMap(({ folder }) => (folder ? `${folder}/files` : [])));
  const second = await burst('second');
  expect(inodesOf(second.map(({ path }) => path))).toEqual(prepared);
  // The copy of a template would be a step.
  expect(second.map(({ steps }) => steps)).toEqual(Array(4).fill(['checkout']));
  await quiet(box);
  expect(await spares()).toMatchObject({ checkouts: 4, databases: 4 });

  burstsAgo(box, { 4: 3.1, 2: 2.9 });
  await box.json(main, ['gc']);
  expect(await spares()).toMatchObject({ checkouts: 2, databases: 2 });
});

test('single tasks do not grow the pool, the disk bounds it, and a chosen size holds', async () => {
  const box = sandbox({ ISOLATE_SPARES: '' });
  const main = await box.repo({}, { origin: false });
  const warm = async (env) => (await box.json(main, ['warm'], { env })).spares.checkouts;
  for (const name of ['one', 'two']) {
    await box.json(main, ['up', name]);
    await quiet(box);
  }
  expect(await warm()).toBe(1);

  burstsAgo(box, { 2: 0 });
  expect(await warm()).toBe(2);
  changeStates(box, spareFile, (spare) => ({ ...spare, bytes: 6e9 }));
  expect(await warm()).toBe(1);
  changeStates(box, spareFile, (spare) => ({ ...spare, bytes: 1 }));
  expect(await warm()).toBe(2);

  write(main, { 'isolation.yaml': { spares: 1 } });
  expect([await warm(), await warm({ ISOLATE_SPARES: '2' })]).toEqual([1, 2]);
  await box.json(main, ['gc']);
  expect((await box.json(main, ['list'])).spares.checkouts).toBe(2);
  await box.json(main, ['down', '--all']);
  expect(exists(`${main}.worktrees`)).toBe(false);
});

test('a task whose record has the old default of `spares` still takes up edits to its processes', async () => {
  const box = sandbox();
  const main = await box.repo({ 'isolation.yaml': {} }, { origin: false });
  const { path } = await box.json(main, ['up', 'fix']);
  changeStates(box, /tasks\/fix\.json$/, (task) => ({ ...task, profile: { ...task.profile, spares: 1 } }));
  write(path, { 'isolation.yaml': { processes: { worker: 'sleep 600' } } });
  expect(await box.json(main, ['start', 'fix'])).toMatchObject({
    processes: { worker: { state: 'running' } },
    notices: [],
  });
});
