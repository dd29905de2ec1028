import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { quiet } from '../support/background.js';
import { shop } from '../support/repository.js';
import { exists, read, write } from '../support/sandbox.js';

/** More files than `down` deletes by itself, so the proof is left to the worker. */
const many = (folder) => Object.fromEntries(Array.from({ length: 250 }, (_, index) => [`${folder}/${index}`, 'x']));

test('what git cannot see of a file comes back, and what a checkout would give again is not saved', async () => {
  const box = await shop({
    '.gitattributes': '*.ipynb filter=strip\n*.bat text eol=crlf\n*.rot filter=rot\n',
    'book.ipynb': 'code\n',
    'run.bat': 'one\n',
    'secret.rot': 'abc\n',
    'foo.ts': 'old\n',
    ...many('src'),
  });
  const settings = {
    'filter.strip.clean': 'sed /^OUTPUT/d',
    'filter.rot.clean': 'tr n-za-m a-z',
    'filter.rot.smudge': 'tr a-z n-za-m',
    'core.ignoreCase': 'true',
  };
  for (const setting of Object.entries(settings)) await box.git(box.main, 'config', ...setting);
  const { path } = await box.up('fix');
  expect([read(path, 'run.bat'), read(path, 'secret.rot')]).toEqual(['one\r\n', 'nop\n']);
  await box.commit(path, { 'book.ipynb': 'code\nmore\nOUTPUT of an hour\n' });
  write(path, { 'Foo.ts': 'new\n' });
  expect(await box.status(path)).toBe('');

  await box.down('fix');
  const [saved] = await box.saved();
  expect(saved.ignoredFiles.sort()).toEqual(['Foo.ts', 'book.ipynb']);
  await box.recover('fix');
  expect([read(path, 'book.ipynb'), read(path, 'Foo.ts')]).toEqual(['code\nmore\nOUTPUT of an hour\n', 'new\n']);
  expect(await box.status(path)).toBe('');
});

test('what steps made, caches and virtual environments leave no save, but an edit among them does', async () => {
  const box = await shop({
    '.gitignore': '.env*\ndist\nsite\nversion.txt\ntarget\nenv\n.next\n',
    'build.sh': 'mkdir -p dist site; echo built | tee dist/app.js site/index.html > version.txt',
    'isolation.yaml': { setup: ['sh build.sh'] },
  });
  const site = 'env/lib/python3.12/site-packages';
  const tools = {
    'target/CACHEDIR.TAG': 'Signature: 8a477f597d28d172789f06886806bc55\n',
    'target/debug/app': 'binary',
    '.next/cache/page': '',
    'env/pyvenv.cfg': 'home = /usr/bin\n',
    'env/bin/python': '',
    'env/bin/activate': '',
    [`${site}/lib/a.py`]: 'a',
    [`${site}/lib/b.py`]: 'b',
    [`${site}/lib-1.dist-info/RECORD`]: 'lib/a.py,,\nlib/b.py,,\n',
  };
  const [untouched, edited] = [await box.up('untouched'), await box.up('edited')];
  for (const { path } of [untouched, edited]) write(path, tools);
  expect((await box.down('untouched')).tasks).toMatchObject([{ saved: null }]);

  const mine = { 'dist/notes.txt': 'mine', 'env/notes.txt': 'mine', [`${site}/lib/a.py`]: 'mine' };
  write(edited.path, mine);
  const { mtime } = fs.statSync(join(edited.path, 'site/index.html'));
  write(edited.path, { 'site/index.html': 'BUILT\n' });
  fs.utimesSync(join(edited.path, 'site/index.html'), mtime, mtime);
  await box.down('edited');
  const [saved, ...others] = await box.saved();
  expect([saved.ignoredFiles.sort(), others]).toEqual([[...Object.keys(mine), 'site/index.html'].sort(), []]);
  expect((await box.isolate(box.main, ['recover'])).stdout).toMatch(/SIZE.*\n.* \d+ KB /);
  await box.recover('edited');
  for (const file of Object.keys(mine)) expect(read(edited.path, file)).toBe('mine');
});

test('a file that a person writes while a step runs is not taken for the step’s', async () => {
  const box = await shop({
    '.gitignore': '.env*\ndist\n*.db\nscratch\n',
    'isolation.yaml': { setup: ['mkdir dist; echo built > dist/app.js; cat "${repo.path}/../go"'] },
  });
  await box.run(box.root, 'mkfifo', ['go']);
  const path = join(`${box.main}.worktrees`, 'fix');
  const running = box.up('fix');
  // This waits until the step reads the pipe.
  const pipe = await fs.promises.open(join(box.root, 'go'), 'w');
  const mine = { '.env.mine': 'KEY=1\n', 'notes.db': 'mine', 'scratch/plan.md': 'mine' };
  write(path, mine);
  await pipe.close();
  await running;

  expect((await box.down('fix')).tasks[0].saved.ignoredFiles.sort()).toEqual(Object.keys(mine));
});

