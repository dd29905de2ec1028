import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { migrator } from '../support/postgres.js';
import { addSubmodule, shop } from '../support/repository.js';
import { project, read, write } from '../support/sandbox.js';

async function savedFiles(box) {
  const [{ id }] = await box.saved();
  return join(box.home, 'repos', fs.readdirSync(join(box.home, 'repos'))[0], 'saved', id, 'files');
}

test('an edit made after the first `up` was killed is saved from the step that then runs', async () => {
  const box = await shop({
    '.gitignore': '.env*\n*.conf\n',
    'app.example': 'plain\n',
    'isolation.yaml': { setup: ['test -e app.conf || { kill -9 $PPID; exit; }; cp app.example app.conf'] },
  });
  await box.isolate(box.main, ['up', 'fix']);
  write(join(`${box.main}.worktrees`, 'fix'), { 'app.conf': 'mine' });

  await box.up('fix');
  expect(read(await savedFiles(box), 'app.conf')).toBe('mine');
});

test('a file that the main checkout only links to is saved from a step', async () => {
  const box = await shop({
    '.gitignore': '.env*\n*.conf\n',
    'app.example': 'plain\n',
    'isolation.yaml': { setup: [{ run: 'cp app.example app.conf', inputs: ['app.example'] }] },
  });
  const { path } = await box.up('fix');
  write(path, { 'app.conf': 'mine', 'app.example': 'new\n' });
  fs.symlinkSync(join(path, 'app.conf'), join(box.main, 'app.conf'));

  await box.up('fix');
  expect(read(await savedFiles(box), 'app.conf')).toBe('mine');
});

test('recover keeps the save when a step clones a nested repository again', async () => {
  const box = await shop({
    '.gitignore': '.env*\nvendor\n',
    'isolation.yaml': { setup: ['rm -rf vendor; git clone --quiet "${repo.path}" vendor/lib'] },
  });
  const lib = join((await box.up('fix')).path, 'vendor/lib');
  await box.git(lib, 'switch', '--create', 'mine');
  await box.commit(lib, { 'patch.txt': 'mine' });
  await box.git(lib, 'switch', '-');
  await box.down('fix', '--force');

  await box.recover('fix');
  expect(await box.git(join(await savedFiles(box), 'vendor/lib'), 'show', 'mine:patch.txt')).toBe('mine');
});

test('recover keeps the save when a step resets what only the index had', async () => {
  const box = await shop({ 'plan.txt': 'old', 'isolation.yaml': { setup: ['git checkout HEAD -- plan.txt'] } });
  const { path } = await box.up('fix');
  write(path, { 'plan.txt': 'staged' });
  await box.git(path, 'add', 'plan.txt');
  const blob = await box.git(path, 'rev-parse', ':plan.txt');
  write(path, { 'plan.txt': 'old' });
  await box.down('fix', '--force');

  expect((await box.recover('fix')).notices.join()).toContain('has changed plan.txt');
  await box.git(box.main, 'gc', '--quiet', '--prune=now');
  expect(await box.git(box.main, 'cat-file', 'blob', blob)).toBe('staged');
});

test('recovered edits are saved again, though a step or the recovery has replaced their files', async () => {
  const venv = 'mkdir -p .venv/bin; touch .venv/pyvenv.cfg .venv/bin/python .venv/bin/activate .venv/bin/activate.csh';
  const box = await shop({
    '.gitignore': '.env*\n*.conf\n.venv\n',
    'isolation.yaml': { setup: [venv, 'touch app.conf; cat app.conf > draft; mv draft app.conf'] },
  });
  const { path } = await box.up('fix');
  await setTimeout(150);
  const edits = { 'app.conf': 'mine', '.venv/pyvenv.cfg': 'mine', '.venv/bin/activate': 'mine' };
  write(path, edits);

  for (let round = 0; round < 2; round++) {
    await box.down('fix');
    await box.recover('fix');
    for (const name of Object.keys(edits)) expect(read(path, name), name).toBe('mine');
  }
});

