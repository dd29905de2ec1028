import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { sandbox } from '../support/sandbox.js';

test('finds the server and the migrations behind substitutions, subshells and comments', async () => {
  const box = sandbox();
  const scripts = {
    dev: 'PORT=3000 COMMIT=$(git rev-parse HEAD | cut -c1-7) next dev > dev.log # turbopack; later',
    migrate: '(psql "$DATABASE_URL" < db/schema.sql)',
  };
  const repo = await box.repo(
    { 'package.json': { scripts, dependencies: { pg: '8' } }, 'db/schema.sql': 'create table notes ();' },
    { origin: false },
  );
  const { processes, databases } = parse((await box.json(repo, ['init'])).profile);
  expect(processes).toEqual({ web: { run: 'COMMIT=$(git rev-parse HEAD | cut -c1-7) next dev', port: 'web' } });
  expect(databases.main.migrate).toEqual({ run: 'npm run migrate', inputs: ['db/**', 'db/schema.sql'] });
});
