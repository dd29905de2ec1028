import { once } from 'node:events';
import { expect, test } from 'vitest';
import { exists, read, sandbox, write } from '../support/sandbox.js';

test("gc removes the draft of a writer that has died and was never collected, and leaves a live one's", async () => {
  const box = sandbox();
  const repo = await box.repo();
  await box.json(repo, ['up', 'fix']);
  // The shell becomes a program that collects no child, and only then does the child end.
  const child = 'until grep -q sleep /proc/$$/comm; do :; done';
  const parent = box.run(repo, 'sh', ['-c', `(${child}) & echo $!; exec sleep 600`]);
  const zombie = Number((await once(parent.stdout, 'data'))[0]);
  await expect.poll(() => read(`/proc/${zombie}/stat`)).toContain(') Z ');
  const drafts = [zombie, parent.pid].map((pid) => `trash/heap.json.${pid}.isolate-draft`);
  write(box.home, Object.fromEntries(drafts.map((name) => [name, '{'])));

  await box.json(repo, ['gc']);
  expect(drafts.map((name) => exists(box.home, name))).toEqual([false, true]);
  parent.kill();
});
