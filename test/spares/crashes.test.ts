import fs from 'node:fs';
import { expect, test } from 'vitest';
import { quiet } from '../support/background.js';
import { killedAt } from '../support/crashes.js';
import { builtInServer, migrator, tablesOf } from '../support/postgres.js';
import { about } from '../support/repository.js';
import { exists, read, sandbox } from '../support/sandbox.js';

test('up killed at any step of taking spares is finished by the next, and nothing is left', async () => {
  const scratch = sandbox({ ISOLATE_SPARES: '' });
  const { files, step: migrate } = migrator(scratch);
  const main = await scratch.repo({ ...files, 'isolation.yaml': { databases: { main: { migrate } } } });
  const box = { ...scratch, ...about(scratch, main) };

  let step = 1;
  for (let moment = 'start'; moment; step++) {
    expect((await box.json(main, ['warm'])).spares).toMatchObject({ checkouts: 1, databases: 1 });
    moment = await killedAt(box, step, ['up', 'fix']);
    const task = await box.up('fix');
    expect([read(task.path, 'README.md'), await box.status(task.path)], moment).toEqual(['# Shop\n', '']);
    expect(await tablesOf(task.databases.main.url), moment).toEqual(['items']);
    await box.down('fix');
  }
  expect(step).toBeGreaterThan(10);

  await box.down('--all');
  await quiet(box);
  const server = builtInServer(box.home);
  expect([await server.databases(), await server.roles(), exists(`${main}.worktrees`)]).toEqual([[], [], false]);
  expect(fs.readdirSync(`${main}/.git/worktrees`)).toEqual([]);
}, 300_000);