test('a step does not run again until the edits in its task could be saved', async () => {
  const box = await shop({
    '.gitignore': '*.conf\n',
    schema: '1',
    'isolation.yaml': { setup: [{ run: 'cp schema app.conf', inputs: ['schema'] }] },
  });
  const { path } = await box.up('fix');
  write(path, { 'app.conf': 'mine' });
  await box.commit(path, { schema: '2' });
  const [repo] = fs.readdirSync(join(box.home, 'repos'));
  const saves = join(box.home, 'repos', repo, 'saved');
  fs.writeFileSync(saves, 'a file where the folder of saves belongs');

  const { message, hint } = await box.fails(1, 'up', 'fix');
  expect(message).toMatch(/^The edits in fix could not be saved, .*ENOTDIR/);
  expect(hint).toContain('again');
  expect(read(path, 'app.conf')).toBe('mine');

  fs.rmSync(saves);
  expect((await box.up('fix')).notices.join()).toContain('app.conf changed');
  const [{ id }] = await box.saved();
  expect([read(path, 'app.conf'), read(saves, `${id}/files/app.conf`)]).toEqual(['2', 'mine']);
});

test('a step that runs again destroys no edit, and does not make an edited file its own', async () => {
  const run = 'echo migrated >> dev.db; cp app.example app.conf; cp .env.example .env; rm -rf dist; mkdir dist';
  const box = await shop({
    '.gitignore': '.env*\n!.env.example\n*.db\n*.conf\ndist\n',
    '.env.example': '# Settings\nNAME=shop\nPORT=3000\n',
    'app.example': 'plain\n',
    schema: '1',
    'isolation.yaml': { setup: [{ run: `${run}; cp schema dist/app.js`, inputs: ['schema'] }] },
  });
  async function runAgain({ name, path }) {
    await box.commit(path, { schema: '2' });
    return (await box.up(name)).notices.join();
  }
  expect(await runAgain(await box.up('untouched'))).not.toContain('14 days');
  await box.down('untouched');
  // Its branch has a commit, which a save holds.
  expect(await box.saved()).toMatchObject([{ ignoredFiles: [] }]);

  const task = await box.up('fix');
  const lost = { '.env': 'TOKEN=mine\n', 'app.conf': 'mine', 'dist/notes.txt': 'mine' };
  write(task.path, { ...lost, 'notes.db': 'mine' });
  fs.appendFileSync(join(task.path, 'dev.db'), 'my rows\n');
  expect(await runAgain(task)).toContain('kept for 14 days');
  const [earlier] = await box.saved();
  expect(earlier.ignoredFiles.sort()).toEqual(Object.keys(lost));
  const [repo] = fs.readdirSync(join(box.home, 'repos'));
  for (const [file, text] of Object.entries(lost))
    expect(read(box.home, `repos/${repo}/saved/${earlier.id}/files/${file}`)).toBe(text);

  await box.down('fix');
  await box.recover('fix');
  expect(read(task.path, 'dev.db')).toContain('my rows');
});

test('an env file that a step copied from an example is saved once a value is typed in it', async () => {
  const box = await shop({
    '.gitignore': '.env*\n!.env.example\n',
    '.env.example': 'NAME=shop\nPORT=3000\n',
    'isolation.yaml': { setup: ['cp .env.example .env'] },
  });
  for (const [name, edit] of Object.entries({ port: [/PORT=\d+/, 'PORT=1'], note: [/^/, '# Mine\n'] })) {
    const { path } = await box.up(name);
    write(path, { '.env': read(path, '.env').replace(...edit) });
    expect((await box.down(name)).tasks[0].saved.ignoredFiles).toEqual(['.env']);
  }
});

test('a later change to the settings of a virtual environment hides no earlier edit', async () => {
  const box = await shop({ '.gitignore': '.env*\nenv\n' });
  const { path } = await box.up('fix');
  const old = { 'env/bin/deploy': 'mine' };
  write(path, old);
  // The proof goes by the clock, which has to move on.
  await setTimeout(1100);
  write(path, {
    'env/pyvenv.cfg': 'home = /usr/bin\n',
    'env/bin/python': '',
    'env/bin/activate': '',
    'env/bin/activate.csh': '',
  });
  await setTimeout(200);
  fs.rmSync(join(path, 'env/bin/activate'));
  const mine = { 'env/bin/activate': 'export KEY=mine', 'env/lib/sitecustomize.py': 'mine', 'env/pyvenv.cfg': 'mine' };
  write(path, mine);

  await box.down('fix');
  expect((await box.saved())[0].ignoredFiles.sort()).toEqual(Object.keys({ ...old, ...mine }).sort());
});

