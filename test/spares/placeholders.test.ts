import fs from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { profileSchema } from '../../src/profile/schema.js';
import { placeholderCheckout, relocate, scanForPlace } from '../../src/steps/placeholders.js';
import { valuesOf } from '../../src/task/values.js';
import { read, sandbox, write } from '../support/sandbox.js';

test('the scan finds each placeholder however it is spelt, and only a path in plain text is rewritten', () => {
  const path = join(sandbox().root, 'my code/.spare-0123456789ab');
  const repo = { id: 'repo', name: 'shop', slug: 'shop', path: '/shop' };
  const profile = profileSchema.parse({ databases: { main: {} }, redis: true });
  const checkout = placeholderCheckout({ repo, profile, hostEnv: {} }, { id: 'fedcba987654', path });
  const values = valuesOf(checkout);
  const port = values['ports.web'];
  write(path, {
    password: values['redis.password'],
    upper: checkout.name.toUpperCase(),
    [`named-${checkout.slug}`]: '',
    host: values['databases.main.host'],
    cookie: `session${port}`,
    encoded: `localhost%3A${port}`,
    next: `${Number(port) + 1}`,
    url: encodeURI(`file://${path}`),
    chance: `0.${port} 1${port} ${port}0 3fa9c${port}be01d`,
    text: `${path}/bin ".spare-0123456789ab"`,
  });
  fs.writeFileSync(join(path, 'state.gz'), gzipSync(path));
  fs.symlinkSync(join(path, 'text'), join(path, 'link'));

  const { finds, filesWithAbsolutePath } = scanForPlace(checkout);
  expect(Object.fromEntries(finds.map(({ path, kind }) => [path, kind]))).toEqual({
    ...{ password: 'value', upper: 'value', [`named-${checkout.slug}`]: 'value', host: 'value' },
    ...{ cookie: 'port', encoded: 'port', next: 'port', url: 'path', 'state.gz': 'path' },
  });
  expect(filesWithAbsolutePath.sort()).toEqual(['link', 'text']);
  relocate(path, filesWithAbsolutePath, path, '/tasks/$&');
  expect([read(path, 'text'), fs.readlinkSync(join(path, 'link'))]).toEqual(['/tasks/$&/bin "$&"', '/tasks/$&/text']);
});