test('an edit in a dependency is saved after a step has added to its file', async () => {
  const run = 'mkdir -p .venv/bin; touch .venv/pyvenv.cfg .venv/bin/python; echo step >> .venv/bin/activate';
  const box = await shop({
    '.gitignore': '.env*\n.venv\n',
    input: '1',
    'isolation.yaml': { setup: [{ run, inputs: ['input'] }] },
  });
  const { path } = await box.up('fix');
  await setTimeout(150);
  write(path, { '.venv/bin/activate': 'mine\n', input: '2' });
  await setTimeout(50);
  await box.up('fix');
  await box.down('fix', '--force');

  await box.recover('fix');
  expect(read(path, '.venv/bin/activate')).toBe('mine\nstep\n');
});

test('what was typed while a slow step ran is saved from the next run', async () => {
  const run = 'cp app.example app.conf; cp app.example .env.mine; until test -e typed.conf; do sleep 0.1; done';
  const box = await shop({
    '.gitignore': '.env*\n*.conf\n',
    'app.example': 'A=plain\n',
    'isolation.yaml': { setup: [{ run, inputs: ['app.example'] }] },
  });
  const path = join(`${box.main}.worktrees`, 'fix');
  const up = box.up('fix');
  await expect.poll(() => fs.existsSync(join(path, '.env.mine')), { timeout: 30_000 }).toBe(true);
  write(path, { '.env.mine': 'A=mine' });
  await setTimeout(1100);
  write(path, { 'app.conf': 'A=mine', 'typed.conf': '' });
  await up;

  write(path, { 'app.example': 'A=new\n' });
  await box.up('fix');
  for (const name of ['app.conf', '.env.mine']) expect(read(await savedFiles(box), name)).toContain('A=mine');
});

test('an edit to a Python package while a step runs is saved', async () => {
  const site = '.venv/lib/python3/site-packages';
  const run = `mkdir -p .venv/bin ${site}/x.dist-info; touch .venv/pyvenv.cfg .venv/bin/python ${site}/x.py; echo x.py,, > ${site}/x.dist-info/RECORD; touch begun.conf; until test -e typed.conf; do sleep 0.1; done`;
  const box = await shop({ '.gitignore': '.env*\n*.conf\n.venv\n', 'isolation.yaml': { setup: [run] } });
  const path = join(`${box.main}.worktrees`, 'fix');
  const up = box.up('fix');
  await expect.poll(() => fs.existsSync(join(path, 'begun.conf')), { timeout: 30_000 }).toBe(true);
  await setTimeout(50);
  write(path, { [`${site}/x.py`]: 'mine', 'typed.conf': '' });
  await up;
  await box.down('fix');

  expect(read(await savedFiles(box), `../dependencies/${site}/x.py`)).toBe('mine');
});

/** A step that says when it has begun, and runs until the test lets it go. */
const wait = 'touch ../begun; until test -e ../go; do sleep 0.1; done';

test('what was written while one step ran is saved from a later step, and from a later run', async () => {
  const overwrite = 'cp app.example .env.mine; if grep -q 3 input; then git checkout -q code.ts; rm -f *.local; fi';
  const box = await shop({
    '.gitignore': '.env*\n*.local\n',
    'app.example': 'A=plain\n',
    'code.ts': 'plain',
    input: '1',
    'isolation.yaml': { setup: [{ run: `grep -q 1 input || { ${wait}; }`, inputs: ['input'] }, { run: overwrite }] },
  });
  const { path } = await box.up('fix');
  write(path, { input: '2' });
  const up = box.up('fix');
  await expect.poll(() => fs.existsSync(join(path, '../begun')), { timeout: 30_000 }).toBe(true);
  write(path, { '.env.mine': 'A=mine', 'code.ts': 'mine', 'notes.local': 'mine', '../go': '' });
  const keptIn = ({ notices }: { notices: string[] }, name: string): string[] =>
    notices
      .flatMap((notice) => /kept for 14 days, in (.+)\.$/.exec(notice)?.[1] ?? [])
      .filter((folder) => fs.existsSync(join(folder, 'files', name)))
      .map((folder) => read(join(folder, 'files'), name));
  expect(keptIn(await up, '.env.mine')).toEqual(['A=mine']);

  write(path, { input: '3' });
  const again = await box.up('fix');
  for (const name of ['code.ts', 'notes.local']) expect(keptIn(again, name), name).toEqual(['mine']);
});

