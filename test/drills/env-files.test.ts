import { expect, test } from 'vitest';
import { contentsOf, shop } from '../support/repository.js';
import { exists, write } from '../support/sandbox.js';
import { drill, patience } from './driver.js';

test("up killed at any step leaves no file that points at the main checkout's database", patience, async () => {
  const box = await shop({ 'isolation.yaml': { env: { DATABASE_URL: 'own' }, setup: ['true'] } });
  const url = 'postgres://main-checkout.invalid/shop';
  const text = `DATABASE_URL=${url}\nDIRECT_URL=${url}\n`;
  write(box.main, { '.env': text, 'server/.env': text });
  const root = `${box.main}.worktrees`;
  const seen = new Set();

  await drill(box, ['up', 'fix'], {
    stride: 1,
    postgres: false,
    async finish({ tasks }) {
      for (const [path, contents] of Object.entries(exists(root) ? contentsOf(root) : {})) {
        expect(contents, path).not.toContain(url);
        seen.add(path);
      }
      if (tasks.length > 0) await box.down('fix', '--force');
    },
  });
  expect([...seen]).toEqual(expect.arrayContaining(['fix/.env', 'fix/server/.env']));
});
