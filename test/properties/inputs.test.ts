import fs from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { matching } from '../../src/system/inputs.js';
import { sandbox, write } from '../support/sandbox.js';

test('patterns that are only paths match what the glob library finds', async () => {
  const root = join(sandbox().root, 'shop');
  const files = ['db/a.sql', 'db/.keep', 'db/.DS_Store', 'db/up/b c.sql', 'db/node_modules/x.js', 'db/.git/HEAD'];
  write(root, Object.fromEntries([...files, 'dump/shop_1_main.sql', 'links/a.sql'].map((path) => [path, '1'])));
  fs.symlinkSync('../db', join(root, 'links/db'));
  const paths = ['db', 'db/up', 'db/a.sql', 'db/none', 'db/a.sql/under', 'dump', 'links', 'links/db', 'links/db/up'];
  const ignore = ['**/.git', '**/.DS_Store', '**/node_modules'];
  for (const pattern of paths.flatMap((path) => [path, `${path}/**`])) {
    for (const patterns of [[pattern], [pattern, 'db/up/**', '!**/*{shop_1,isolate_template}_*']]) {
      const found = await matching(root, patterns);
      expect(found.sort(), String(patterns)).toEqual(globSync(patterns, { cwd: root, dot: true, ignore }).sort());
    }
  }
});
