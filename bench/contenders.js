// Three ways to make a task and remove it. Each takes a project and gives a contender for `inTurns`.
import { join } from 'node:path';

export const withIsolate =
  ({ isolate, checkTask }) =>
  async ({ name, time }) => {
    const { stdout } = await time('isolate up', () => isolate('up', name, '--json'));
    const task = JSON.parse(stdout);
    await checkTask(task.path, task.databases.main.url);
    await time('isolate down', () => isolate('down', name));
  };

export const withPeer =
  ({ run, path, postgres, checkTask }) =>
  async ({ name, time }) => {
    await time('wt new', () => run('wt', ['new', name]));
    // The peer numbers its tasks, and this is its only one.
    await checkTask(join(path, '.worktrees', name), postgres.url('shop_wt1'));
    // It refuses a branch that was never pushed, unless `--force` skips its checks.
    await time('wt remove', () => run('wt', ['remove', '1', '--force']));
  };

export const byHand =
  ({ run, root, postgres, checkTask }) =>
  async ({ name, time }) => {
    const shell = (script) => () => run('sh', ['-ec', script, 'sh', name, postgres.bin], { env: postgres.env });
    await time(
      'create by hand',
      shell('git worktree add -b "$1" "../$1"; cd "../$1"; pnpm install --frozen-lockfile; "$2/createdb" -T shop "$1"'),
    );
    await checkTask(join(root, name), postgres.url(name));
    await time('remove by hand', shell('git worktree remove "../$1"; git branch -D "$1"; "$2/dropdb" "$1"'));
  };
