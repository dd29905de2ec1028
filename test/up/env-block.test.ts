import fs from 'node:fs';
import { parse } from 'dotenv';
import { expect, test } from 'vitest';
import { libraryShop } from '../support/library.js';
import { read, write } from '../support/sandbox.js';

test.each([
  ['inside the block', (text) => text.replace('# <<< isolate', '# Why\nexport TYPED="the only copy"\n$&')],
  [
    'after a block that has lost its last line',
    (text) => text.replace('# <<< isolate', '# Why\nexport TYPED="the only copy"'),
  ],
])('a line typed %s outlives each later up', async (_, edit) => {
  const box = await libraryShop();
  const { path, env } = await box.up('fix');
  write(path, { '.env.local': edit(read(path, '.env.local')) });

  await box.up('fix');
  const once = read(path, '.env.local');
  await box.up('fix');
  expect(read(path, '.env.local')).toBe(once);
  expect(once).toContain('# Why\nexport TYPED=');
  expect(parse(once)).toEqual({ PORT: env.PORT, TYPED: 'the only copy' });
});

test('a key that has left the profile leaves the block of an edited file too', async () => {
  const box = await libraryShop({ 'isolation.yaml': { env: { OLD: 'old' } } });
  const { path, env } = await box.up('fix');
  write(path, { '.env.local': `MINE=1\n${read(path, '.env.local')}`, 'isolation.yaml': { env: { NEW: 'new' } } });

  await box.up('fix');
  expect(parse(read(path, '.env.local'))).toEqual({ MINE: '1', PORT: env.PORT, NEW: 'new' });
});

test.each([
  ['is gone', {}, /^MINE=1\n# >>>[^#]*# <<< isolate\n$/],
  ['is a comment, if the save does not list the keys', { blockKeys: undefined }, /# <<< isolate\n# OLD=old\n$/],
])('after recover, a key that has left the profile meanwhile %s', async (_, change, text) => {
  const box = await libraryShop({ '.gitignore': '.env*\nisolation.yaml\n' });
  write(box.main, { 'isolation.yaml': { env: { OLD: 'old' } } });
  const { path } = await box.up('fix');
  write(path, { '.env.local': `MINE=1\n${read(path, '.env.local')}` });
  await box.down('fix');
  write(box.main, { 'isolation.yaml': {} });
  const record = fs.readdirSync(box.home, { recursive: true }).find((name) => name.endsWith('saved.json'));
  write(box.home, { [record]: { ...JSON.parse(read(box.home, record)), ...change } });

  const { env } = await box.recover('fix');
  expect(read(path, '.env.local')).toMatch(text);
  expect(parse(read(path, '.env.local'))).toEqual({ MINE: '1', PORT: env.PORT });
  expect(await box.saved()).toEqual([]);
});

test.each(['up', 'recover'])('a value or a comment typed on a line of the block outlives %s', async (command) => {
  const box = await libraryShop({ 'isolation.yaml': { env: { TOKEN: 'dev', MODE: 'dev' } } });
  const { path } = await box.up('fix');
  const edited = read(path, '.env.local').replace('TOKEN=dev', 'TOKEN=real').replace('MODE=dev', '$& # Why');
  write(path, { '.env.local': edited });

  if (command === 'recover') await box.down('fix');
  await box[command]('fix');
  await box.up('fix');
  expect(parse(read(path, '.env.local'))).toMatchObject({ TOKEN: 'dev', MODE: 'dev' });
  expect(read(path, '.env.local').split('# <<< isolate\n')[1].split('\n').sort()).toEqual([
    '',
    '# TOKEN=real',
    '# Why',
  ]);
});
