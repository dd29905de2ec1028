import { expect, test } from 'vitest';
import { audit, nothing } from '../support/audit.js';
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
