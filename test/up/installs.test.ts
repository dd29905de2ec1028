import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../../scripts/programs.js';
import { upWithSteps } from '../spares/support.js';
import { librarySandbox } from '../support/library.js';
import { exists, read, write } from '../support/sandbox.js';
import { addWheel, packedProject, tarball } from './packages.js';

const remove = (...parts) => fs.rmSync(join(...parts), { recursive: true });

/** Makes the task `fix`. `mend` gives what `status` calls stale, and then the steps that `up` takes. */
async function taskOf(box, main) {
  const { path } = await box.json(main, ['up', 'fix']);
  const mend = async () => [(await box.json(path, ['status'])).stale, (await upWithSteps(box, main, 'fix')).steps];
  return { path, mend };
}

test('setup runs again after a reinstall, whether `up` or the user made it', async () => {
  const { box, main, manager } = await packedProject('npm', {
    'package.json': { dependencies: tarball('greet') },
    'isolation.yaml': { setup: [{ run: 'cp README.md node_modules/.client', inputs: ['README.md'] }] },
  });
  await manager(main, 'install');
  await box.commit(main);
  const { path, mend } = await taskOf(box, main);

  await manager(path, 'install', '--package-lock-only', './vendor/extra.tgz');
  expect(await mend()).toEqual([['dependencies'], ['install', 'setup']]);
  expect(exists(path, 'node_modules/.client')).toBe(true);
  await manager(path, 'ci');
  expect(await mend()).toEqual([['dependencies'], ['setup']]);
  expect([exists(path, 'node_modules/.client'), await mend()]).toEqual([true, [[], []]]);
});

test('an install follows manifests, patches, its own script and `inputs`, and no other script or fixture', async () => {
  const box = librarySandbox();
  const manifest = (scripts) => ({ scripts: { postinstall: 'npm run generate', generate: 'a', dev: 'a', ...scripts } });
  const main = await box.repo({
    'isolation.yaml': { dependencies: { install: 'sh install.sh npm', inputs: ['schema/**'], outputs: ['made'] } },
    'install.sh': 'touch made',
    'package.json': manifest(),
    'packages/my [ui]/package.json': {},
    'test/fixtures/app/package.json': {},
    'schema/a.txt': '',
  });
  const { path, mend } = await taskOf(box, main);
  write(path, { 'package.json': manifest({ dev: 'b' }), 'test/fixtures/app/package.json': { name: 'b' } });
  expect(await mend()).toEqual([[], []]);

  for (const change of [
    () => write(path, { 'package.json': manifest({ generate: 'b' }) }),
    () => write(path, { 'packages/my [ui]/package.json': { bin: 'ui.js' } }),
    () => write(path, { 'patches/greet+1.0.0.patch': '' }),
    () => write(path, { 'install.sh': 'touch made other' }),
    () => write(path, { 'schema/b.txt': '' }),
    () => remove(path, 'made'),
  ]) {
    change();
    expect(await mend(), String(change)).toEqual([['dependencies'], ['install']]);
  }
  await box.commit(path);
  expect(await mend()).toEqual([[], []]);
});

test('an install follows a list of requirements that the named one includes', async () => {
  const box = librarySandbox();
  const main = await box.repo({
    'isolation.yaml': { dependencies: { install: 'echo pip install -r requirements/local.txt' } },
    'requirements/local.txt': '-r base.txt\n',
    'requirements/base.txt': 'django==5.1\n',
  });
  const { path, mend } = await taskOf(box, main);
  write(path, { 'requirements/base.txt': 'django==5.2\n' });
  expect(await mend()).toEqual([['dependencies'], ['install']]);
});

