import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { librarySandbox } from '../support/library.js';
import { about, workIn } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

/** A project whose steps, given by name, note each of their runs outside the task. */
async function project(steps, files = {}, profile = {}) {
  const box = librarySandbox();
  const log = join(box.root, 'runs');
  const setup = Object.entries(steps).map(([name, step]) => ({ ...step, run: `echo ${name} >> ${log}; ${step.run}` }));
  const ignored = 'node_modules\n.env*\ndist\n*.log\n*.out\n';
  const all = { '.gitignore': ignored, 'isolation.yaml': { setup, ...profile }, 'src/a.txt': 'one\n', ...files };
  const main = await box.repo(all, { origin: false });
  let count = 0;
  /** Makes a task, after a commit of `changes`. Its `ran` names the steps that ran for it. */
  async function next(changes = undefined, options = {}) {
    if (changes) await box.commit(main, changes);
    write(box.root, { runs: '' });
    const task = await box.json(main, ['up', `job-${count++}x`], options);
    return { ...task, ran: read(log).trim().replaceAll('\n', ' ') };
  }
  const cache = () => join(box.home, 'repos', fs.readdirSync(join(box.home, 'repos'))[0], 'outputs');
  const entries = () => (exists(cache()) ? fs.readdirSync(cache()).map((name) => join(cache(), name)) : []);
  return { ...box, ...about(box, main), next, entries };
}

const build = { run: 'mkdir -p dist; cp src/a.txt dist', inputs: ['src/**'], outputs: ['dist'] };

test('a task from cached outputs equals one that ran its steps, shares no file, and leaves no save', async () => {
  const client = 'node_modules/.store/client@1/generated';
  const shop = await project(
    {
      generate: {
        run: `cp src/a.txt ${client}/index.js; rm ${client}/stub.js`,
        inputs: ['src/**'],
        outputs: ['node_modules/.store/client*/generated'],
      },
      build: {
        run: `mkdir -p dist/empty; cat ${client}/index.js > dist/a.js; chmod +x dist/a.js; pwd > dist/root; ln -s "$PWD/src" dist/link`,
        inputs: ['src/**'],
        outputs: ['dist'],
      },
      last: { run: 'echo $PORT >> dist/root' },
    },
    {},
    { dependencies: { install: `mkdir -p ${client}; touch ${client}/stub.js ${client}/index.js` } },
  );
  const [first, second, third] = [await shop.next(), await shop.next(), await shop.next({ 'README.md': 'Newer' })];
  expect([first.ran, second.ran, third.ran]).toEqual(['generate build last', 'last', 'last']);
  const portrait = ({ path, ports }) =>
    JSON.parse(JSON.stringify(workIn(path)).replaceAll(path, '<path>').replaceAll(ports.web, '<port>'));
  expect(portrait(second)).toEqual(portrait(first));
  expect([exists(second.path, 'dist/empty'), second.notices]).toEqual([true, []]);
  expect((await shop.json(second.path, ['status'])).stale).toEqual([]);

  write(third.path, { 'dist/a.js': 'edited' });
  expect(read((await shop.next()).path, 'dist/a.js')).toBe('one\n');
  await shop.down(second.name);
  expect(await shop.saved()).toEqual([]);
  expect((await shop.down(third.name)).tasks[0].saved).toBeTruthy();

  expect(shop.entries()).toHaveLength(2);
  await shop.down('--all', '--force');
  expect(shop.entries()).toEqual([]);
});

test('a change runs only the steps that it can reach', async () => {
  const library = (name, source) => ({
    run: `mkdir -p ${name}/dist; grep -hv '^#' ${source} > ${name}/dist/index.js`,
    inputs: [`${name}/src/**`],
    outputs: [`${name}/dist`],
  });
  const shop = await project(
    {
      core: library('core', 'core/src/*'),
      icons: library('icons', 'icons/src/* unlisted.txt'),
      ui: library('ui', 'ui/src/* core/dist/*'),
    },
    { 'core/src/a': 'core\n', 'icons/src/a': 'icons\n', 'ui/src/a': 'ui\n', 'unlisted.txt': 'some\n' },
  );
  expect((await shop.next()).ran).toBe('core icons ui');
  const changed = await shop.next({ 'core/src/a': 'new\n' });
  expect([changed.ran, read(changed.path, 'ui/dist/index.js')]).toEqual(['core ui', 'ui\nnew\n']);
  expect((await shop.next({ 'core/src/a': '# The same build.\nnew\n' })).ran).toBe('core');
  expect((await shop.next({ 'unlisted.txt': 'more\n' })).ran).toBe('icons');
  expect((await shop.next({ 'core/src/a': 'core\n' })).ran).toBe('');
});

