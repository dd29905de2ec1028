import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { query } from '../support/postgres.js';
import { about, addSubmodule, gitWrapper, shop, workIn } from '../support/repository.js';
import { exists, read, sandbox, write } from '../support/sandbox.js';

const withSpares = { env: { ISOLATE_SPARES: '' } };

/** Makes one task from nothing and one from a spare. Works in that, tears it down, brings it back and removes it for good. */
async function expectLifecycle(box, cwd) {
  const repo = about(box, cwd);
  const [worktrees, refs] = [await repo.worktrees(), await repo.refs()];
  const plain = workIn((await repo.up('plain')).path);
  const { spares } = await box.json(cwd, ['warm'], withSpares);
  expect(spares.checkouts).toBe(1);
  const task = await box.json(cwd, ['up', 'fix'], withSpares);
  expect(workIn(task.path)).toEqual(plain);
  expect(task.path).not.toMatch(/\/\.(git|bare)\//);
  expect((await box.isolate(task.path, ['exec', '--', 'sh', '-c', 'pwd; echo mine > draft.txt'])).stdout).toBe(
    task.path,
  );
  await repo.fails(3, 'down', 'fix');
  await repo.down('fix', '--force');
  expect(exists(task.path)).toBe(false);

  const back = await repo.recover('fix');
  expect(read(back.path, 'draft.txt')).toBe('mine\n');
  for (const { url } of Object.values(back.databases))
    expect(await query(url, 'select 1 as one')).toEqual([{ one: 1 }]);
  fs.rmSync(join(back.path, 'draft.txt'));
  await repo.down('--all');
  expect([await repo.worktrees(), await repo.refs()]).toEqual([worktrees, refs]);
  return task;
}

test('the lifecycle works under a path of 150 characters with spaces and accents, the state folder included', async () => {
  const box = sandbox();
  box.neverUsed();
  const folder = join('My Répo', 'deep-'.repeat(28));
  const main = await box.repo({ 'isolation.yaml': { databases: { main: {} } } }, { name: join(folder, "Zoë's shop") });
  fs.mkdirSync(join(box.root, folder, 'state'));
  fs.symlinkSync(join(box.root, folder, 'state'), box.home);
  box.env.ISOLATE_HOME = join(box.root, folder, 'state');

  expect(Object.keys((await expectLifecycle(box, main)).databases)).toEqual(['main']);
});

test('with no remote, a task starts from HEAD', async () => {
  const box = await shop({}, { origin: false });
  await box.commit(box.main, { 'latest.txt': '' });

  await expectLifecycle(box, box.main);
  expect(await box.head((await box.up('other')).path)).toBe(await box.head());
});

test('the lifecycle works beside a bare repository, from its folder and from a checkout', async () => {
  const box = await shop();
  const project = join(box.root, 'project');
  await box.git(box.root, 'clone', '--quiet', '--bare', box.main, join(project, '.bare'));
  write(project, { '.git': 'gitdir: ./.bare\n' });
  await box.git(project, 'worktree', 'add', '--quiet', 'main');

  const fromCheckout = await expectLifecycle(box, join(project, 'main'));
  expect((await expectLifecycle(box, project)).path).toBe(fromCheckout.path);
});

test('the lifecycle works in a bare clone that has no checkout', async () => {
  const box = await shop();
  const bare = `${box.main}-origin.git`;

  await expectLifecycle(box, bare);
  expect((await box.json(bare, ['up', 'main'])).branch).toBe('main');
});

test('in a bare clone, a task takes nothing from the half-made folder of the default branch’s task', async () => {
  const box = await shop();
  const bare = `${box.main}-origin.git`;
  const stall = `pwd > '${box.root}/staging'; until test -e '${box.root}/go'; do sleep 0.1; done`;
  const slow = await gitWrapper(box, `"$real" "$@" || exit\ncase "$*" in *read-tree*) ${stall};; esac`);
  const first = box.json(bare, ['up', 'main'], slow);
  await expect.poll(() => fs.existsSync(join(box.root, 'staging')), { timeout: 30_000 }).toBe(true);
  const [, staging] = /^worktree (.+-[0-9a-f]{12})$/m.exec(await box.git(bare, 'worktree', 'list', '--porcelain'));
  write(staging, { '.env.development.local': 'A=1\n' });

  const { path } = await box.json(bare, ['up', 'fix']).finally(() => write(box.root, { go: '' }));
  await first;
  expect(exists(join(path, '.env.development.local'))).toBe(false);
});

test('submodules are checked out in a task, and those of the main checkout are left as they were', async () => {
  const box = await shop();
  await addSubmodule(box, box.main);

  await expectLifecycle(box, box.main);
  const { path } = await box.up('fix');
  expect(read(path, 'vendor/lib/lib.txt')).toBe('library\n');
  expect((await box.json(join(path, 'vendor/lib'), ['status'])).name).toBe('fix');
  expect((await box.down('fix')).tasks).toMatchObject([{ saved: null }]);
  expect(await box.git(join(box.main, 'vendor/lib'), 'rev-parse', '--show-toplevel')).toBe(`${box.main}/vendor/lib`);
});

test('the lifecycle works when the git folder is kept elsewhere', async () => {
  const box = await shop();
  await box.git(box.main, 'init', '--quiet', '--separate-git-dir', join(box.root, 'elsewhere.git'));

  expect((await expectLifecycle(box, box.main)).path).toBe(join(box.root, 'shop.worktrees/fix'));
});

test('outside a repository, or before its first commit, up says what is missing', async () => {
  const box = sandbox();
  expect((await box.json(box.root, ['up', 'fix'], { status: 2 })).error.code).toBe('not_a_repository');

  await box.git(box.root, 'init', '--quiet', 'empty');
  const { error } = await box.json(join(box.root, 'empty'), ['up', 'fix'], { status: 2 });
  expect(error.message).toMatch(/commit/);
});
