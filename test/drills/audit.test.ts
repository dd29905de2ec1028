import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { audit, nothing } from '../support/audit.js';
import { builtInServer } from '../support/postgres.js';
import { shop } from '../support/repository.js';
import { serverScript } from '../support/servers.js';

test('the audit sees each thing that a task has, and nothing once it is down', async () => {
  const box = await shop({
    '.gitignore': '',
    'server.js': serverScript(),
    'isolation.yaml': {
      ports: ['web'],
      databases: { main: {} },
      processes: { web: { run: 'node server.js', port: 'web' } },
    },
  });
  const task = await box.up('fix', '--start');
  const found = await audit(box, box.main);
  expect(found).toMatchObject({
    worktrees: [task.path],
    refs: ['refs/heads/fix', 'refs/heads/main'],
    databases: [task.databases.main.name],
    roles: [new URL(task.databases.main.url).username],
    ports: [task.ports.web],
    claims: [expect.stringMatching(`^${task.portRange.first}\\b.* repos/.*/fix.json$`)],
    processes: expect.arrayContaining([expect.stringMatching(/node server\.js$/)]),
    folders: ['fix'],
    excludes: ['/.env.local'],
    homeFiles: expect.arrayContaining([expect.stringMatching(/tasks\/fix\.json$/)]),
  });

  await box.down('fix');
  expect(await audit(box, box.main)).toEqual({ ...nothing, refs: ['refs/heads/main'] });
});

test("the audit sees the folder of a task's own server with no record of it, and not that of another home", async () => {
  const box = await shop({ 'isolation.yaml': { postgres: { server: 'task' }, databases: { main: {} } } });
  const other = await shop({});
  await box.up('fix');
  const { folder } = builtInServer(box.home);
  expect((await audit(box, box.main)).serverFolders).toEqual([folder]);
  expect((await audit(other, other.main)).serverFolders).toEqual([]);

  await box.down('fix');
  const clean = { ...nothing, refs: ['refs/heads/main'] };
  expect(await audit(box, box.main)).toEqual(clean);
  fs.mkdirSync(join(folder, 'data'), { recursive: true });
  expect(await audit(box, box.main)).toEqual({ ...clean, serverFolders: [folder] });
});
