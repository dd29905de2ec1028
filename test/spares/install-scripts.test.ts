import fs from 'node:fs';
import { expect, test } from 'vitest';
import { placeholderPorts } from '../../src/steps/placeholders.js';
import { quiet } from '../support/background.js';
import { exists, read, write } from '../support/sandbox.js';
import { packedProject, tarball } from '../up/packages.js';
import { upWithSteps } from './support.js';

test("a spare is not used where a dependency's script would have seen other files or variables, and is otherwise", async () => {
  const postinstall = 'cd ../../../../.. && echo $(cat theme/name.txt schema/*) $FLAVOUR > $OLDPWD/made';
  const files = {
    'package.json': { dependencies: tarball('greet') },
    'pnpm-workspace.yaml': { dangerouslyAllowAllBuilds: true },
    'isolation.yaml': { worktree: { base: 'head' } },
    'theme/name.txt': 'base\n',
    'schema/a': 'a\n',
    'src/app.js': '',
  };
  const { box, main, manager } = await packedProject('pnpm12', files, [], { postinstall });
  await manager(main, 'install');
  await box.commit(main);
  box.env.ISOLATE_SPARES = '1';
  async function upAfter(name, changes, warmEnv = {}) {
    await quiet(box);
    await box.json(main, ['warm'], { env: warmEnv });
    await box.commit(main, changes);
    const { path, steps } = await upWithSteps(box, main, name);
    return [read(path, 'node_modules/greet/made').trim(), steps.includes('install')];
  }

  expect(await upAfter('unread', { 'src/app.js': 'new', 'src/new.js': '' })).toEqual(['base a', false]);
  expect(await upAfter('changed', { 'theme/name.txt': 'branch\n' })).toEqual(['branch a', true]);
  expect(await upAfter('added', { 'schema/b': 'b\n' })).toEqual(['branch a b', true]);
  expect(await upAfter('shell', {}, { FLAVOUR: 'of-one-shell' })).toEqual(['branch a b', true]);
});

/** A project whose `postinstall` is the script that `upWith` commits. That makes a spare, and then a task. */
async function scripted(profile = {}) {
  const { box, main, manager } = await packedProject('pnpm12', {
    'package.json': { name: 'shop', dependencies: tarball('greet'), scripts: { postinstall: 'sh script.sh' } },
    'isolation.yaml': { worktree: { base: 'head' }, ...profile },
    'script.sh': '',
  });
  await manager(main, 'install');
  let count = 0;
  async function upWith(script, between = () => {}) {
    await box.commit(main, { 'script.sh': script });
    const env = { ISOLATE_SPARES: '1' };
    const { notices } = await box.json(main, ['warm'], { env });
    await between();
    const task = await upWithSteps(box, main, `task-${count++}`, env);
    await box.json(main, ['shutdown']);
    return { ...task, warned: notices.join(), installs: task.steps.includes('install') };
  }
  return { box, main, upWith };
}

test('an install that is bound to its place runs in the task, and `warm` and `up` say why', async () => {
  const { main, upWith } = await scripted({ env: { SITE: '${urls.web}' } });
  write(main, { '.env': 'SITE=http://localhost:3000\nKEY=secret\n' });
  const connect = `node -e "net.connect(process.env.PORT, '127.0.0.1').on('error', () => {})"`;
  const cases = [
    ['echo $PORT > node_modules/made', 'node_modules/made holds a port of the task', ({ ports }) => `${ports.web}\n`],
    ['grep SITE .env > node_modules/made', 'node_modules/made holds ${urls.web}', ({ urls }) => `SITE=${urls.web}\n`],
    ['printf "\\0$PWD" > node_modules/made', 'holds the path of its checkout', ({ path }) => `\0${path}`],
    [connect, 'connects to localhost:'],
    ['echo more >> README.md', 'it changes the tracked file README.md'],
    ['git tag --force built', "a script changes git's refs"],
    ['case $ISOLATE_TASK in task-*) ;; *) echo "error: no task"; exit 1;; esac', 'it failed in a spare'],
  ];
  for (const [script, why, made] of cases) {
    const task = await upWith(script);
    expect([task.installs, task.warned, task.notices.join()], script).toEqual([
      true,
      ...Array(2).fill(expect.stringContaining(why)),
    ]);
    if (made) expect(read(task.path, 'node_modules/made')).toBe(made(task));
  }
});

test("a placeholder's number in a package is no find, a commit in one is, and git's hooks are written for the task", async () => {
  const { box, main, upWith } = await scripted();
  expect(await upWith(`echo ${placeholderPorts.usual} > node_modules/table`)).toMatchObject({ installs: false });

  const describe = 'git log -1 --format=%s > node_modules/made';
  const later = await upWith(describe, () => box.commit(main, { 'README.md': 'Newer\n' }, 'Later'));
  expect([later.installs, read(later.path, 'node_modules/made')]).toEqual([true, 'Later\n']);

  const hook = `${main}/.git/hooks/pre-push`;
  const install =
    'hook=$(git rev-parse --git-path hooks)/pre-push; test -e $hook && mv $hook $hook.old; echo "# $PWD" > $hook';
  const hooked = await upWith(install, () => expect(exists(hook)).toBe(false));
  expect([hooked.installs, read(hook)]).toEqual([false, `# ${hooked.path}\n`]);
  // The script keeps a hook of the user's, which the spare never saw.
  await upWith(`${install} `, () => fs.writeFileSync(hook, 'mine\n'));
  expect(read(`${hook}.old`)).toBe('mine\n');
  // Nor does it write through a link.
  fs.rmSync(hook);
  fs.symlinkSync('../../README.md', hook);
  await upWith(`${install}  `);
  expect(read(main, 'README.md')).toBe('Newer\n');
});

test('a script keeps a setting of git that was chosen after the spare was made, and sees what the checkout hook makes', async () => {
  const { box, main, upWith } = await scripted();
  const choose = () => box.git(main, 'config', 'pull.ff', 'mine');
  await upWith('git config pull.ff || git config pull.ff only', choose);
  expect(await box.git(main, 'config', 'pull.ff')).toBe('mine');

  fs.mkdirSync(`${main}/.git/hooks`, { recursive: true });
  fs.writeFileSync(`${main}/.git/hooks/post-checkout`, '#!/bin/sh\necho hooked > .env.hook\n', { mode: 0o755 });
  const task = await upWith('cat .env.hook > node_modules/made || true');
  expect([read(task.path, 'node_modules/made'), task.warned]).toEqual([
    'hooked\n',
    expect.stringContaining('post-checkout'),
  ]);
});