test("a step runs again for another script, env file or variable of the caller's", async () => {
  const shop = await project(
    { build: { ...build, run: 'sh build.sh' } },
    { 'build.sh': 'mkdir dist; echo "$FLAVOUR" > dist/a; cat .env >> dist/a || true' },
  );
  await shop.next();
  expect((await shop.next(undefined, { env: { UNRELATED: 'x' } })).ran).toBe('');
  expect(read((await shop.next(undefined, { env: { FLAVOUR: 'mint' } })).path, 'dist/a')).toBe('mint\n');
  for (const key of ['old', 'rotated']) {
    write(shop.main, { '.env': `KEY=${key}\n` });
    expect(read((await shop.next()).path, 'dist/a')).toContain(`KEY=${key}`);
  }
  expect((await shop.next()).ran).toBe('');
  expect(read((await shop.next({ 'build.sh': 'mkdir dist; echo new > dist/a' })).path, 'dist/a')).toBe('new\n');
});

test.each([
  ['git', 'git log -1 --format=%H'],
  ["git's files", 'cat "$(sed s/gitdir:.// .git)/../../refs/heads/$ISOLATE_TASK"'],
])('a step that takes the commit from %s serves no other commit', async (_, command) => {
  const shop = await project({ build: { ...build, run: 'sh b.sh' } }, { 'b.sh': `mkdir dist; ${command} > dist/a` });
  const [first, same, later] = [await shop.next(), await shop.next(), await shop.next({ 'README.md': 'Newer' })];
  expect([same.ran, later.ran]).toEqual(['', 'build']);
  expect(read(later.path, 'dist/a')).not.toBe(read(first.path, 'dist/a'));
});

test('a step runs again for another included file', async () => {
  const step = { ...build, run: 'mkdir dist; cat *.out > dist/a' };
  const shop = await project({ build: step }, { '.worktreeinclude': 'local.out' });
  for (const text of ['old', 'new']) {
    write(shop.main, { 'local.out': text });
    expect(read((await shop.next()).path, 'dist/a')).toBe(text);
  }
  expect((await shop.next()).ran).toBe('');
});

test.each(['.env', '.env.made'])("a secret that an install puts in a task's %s reaches no other task", async (file) => {
  const step = { ...build, run: 'mkdir dist; cat .env* > dist/a' };
  const dependencies = { install: `echo "KEY=$(echo $ISOLATE_TASK_ID | cksum)" >> ${file}` };
  const shop = await project({ build: step }, {}, { dependencies });
  write(shop.main, { '.env': 'A=1\n' });
  for (const { path } of [await shop.next(), await shop.next()])
    expect(read(path, 'dist/a')).toContain(read(path, file));
});

test("a result that is a task's own, or is not all that the step did, is given to no other", async () => {
  const scripts = {
    port: 'echo "port=$((PORT + 1))" > dist/a',
    name: 'echo "$ISOLATE_TASK" | tr a-z- A-Z_ > dist/a',
    'file name': 'touch "dist/$ISOLATE_TASK"',
    'path in a binary': 'printf "\\0%s" "$PWD" > dist/a',
    'path in a source map': 'echo "[$PWD]" | base64 -w0 > dist/a',
    archive: 'echo "$PORT" | gzip > dist/a',
    hook: 'touch dist/a "$(git rev-parse --git-path hooks)/pre-push"',
    'unlisted file': 'touch dist/a other.out',
    'tracked file': 'touch dist/a; echo "# Shop" > README.md',
  };
  const shop = await project({ build: { ...build, run: 'mkdir dist; sh src/build.sh' } });
  for (const [what, script] of Object.entries(scripts)) {
    expect((await shop.next({ 'src/build.sh': script })).ran).toBe('build');
    expect(shop.entries(), what).toEqual([]);
  }
  await shop.next({ 'src/build.sh': 'touch dist/a build.log' });
  expect(shop.entries()).toHaveLength(1);
});

test.each([
  ['has no inputs', { build: { ...build, inputs: undefined } }],
  ['follows one with no outputs', { first: { run: 'true' }, build }],
  ['names a value of the task', { build: { ...build, run: 'mkdir dist; echo $PORT | cksum > dist/a' } }],
])('a step that %s is not cached', async (_, steps) => {
  const shop = await project(steps);
  await shop.next();
  expect(shop.entries()).toEqual([]);
});

test('cached outputs replace no file of the commit, and a damaged or old entry is not used', async () => {
  const shop = await project({ build: { ...build, run: 'cp -n src/a.txt a.made || true', outputs: ['a.made'] } });
  await Promise.all([shop.up('left-one'), shop.up('right-one')]);
  const [entry, ...others] = shop.entries();
  expect(others).toEqual([]);

  write(entry, { 0: 'two\n' });
  const repaired = await shop.next();
  expect([repaired.ran, read(repaired.path, 'a.made')]).toEqual(['build', 'one\n']);
  expect((await shop.next()).ran).toBe('');

  const lastMonth = new Date(Date.now() - 30 * 24 * 3600_000);
  await shop.json(shop.main, ['gc']);
  fs.utimesSync(entry, lastMonth, lastMonth);
  await shop.json(shop.main, ['gc']);
  expect(shop.entries()).toEqual([]);

  await shop.next();
  expect(read((await shop.next({ 'a.made': 'committed' })).path, 'a.made')).toBe('committed');
});