test('edits to a Python package and its metadata are saved, even after a change of modes', async () => {
  const box = await shop({ '.gitignore': '.env*\nenv\n' });
  const { path } = await box.up('fix');
  const site = 'env/lib/python3.12/site-packages';
  const [code, metadata, record] = [`${site}/a/a.py`, `${site}/b-1.dist-info/METADATA`, `${site}/a-1.dist-info/RECORD`];
  write(path, { 'env/pyvenv.cfg': 'home = /usr/bin\n', 'env/bin/python': '', 'env/bin/activate': '' });
  write(path, { [code]: 'a', [metadata]: 'b', [`${site}/b-1.dist-info/INSTALLER`]: 'pip' });
  write(path, {
    [record]: 'a/a.py,,\n',
    [`${site}/b-1.dist-info/RECORD`]: 'b-1.dist-info/METADATA,,\nb-1.dist-info/INSTALLER,,\n',
  });
  // The proof goes by the clock, which has to move on.
  await setTimeout(50);
  write(path, { [code]: 'mine', [metadata]: 'mine' });
  for (const file of [code, record]) fs.chmodSync(join(path, file), 0o664);

  await box.down('fix');
  expect((await box.saved())[0]?.ignoredFiles.sort()).toEqual([code, metadata]);
});

test('edits in a copy of a virtual environment are saved, though their times are those of the rest', async () => {
  const box = await shop({ '.gitignore': '.env*\nenv\n' });
  const { path } = await box.up('fix');
  const site = 'env/lib/python3.12/site-packages';
  const edits = { 'env/bin/activate': 'hash -r\nexport A=1\n', [`${site}/a/a.py`]: 'b', [`${site}/mine.pth`]: 'mine' };
  const hash = createHash('sha256').update('a').digest('base64url');
  write(path, { ...edits, [`${site}/a/b.py`]: 'a', 'env/pyvenv.cfg': 'home = /usr/bin\n', 'env/bin/python': '' });
  write(path, { [`${site}/a-1.dist-info/RECORD`]: `a/a.py,sha256=${hash},1\r\na/b.py,sha256=${hash},1\r\n` });

  await box.down('fix');
  expect((await box.saved())[0]?.ignoredFiles.sort()).toEqual(Object.keys(edits));
});

test('each write that a program in the folder gets through comes back, however late', async () => {
  const box = await shop({ 'log.txt': '', ...many('src') });
  const { path } = await box.up('fix');
  const script = `
    const log = fs.openSync('log.txt', 'a');
    console.log('ready');
    let count = 0;
    const timer = setInterval(() => {
      if (!fs.realpathSync.native('.').includes('.trash-')) return;
      fs.writeFileSync('late-' + count++, 'mine');
      if (fs.existsSync('src')) return;
      clearInterval(timer);
      fs.writeSync(log, 'last words');
      console.log(count);
    }, 5);`;
  const writer = box.run(path, process.execPath, ['-e', script]);
  await once(writer.stdout, 'data');

  await box.down('fix');
  const count = Number((await writer).stdout.split('\n').at(-1));
  await quiet(box);
  await box.recover('fix');
  expect(count).toBeGreaterThan(0);
  expect(fs.readdirSync(path).filter((name) => name.startsWith('late-'))).toHaveLength(count);
  expect(read(path, 'log.txt')).toBe('last words');
  expect(fs.readdirSync(join(path, '..'))).toEqual(['fix']);
});

test.each([[['--force']], [[]]])('a teardown step that cleans destroys no work (%j)', async (flags) => {
  const box = await shop({
    '.gitignore': '.env*\n*.db\nnode_modules\n',
    'isolation.yaml': { teardown: [': > notes.db; git reset --quiet --hard; git clean -fdxq'] },
  });
  const { path } = await box.up('fix');
  const work = flags.length > 0 ? { 'README.md': 'edited', 'draft.txt': 'mine' } : {};
  const mine = { ...work, 'notes.db': 'mine', 'node_modules/own/index.js': 'mine' };
  write(path, mine);

  expect((await box.down('fix', ...flags)).notices.join()).toContain('A teardown step changed');
  await box.recover('fix');
  for (const [file, text] of Object.entries(mine)) expect(read(path, file)).toBe(text);
  expect(await box.saved()).toEqual([]);
});

test('with the worktree gone, gc runs the teardown steps in a scratch checkout', async () => {
  const box = await shop({
    'release.sh': 'echo "$PORT" > "$1/../released"; git clean -fdxq; rm -f README.md',
    'isolation.yaml': { teardown: ['sh release.sh "${repo.path}"'] },
  });
  const { path, env } = await box.up('fix');
  write(box.main, { 'draft.txt': 'mine' });
  await box.git(box.main, 'worktree', 'remove', '--force', path);

  await box.json(box.main, ['gc']);
  expect(read(box.root, 'released')).toBe(`${env.PORT}\n`);
  expect([await box.status(box.main), exists(path)]).toEqual(['?? draft.txt', false]);
});
