import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withDisks } from '../support/disks.js';
import { isRoot } from '../support/namespaces.js';
import { column, migrator, query } from '../support/postgres.js';
import { workIn } from '../support/repository.js';
import { read, write } from '../support/sandbox.js';

/** Runs a command that must fail for want of `disk`, and then, with that put right, must finish. */
async function failsThenFinishes(box, main, { disk, code, whileBroken = () => {} }, args) {
  const { error } = await box.json(main, args, { status: 1 });
  expect(error, args.join(' ')).toMatchObject({ code, message: expect.stringContaining(disk.folder) });
  if (code === 'disk_full') expect(error.message).toContain(`The disk that holds ${disk.folder}`);
  await whileBroken();
  await disk.repair();
  return box.json(main, args);
}

const large = (letter) => letter.repeat(200_000);

test.each(['state', 'shop/.git', 'shop.worktrees'])(
  'when %s is full or read-only, the error names it, no work is lost, and the same command finishes later',
  async (place) => {
    const box = await withDisks();
    const disk = await box.disk(join(box.root, place), 32);
    const main = await box.repo({ '.gitignore': '.env*\n*.db\n', 'large.txt': large('a') }, { origin: false });
    const holdsFiles = place === 'shop.worktrees';

    for (const [code, breakDisk] of [
      // With room for the small files, git fails on a large one and does not say why.
      ['disk_full', () => disk.fill(holdsFiles ? 60 : 0)],
      ['not_writable', disk.lock],
    ]) {
      const attempt = async (args, whileBroken) => {
        await breakDisk();
        return failsThenFinishes(box, main, { disk, code, whileBroken }, args);
      };
      const { path } = await attempt(['up', code]);
      expect(read(box.seen(path, 'large.txt'))).toBe(large('a'));
      write(box.seen(path), { 'README.md': `staged on ${code}\n` });
      await box.git(main, '-C', path, 'add', 'README.md');
      write(box.seen(path), { 'README.md': 'modified\n', 'untracked.txt': large('b'), 'notes.db': 'ignored\n' });
      const work = workIn(box.seen(path));

      const down = ['down', code, '--force'];
      if (holdsFiles && code === 'disk_full') {
        // This is how the user frees that disk, so it must need no room there.
        await disk.fill();
        await box.json(main, down);
      } else await attempt(down, () => expect(workIn(box.seen(path))).toEqual(work));
      expect(fs.existsSync(box.seen(path))).toBe(false);

      await attempt(['recover', code]);
      expect(workIn(box.seen(path))).toEqual(work);
      expect(await box.git(main, '-C', path, 'show', ':README.md')).toBe(`staged on ${code}`);
    }
  },
);

test('a save that runs out of room halfway gives that room back, and the task keeps its files', async () => {
  const box = await withDisks();
  const disk = await box.disk(box.home, 32);
  const main = await box.repo({}, { origin: false });
  const { path } = await box.json(main, ['up', 'fix']);
  write(path, { 'a.txt': large('a'), 'b.txt': large('b') });
  const work = workIn(path);
  await disk.fill(300);
  function whileBroken() {
    const { bavail, bsize } = fs.statfsSync(box.seen(box.home));
    expect(bavail * bsize).toBeGreaterThan(250_000);
    expect(workIn(path)).toEqual(work);
  }
  await failsThenFinishes(box, main, { disk, code: 'disk_full', whileBroken }, ['down', 'fix', '--force']);
  expect(workIn((await box.json(main, ['recover', 'fix'])).path)).toEqual(work);
});

test('`init` on a full or read-only disk names it, and leaves the profile that was there', async () => {
  const box = await withDisks();
  const disk = await box.disk(join(box.root, 'shop'), 32);
  const profile = 'ports: [mine]\n';
  await box.git(box.root, 'init', '--quiet', disk.folder);
  for (const [code, breakDisk] of [
    ['disk_full', disk.fill],
    ['not_writable', disk.lock],
  ]) {
    write(box.seen(disk.folder), { 'isolation.yaml': profile });
    await breakDisk();
    const whileBroken = () => expect(read(box.seen(disk.folder, 'isolation.yaml'))).toBe(profile);
    const written = await failsThenFinishes(box, disk.folder, { disk, code, whileBroken }, ['init', '--force']);
    expect(read(box.seen(written.path))).toBe(written.profile);
    expect(fs.readdirSync(box.seen(disk.folder))).toEqual(['.git', 'isolation.yaml']);
  }
});

test("when Postgres's disk is full, the error names it, the data stays, and the same command finishes later", async () => {
  const box = await withDisks();
  const disk = await box.disk(isRoot ? '/var/lib/isolate' : join(box.home, 'postgres'), 160);
  const { files, step } = migrator(box);
  const main = await box.repo({ ...files, 'isolation.yaml': { databases: { main: { migrate: step } } } });
  const attempt = async (left, ...args) => {
    await disk.fill(left);
    return failsThenFinishes(box, main, { disk, code: 'disk_full' }, args);
  };

  const { url } = (await attempt(5000, 'up', 'first')).databases.main;
  await query(url, "insert into items values ('kept')");
  await attempt(0, 'db', 'snapshot', 'first');
  await query(url, "insert into items values ('later')");
  await attempt(0, 'up', 'second');
  expect(await column(url, 'select name from items order by 1')).toEqual(['kept', 'later']);
  await attempt(0, 'db', 'restore', 'first');
  expect(await column(url, 'select name from items')).toEqual(['kept']);
});