test('what was written during a step of the first up is saved from the next step', async () => {
  const box = await shop({
    'app.example': 'A=plain\n',
    'isolation.yaml': { setup: [wait, 'cp app.example .env.mine'] },
  });
  const [up, path] = [box.up('fix'), `${box.main}.worktrees/fix`];
  await expect.poll(() => fs.existsSync(join(path, '../begun')), { timeout: 30_000 }).toBe(true);
  write(path, { '.env.mine': 'A=mine', '../go': '' });

  const [, folder] = /kept for 14 days, in (.+)\.$/m.exec((await up).notices.join('\n'));
  expect(read(folder, 'files/.env.mine')).toBe('A=mine');
});

test('what was written in a new folder before its first step is saved from that step', async () => {
  const box = await shop({ 'app.example': 'plain\n', 'isolation.yaml': { setup: ['cp app.example app.conf'] } });
  fs.writeFileSync(join(box.main, '.git/hooks/post-checkout'), `#!/bin/sh\n${wait}\n`, { mode: 0o755 });
  const [up, path] = [box.up('fix'), `${box.main}.worktrees/fix`];
  await expect.poll(() => fs.existsSync(join(path, '../begun')), { timeout: 30_000 }).toBe(true);
  await setTimeout(20);
  write(path, { 'app.conf': 'mine', '../go': '' });
  await up;

  expect(read(await savedFiles(box), 'app.conf')).toBe('mine');
});

test('edits in a virtual environment are saved, though made during a step or noted among hundreds', async () => {
  const make = 'mkdir -p .venv/bin; touch .venv/pyvenv.cfg .venv/bin/python .venv/bin/activate';
  const add = 'touch .venv/pyvenv.cfg; for file in .venv/bin/mine-*; do echo step >> $file; done';
  const run = `case $(cat input) in 1) ${make};; 2) ${add};; 3) ${wait};; esac`;
  const box = await shop({
    '.gitignore': '.env*\n.venv\n',
    input: '1',
    'isolation.yaml': { setup: [{ run, inputs: ['input'] }] },
  });
  const { path } = await box.up('fix');
  await setTimeout(150);
  const many = Array.from({ length: 201 }, (_, index) => [`.venv/bin/mine-${index}`, 'mine\n']);
  write(path, { ...Object.fromEntries(many), input: '2' });
  await setTimeout(50);
  await box.up('fix');
  write(path, { input: '3' });
  const up = box.up('fix');
  await expect.poll(() => fs.existsSync(join(path, '../begun')), { timeout: 30_000 }).toBe(true);
  write(path, { '.venv/bin/activate': 'mine', '../go': '' });
  await up;
  await box.down('fix', '--force');

  await box.recover('fix');
  expect.soft(read(path, '.venv/bin/activate')).toBe('mine');
  expect(read(path, '.venv/bin/mine-7')).toBe('mine\nstep\n');
});

test('a second recover saves the edit to a package that it puts the older one over', async () => {
  const box = await shop({
    'isolation.yaml': {
      dependencies: { install: 'mkdir -p node_modules/dep && echo plain > node_modules/dep/index.js' },
      setup: ['test ! -e "${repo.path}/broken"'],
    },
  });
  const { path } = await box.up('fix');
  write(path, { 'node_modules/dep/index.js': 'first' });
  await box.down('fix');
  write(box.main, { broken: '' });
  await box.json(box.main, ['recover', 'fix'], { status: 1 });
  write(path, { 'node_modules/dep/index.js': 'second' });
  fs.rmSync(join(box.main, 'broken'));

  await box.recover('fix');
  expect(read(path, 'node_modules/dep/index.js')).toBe('first');
  expect(read(await savedFiles(box), '../dependencies/node_modules/dep/index.js')).toBe('second');
});

test.each(['up', 'down'])('what a killed up had saved goes at the next %s, if its step lost nothing', async (next) => {
  const step = { run: 'test ! -e "${repo.path}/fatal" || kill -9 $PPID', inputs: ['plan.txt'] };
  const box = await shop({ 'plan.txt': 'old', 'isolation.yaml': { setup: [step] } });
  const { path } = await box.up('fix');
  write(path, { 'plan.txt': 'mine' });
  write(box.main, { fatal: '' });
  await box.isolate(box.main, ['up', 'fix']);
  expect(await box.saved()).toHaveLength(1);
  fs.rmSync(join(box.main, 'fatal'));
  await box.commit(path);
  await box.git(path, 'push', '--quiet', 'origin', 'HEAD:main');

  await box[next]('fix');
  expect((await box.saved()).flatMap(({ ignoredFiles }) => ignoredFiles)).toEqual([]);
});

