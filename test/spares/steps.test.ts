import { expect, test } from 'vitest';
import { quiet } from '../support/background.js';
import { about, workIn } from '../support/repository.js';
import { read, sandbox, write } from '../support/sandbox.js';
import { upWithSteps } from './support.js';

async function project(setup, files) {
  const box = sandbox({ ISOLATE_SPARES: '1' });
  const profile = { worktree: { base: 'head' }, setup };
  const ignored = 'node_modules\n.env*\ndist\n';
  const main = await box.repo({ '.gitignore': ignored, 'isolation.yaml': profile, ...files }, { origin: false });
  write(main, { '.env': 'GREETING=hello\n' });
  async function up(name, env = {}) {
    const task = await upWithSteps(box, main, name, env);
    await quiet(box);
    return task;
  }
  return { ...box, ...about(box, main), up, warm: () => box.json(main, ['warm']) };
}

const library = (name, more = '') => ({
  run: `mkdir -p ${name}/dist; cat ${name}/src/* ${more} > ${name}/dist/index.js; pwd > ${name}/dist/root`,
  inputs: [`${name}/src/**`],
  outputs: [`${name}/dist`],
});

test("a spare's steps give what a task's would, and a task at another commit runs only those that differ", async () => {
  const shop = await project([library('core'), library('icons', 'sets/*'), library('ui', 'core/dist/index.js')], {
    'core/src/a': 'core\n',
    'icons/src/a': 'icons\n',
    'sets/a': 'round\n',
    'ui/src/a': 'ui\n',
  });
  const ran = ({ steps }) => steps.filter((step) => /^setup \d$/.test(step));
  const portrait = ({ path }) => JSON.parse(JSON.stringify(workIn(path)).replaceAll(path, '<path>'));
  expect((await shop.warm()).notices).toEqual([]);
  await shop.commit(shop.main, { 'README.md': 'Newer' });
  const spared = await shop.up('task-a');
  expect(spared.steps).toEqual(['checkout', ...[1, 2, 3].map((number) => `setup ${number} from the cache`)]);
  const scratch = await shop.up('task-b', { ISOLATE_SPARES: '0', CI: 'a key of its own' });
  expect(ran(scratch)).toHaveLength(3);
  expect(portrait(spared)).toEqual(portrait(scratch));

  await shop.commit(shop.main, { 'core/src/a': 'new\n' });
  const moved = await shop.up('task-c');
  expect([ran(moved), read(moved.path, 'ui/dist/index.js')]).toEqual([['setup 1', 'setup 3'], 'ui\nnew\n']);
  await shop.commit(shop.main, { 'sets/a': 'square\n' });
  expect(ran(await shop.up('task-d'))).toEqual(['setup 2']);

  await shop.commit(shop.main, { 'ui/src/a': 'newer\n' });
  await shop.warm();
  expect(ran(await shop.up('task-e'))).toEqual([]);
  await shop.down('task-a', 'task-c');
  expect(await shop.saved()).toEqual([]);
});

test.each([
  ['echo $PORT > dist/a', 'dist/a holds a port of the task'],
  ['echo $ISOLATE_TASK > dist/a', "dist/a holds the task's name"],
  ['case $DOCKER_HOST in *spare) exit 1;; esac; echo built > dist/a', 'it failed outside a task'],
  ['echo built | tee dist/a >> README.md', 'it writes README.md, which git tracks'],
])('a step that runs `%s` is left to the task, with the reason, and leaves nothing in the spare', async (line, why) => {
  const script = `set -e; mkdir dist; ${line}`;
  const shop = await project([{ run: 'sh build.sh', inputs: ['build.sh'], outputs: ['dist'] }], { 'build.sh': script });
  const reason = [expect.stringContaining(`setup, because ${why}`)];
  expect((await shop.warm()).notices).toEqual(reason);
  const { path, steps, notices, ports, name } = await shop.up('task-a');
  expect([steps, notices]).toEqual([['checkout', 'setup'], reason]);
  expect([`${ports.web}\n`, `${name}\n`, 'built\n']).toContain(read(path, 'dist/a'));
  expect(read(path, 'README.md')).toMatch(/^# Shop\n(built\n)?$/);
});

test("a spare's step that asks git serves its own commit, until there is a new tag", async () => {
  const run = 'mkdir dist; git describe --tags > dist/a';
  const shop = await project([{ run, inputs: ['README.md'], outputs: ['dist'] }], {});
  await shop.git(shop.main, 'tag', 'v1');
  await shop.warm();
  expect((await shop.up('task-a')).steps).toContain('setup from the cache');
  await shop.git(shop.main, 'tag', '--annotate', '--message=Second', 'v2');
  expect(read((await shop.up('task-b')).path, 'dist/a')).toBe('v2\n');
});
