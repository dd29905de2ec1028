// Ways to make a task and remove it. Each takes a project and gives a contender for `inTurns`.
import { join } from 'node:path';
import { managers } from './managers.js';
import { writeFiles } from './scratch.js';

export const withIsolate =
  ({ isolate, checkTask }) =>
  async ({ name, time }) => {
    const { stdout } = await time('isolate up', () => isolate('up', name, '--json'));
    const task = JSON.parse(stdout);
    await checkTask(task.path, task.databases.main.url);
    await time('isolate down', () => isolate('down', name));
  };

/** The same contender, with a remark after each of its labels. */
export const labelled = (remark, contender) => (turn) =>
  contender({ ...turn, time: (label, action) => turn.time(`${label}, ${remark}`, action) });

/** The spare was made before this commit of 20 files. */
export const afterCommit = (project) => async (turn) => {
  const changes = Array.from({ length: 20 }, (_, index) => [`notes/${index}.md`, `Changed for ${turn.name}\n`]);
  writeFiles(project.path, Object.fromEntries(changes));
  await project.shell('git add --all; git commit -m Change; git push origin main');
  await project.settle();
  await labelled('base moved', withIsolate(project))(turn);
};

export function withoutSpare(project) {
  const isolate = (...args) => project.run('isolate', args, { env: { ISOLATE_SPARES: '0' } });
  return labelled('no spare', withIsolate({ ...project, isolate }));
}

export const withPeer =
  ({ run, path, postgres, checkTask }) =>
  async ({ name, time }) => {
    await time('wt new', () => run('wt', ['new', name]));
    // The peer numbers its tasks, and this is its only one.
    await checkTask(join(path, '.worktrees', name), postgres.url('shop_wt1'));
    // It refuses a branch that was never pushed, unless `--force` skips its checks.
    await time('wt remove', () => run('wt', ['remove', '1', '--force']));
  };

/** The commands that a person would type. `installFlag` goes to the package manager. */
export function typedCommands({ app, shell, root, postgres, checkTask }, name, installFlag = '') {
  const [folder, url] = [join(root, name), postgres.url(name)];
  const type = (...lines) =>
    shell(lines.join('\n'), { env: { ...postgres.env, TASK: name, POSTGRES_BIN: postgres.bin } });
  const create = () =>
    type(
      'git worktree add -b "$TASK" "../$TASK"; cd "../$TASK"',
      app.submodule && 'git -c protocol.file.allow=always submodule update --init',
      `${managers[app.manager].install} ${installFlag}`,
      ...(app.afterInstall ?? []),
      '"$POSTGRES_BIN/createdb" -T shop "$TASK"',
    );
  const remove = () =>
    type(
      `git worktree remove ${app.submodule ? '--force' : ''} "../$TASK"`,
      'git branch -D "$TASK"; "$POSTGRES_BIN/dropdb" "$TASK"',
    );
  return { folder, url, create, check: () => checkTask(folder, url), remove };
}

export const byHand =
  (project, installFlag) =>
  async ({ name, time }) => {
    const { create, check, remove } = typedCommands(project, name, installFlag);
    await time('create by hand', create);
    await check();
    await time('remove by hand', remove);
  };