test('staged edits are saved from a step that resets them, in a submodule too', async () => {
  const step = { run: 'git reset --quiet --hard; git submodule update --force', inputs: ['plan.txt'] };
  const box = await shop({ 'plan.txt': 'old', 'isolation.yaml': { setup: [step] } });
  await addSubmodule(box, box.main);
  const { path } = await box.up('fix');
  const mine = { 'plan.txt': 'mine', 'new.txt': 'mine', 'vendor/lib/lib.txt': 'mine' };
  write(path, mine);
  for (const folder of [path, join(path, 'vendor/lib')]) await box.git(folder, 'add', '--all');

  await box.up('fix');
  const saved = await savedFiles(box);
  expect([read(path, 'plan.txt'), ...Object.keys(mine).map((file) => read(saved, file))]).toEqual([
    'old',
    ...Object.values(mine),
  ]);
});

test('a commit is kept from a teardown step that removes the worktree', async () => {
  const box = await shop({ 'isolation.yaml': { teardown: ['git worktree remove --force .'] } });
  const { path } = await box.up('fix');
  await box.git(path, 'switch', '--detach');
  const commit = await box.commit(path, { 'plan.txt': 'mine' });

  await box.down('fix', '--force');
  expect(await box.git(box.main, 'for-each-ref', '--contains', commit)).toContain('refs/isolate/saved/');
});

test("a step's SQLite database is saved when its log holds later rows", async () => {
  const step = { run: 'echo tables > dev.db', outputs: ['dev.db'] };
  const box = await shop({ '.gitignore': '.env*\ndev.db*\n', 'isolation.yaml': { setup: [step] } });
  write((await box.up('fix')).path, { 'dev.db-wal': 'rows' });

  await box.down('fix');
  expect(fs.readdirSync(await savedFiles(box)).sort()).toEqual(['dev.db', 'dev.db-wal']);
});

test('an edit is saved from a migration, after a step that left it alone and for a fresh database', async () => {
  const box = await shop();
  const { files, step } = migrator(box);
  const migrate = `${step.run} && echo dumped > schema.sql`;
  const setup = [{ run: 'true', inputs: ['plan.txt'] }];
  const profile = { setup, databases: { main: { migrate } }, env: { DATABASE_URL: '${databases.main.url}' } };
  await box.commit(box.main, { ...files, 'plan.txt': 'old', 'schema.sql': 'dumped\n', 'isolation.yaml': profile });
  const { path } = await box.up('fix', '--base', 'head');
  write(path, { 'plan.txt': 'new', 'schema.sql': 'mine' });

  await box.up('fix');
  expect([read(path, 'schema.sql'), read(await savedFiles(box), 'schema.sql')]).toEqual(['dumped\n', 'mine']);

  write(path, { 'schema.sql': 'mine again' });
  const script = `import(process.argv[1]).then((isolate) => isolate.freshDatabase())`;
  await box.isolate(path, ['exec', '--', process.execPath, '-e', script, join(project, 'dist/index.js')]);
  expect([read(path, 'schema.sql'), read(await savedFiles(box), 'schema.sql')]).toEqual(['dumped\n', 'mine again']);
});

test('an edit is saved from the post-checkout hook of an up that resumes', async () => {
  const box = await shop({ '.gitignore': '*.conf\n' });
  const hook = (script) =>
    fs.writeFileSync(join(box.main, '.git/hooks/post-checkout'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  hook('kill -9 $(ps -o ppid= -p $PPID)');
  await box.isolate(box.main, ['up', 'fix']);
  write(join(`${box.main}.worktrees`, 'fix'), { 'app.conf': 'mine' });
  hook('echo plain > app.conf');

  const { path } = await box.up('fix');
  expect([read(path, 'app.conf'), read(await savedFiles(box), 'app.conf')]).toEqual(['plain\n', 'mine']);
});
