import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shop } from '../support/repository.js';

test('a file whose name is not UTF-8 is saved, and a private folder comes back private', async () => {
  const box = await shop({ '.gitignore': 'scratch\n' });
  const task = await box.up('fix');
  const latin1 = Buffer.from(join(task.path, 'scratch/caf\xe9.txt'), 'latin1');
  fs.mkdirSync(join(task.path, 'scratch'), { mode: 0o700 });
  fs.writeFileSync(latin1, 'mine');

  await box.down('fix', '--force');
  await box.recover('fix');
  expect(fs.readFileSync(latin1, 'utf8')).toBe('mine');
  expect(fs.statSync(join(task.path, 'scratch')).mode & 0o777).toBe(0o700);
});
