import { parse } from 'dotenv';
import { expect, test } from 'vitest';
import { shop } from '../support/repository.js';
import { read, write } from '../support/sandbox.js';

test.each([
  ['inside the block', (text) => text.replace('# <<< isolate', 'TYPED="the only copy"\n$&')],
  ['after a block that has lost its last line', (text) => text.replace('# <<< isolate', 'TYPED="the only copy"')],
])('a line typed %s outlives each later up', async (_, edit) => {
  const box = await shop();
  const { path, env } = await box.up('fix');
  write(path, { '.env.local': edit(read(path, '.env.local')) });

  await box.up('fix');
  const once = read(path, '.env.local');
  await box.up('fix');
  expect(read(path, '.env.local')).toBe(once);
  expect(parse(once)).toEqual({ PORT: env.PORT, TYPED: 'the only copy' });
});

test('a key that has left the profile leaves the block of an edited file too', async () => {
  const box = await shop({ 'isolation.yaml': { env: { OLD: 'old' } } });
  const { path, env } = await box.up('fix');
  write(path, { '.env.local': `MINE=1\n${read(path, '.env.local')}`, 'isolation.yaml': { env: { NEW: 'new' } } });

  await box.up('fix');
  expect(parse(read(path, '.env.local'))).toEqual({ MINE: '1', PORT: env.PORT, NEW: 'new' });
});
