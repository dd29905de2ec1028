import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { libraryShop } from '../support/library.js';
import { contentsOf } from '../support/repository.js';
import { write } from '../support/sandbox.js';

const file = 'src/my äpp.txt';
const edited = (at, text) => Array.from({ length: 20 }, (_, line) => `${line === at ? text : line}\n`).join('');
const overlaps = async (box) => (await box.json(box.main, ['overlap'])).overlaps;

test('overlap tells shared files from real conflicts, committed or not, and changes nothing', async () => {
  const box = await libraryShop({ [file]: edited() }, { name: 'My: Répo/shop' });
  const [a, b, c, d] = await Promise.all(['a', 'b', 'c', 'd'].map((name) => box.up(name)));
  expect(await overlaps(box)).toEqual([]);
  await box.commit(a.path, { [file]: edited(2, 'a'), 'a.txt': '' });
  write(b.path, { [file]: edited(2, 'b') });
  write(c.path, { [file]: edited(15, 'c'), 'new/same.txt': 'same', 'new/differs.txt': 'c' });
  await box.git(c.path, 'add', file);
  write(d.path, { 'new/same.txt': 'same', 'new/differs.txt': 'd' });
  const before = contentsOf(join(box.main, '.git'));

  expect(await overlaps(box)).toEqual([
    { tasks: ['a', 'b'], files: [file], conflicts: [file] },
    { tasks: ['a', 'c'], files: [file], conflicts: [] },
    { tasks: ['b', 'c'], files: [file], conflicts: [] },
    { tasks: ['c', 'd'], files: ['new/differs.txt', 'new/same.txt'], conflicts: ['new/differs.txt'] },
  ]);
  expect((await box.isolate(box.main, ['overlap'])).stdout).toContain('a and b both change 1 file, and would conflict');
  expect(contentsOf(join(box.main, '.git'))).toEqual(before);
});

test('an edit merges with a rename and conflicts with a deletion', async () => {
  const box = await libraryShop({ [file]: edited() });
  const [deletes, edits, renames] = await Promise.all(['deletes', 'edits', 'renames'].map((name) => box.up(name)));
  fs.rmSync(join(deletes.path, file));
  await box.commit(edits.path, { [file]: edited(2, 'edited') });
  fs.renameSync(join(renames.path, file), join(renames.path, 'src/moved.txt'));

  expect(await overlaps(box)).toMatchObject([
    { tasks: ['deletes', 'edits'], conflicts: [file] },
    { tasks: ['deletes', 'renames'] },
    { tasks: ['edits', 'renames'], conflicts: [] },
  ]);
});

test('what tasks have from a common base, or one has from the other, is no overlap', async () => {
  const box = await libraryShop({ [file]: edited() });
  await box.commit(box.main, { 'unpushed.txt': '' });
  const [first, , gone] = await Promise.all(['first', 'other', 'gone'].map((name) => box.up(name, '--base', 'head')));
  await box.commit(first.path, { [file]: edited(2, 'first') });
  const second = await box.up('second', '--base', 'first');
  await box.commit(second.path, { [file]: edited(2, 'second') });
  fs.rmSync(gone.path, { recursive: true });
  expect(await overlaps(box)).toEqual([]);

  write(first.path, { [file]: edited(2, 'first again') });
  expect(await overlaps(box)).toEqual([{ tasks: ['first', 'second'], files: [file], conflicts: [file] }]);
});