test('an install or a step that was killed runs again, though its inputs are put back', async () => {
  const box = librarySandbox();
  // It spoils its output, and waits to be killed, when its input says so.
  const step = (name) =>
    `cat ${name}.txt > ${name}.out; if grep -q wait ${name}.txt; then exec sleep 600; fi; grep -qv fail ${name}.txt`;
  const main = await box.repo({
    'isolation.yaml': {
      dependencies: { install: step('install'), inputs: ['install.txt'] },
      setup: ['setup', 'last'].map((name) => ({ run: step(name), inputs: [`${name}.txt`] })),
    },
    ...{ 'install.txt': 'first', 'setup.txt': 'first', 'last.txt': 'first' },
  });
  const { path } = await taskOf(box, main);
  for (const name of ['install', 'setup']) {
    write(path, { 'last.txt': 'fail' });
    await box.json(path, ['up'], { status: 1 });
    write(path, { [`${name}.txt`]: 'wait', 'last.txt': 'first' });
    const up = box.isolate(path, ['up']);
    await expect.poll(() => read(path, `${name}.out`)).toBe('wait');
    up.kill('SIGKILL');
    await up;
    write(path, { [`${name}.txt`]: 'first' });
    await box.json(path, ['up']);
    expect(read(path, `${name}.out`), name).toBe('first');
  }
});

test('each install of a list follows its own lockfile and its own output', async ({ skip }) => {
  skip(!process.env.CI && !findProgram('micromamba'), 'uv comes from micromamba.');
  const dependencies = [{ install: 'cd web && npm ci' }, { cwd: 'api', install: 'uv sync --frozen' }];
  const { box, main } = await packedProject('uv', {
    'web/package.json': { dependencies: tarball('greet', '..') },
    'isolation.yaml': { dependencies },
  });
  const lock = (checkout, ...names) =>
    box.run(join(checkout, 'web'), 'npm', ['install', '--package-lock-only', ...names], { reject: true });
  await lock(main);
  await addWheel(box, join(main, 'api'));
  await box.commit(main);
  const { path, mend } = await taskOf(box, main);

  await lock(path, '../vendor/extra.tgz');
  expect([await mend(), exists(path, 'web/node_modules/extra')]).toEqual([[['dependencies'], ['install 1']], true]);
  remove(path, 'web/node_modules');
  expect(await mend()).toEqual([['dependencies'], ['install 1']]);
  fs.appendFileSync(join(path, 'api/uv.lock'), '# changed\n');
  expect(await mend()).toEqual([['dependencies'], ['install 2']]);
  remove(path, 'api/.venv');
  expect(await mend()).toEqual([['dependencies'], ['install 2']]);
  const python = await box.isolate(join(path, 'api'), [
    'exec',
    '--',
    'python',
    '-c',
    'import greet; print(greet.__file__)',
  ]);
  expect(python.stdout).toContain(`${path}/api/.venv/`);

  for (const [cwd, cause] of Object.entries({ apo: 'not a folder', vendor: 'no package.json' })) {
    write(path, { 'isolation.yaml': { dependencies: [{ cwd }] } });
    expect((await box.json(path, ['up'], { status: 2 })).error.message).toContain(cause);
  }
});

test("under Yarn's Plug'n'Play, steps and servers run a package's program, and a lost .pnp.cjs comes back", async () => {
  const { box, main, manager } = await packedProject('yarn4', {
    'package.json': { workspaces: ['web'], dependencies: tarball('greet') },
    'web/package.json': { name: 'web', dependencies: tarball('extra', '..') },
    '.yarnrc.yml': { nodeLinker: 'pnp' },
    'isolation.yaml': {
      setup: ['greet "from setup" > log'],
      processes: { web: { run: 'echo $(greet) $(extra) > log; exec sleep 600', cwd: 'web' } },
    },
  });
  await manager(main, 'install');
  await box.commit(main);
  const { path, mend } = await taskOf(box, main);
  expect([read(path, 'log'), exists(path, 'node_modules')]).toEqual(['greet from setup\n', false]);

  remove(path, '.pnp.cjs');
  expect([await mend(), await box.git(path, 'status', '--porcelain')]).toEqual([
    [['dependencies'], ['install', 'setup']],
    '',
  ]);
  await box.json(path, ['start']);
  await expect.poll(() => exists(path, 'web/log') && read(path, 'web/log')).toBe('greet extra\n');
});
