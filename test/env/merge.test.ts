import fs from 'node:fs';
import { join } from 'node:path';
import { parse } from 'dotenv';
import { expect, test } from 'vitest';
import { builtIn, items, shop as shopWithDatabase } from '../databases/support.js';
import { libraryShop } from '../support/library.js';
import { requirePg } from '../support/postgres.js';
import { exists, read, write } from '../support/sandbox.js';
import { request } from '../support/servers.js';

const valuesIn = (...path) => parse(read(...path));
const said = ({ notices }) => notices.join('\n');
const edit = (file, from, to) => fs.writeFileSync(file, read(file).replace(from, to));
const staleIn = async (box, name) => (await box.json(box.main, ['status', name])).stale;
const execIn = async (box, name) => (await box.isolate(box.main, ['exec', name, '--', 'true'])).stderr;

test('added, rotated and removed keys reach a task at `up`, and its own edits win', async () => {
  const box = await libraryShop();
  write(box.main, { '.env': 'ROTATED=old\nREMOVED=1\nEDITED=1\nBOTH=1\nDELETED=1\nRESCUED=1\n' });
  const [plain, edited] = [await box.up('plain'), await box.up('edited')];
  write(edited.path, { '.env': 'ROTATED=old\nREMOVED=1\n# Why\nEDITED=task\nBOTH=task\nRESCUED=task\nOWN=task' });
  write(box.main, { '.env': 'ROTATED=hunter2\nEDITED=1\nBOTH=main\nDELETED=1\nADDED="a\nb"\n' });

  expect(await staleIn(box, 'plain')).toEqual(['files']);
  expect(await execIn(box, 'edited')).toMatch(/\.env changed in the main checkout/);
  await box.up('plain');
  expect(read(plain.path, '.env')).toBe(read(box.main, '.env'));
  const merged = await box.up('edited');
  const own = { EDITED: 'task', BOTH: 'task', RESCUED: 'task', OWN: 'task' };
  expect(valuesIn(edited.path, '.env')).toEqual({ ...own, ROTATED: 'hunter2', ADDED: 'a\nb' });
  expect(read(edited.path, '.env')).toContain('# Why\n');
  expect(said(merged)).toMatch(
    /updated from the main checkout: ROTATED, ADDED, REMOVED\.\n.*BOTH, RESCUED: changed in both/,
  );
  expect(said(merged)).not.toContain('hunter2');
  expect([merged.stale, await execIn(box, 'edited'), said(await box.up('edited'))]).toEqual([[], '', '']);

  await box.down('plain', 'edited');
  expect((await box.saved()).map(({ name }) => name)).toEqual(['edited']);
});

test('a comment or a line end is no change, and a file that comes or goes is one', async () => {
  const box = await libraryShop({ 'api/index.js': '' });
  write(box.main, { '.env': 'A=1\n', '.env.test': 'LAST=copy\n' });
  const { path } = await box.up('fix');
  write(box.main, { '.env': '\ufeff# Note\r\n\r\nA=1\r\n' });
  expect(await staleIn(box, 'fix')).toEqual([]);

  write(box.main, { 'api/.env': 'B=2\n' });
  expect(await staleIn(box, 'fix')).toEqual(['files']);
  await box.up('fix');
  write(box.main, { '.env.local': 'C=3\n' });
  expect(await execIn(box, 'fix')).toContain('.env.local changed');
  fs.rmSync(join(box.main, '.env.test'));
  const after = await box.up('fix');
  expect([read(path, 'api/.env'), valuesIn(path, '.env.local').C, after.stale]).toEqual(['B=2\n', '3', []]);
  expect(exists(path, '.env.test')).toBe(false);
  expect(read(/old copy is in (.*)\./.exec(said(after))[1])).toBe('LAST=copy\n');

  write(box.main, { 'api/.env': '' });
  expect(read(/old copy is in (.*)\./.exec(said(await box.up('fix')))[1])).toBe('B=2\n');
});

test('the last copy of an env file outlives down, whether or not an up came between', async () => {
  const box = await libraryShop({});
  const repos = join(box.home, 'repos');
  const saved = (): string[] =>
    fs
      .readdirSync(repos, { recursive: true, encoding: 'utf8' })
      .flatMap((path) => (/\/saved\/.*\.env/.test(path) ? read(repos, path) : []))
      .sort();
  write(box.main, { '.env': 'KEY=deleted\n', '.env.test': 'KEY=emptied\n', '.env.local': 'KEY=stays\n' });
  await box.up('fix');
  await box.up('idle');
  fs.rmSync(join(box.main, '.env'));
  write(box.main, { '.env.test': '' });
  await box.down('idle');
  expect(saved()).toEqual(['KEY=deleted\n', 'KEY=emptied\n']);

  await box.up('fix');
  await box.down('fix');
  expect(saved().filter((text) => /deleted|emptied/.test(text))).toHaveLength(4);
});

test("what is merged in leads to the task's connections and paths, as in a first copy", async () => {
  const box = await libraryShop({
    '.gitignore': '.env*\ncerts\n',
    'isolation.yaml': { env: { APP_URL: '${urls.web}' } },
  });
  write(box.main, { '.env': 'OLD_URL=postgres://me@localhost/old\n', 'certs/dev.pem': 'first' });
  const { path, env } = await box.up('fix');
  fs.appendFileSync(join(path, '.env'), 'OWN=1\n');
  const lines = [
    'OLD_URL=postgres://me@localhost/developer',
    'NEW_URL=mysql://me@localhost/developer',
    'DB_HOST=localhost\nDB_NAME=developer',
    'APP_URL=http://localhost:3000',
    `CERT=${box.main}/certs/dev.pem\n`,
  ];
  write(box.main, { '.env': lines.join('\n') });
  await box.up('fix');
  const fresh = await box.up('fresh');
  const own = { OWN: '1', APP_URL: env.APP_URL, CERT: join(path, 'certs/dev.pem') };
  expect(valuesIn(path, '.env')).toEqual({ ...valuesIn(fresh.path, '.env'), ...own });
  expect(read(path, '.env')).not.toContain('developer');

  write(box.main, { 'certs/dev.pem': 'renewed' });
  await box.up('fix');
  expect(read(path, 'certs/dev.pem')).toBe('renewed');
});

test('another kind of file is replaced unless the task has edited it, and a database never is', async () => {
  const box = await libraryShop({ '.gitignore': '.env*\nlocal\n', '.worktreeinclude': 'local\n' });
  const names = ['plain.json', 'resaved.json', 'edited.json', 'gone.json', 'large.bin', 'dev.db'];
  const all = (text) => Object.fromEntries(names.map((name) => [`local/${name}`, text]));
  const large = (text) => ({ 'local/large.bin': text.repeat(400_000) });
  write(box.main, { ...all('old'), ...large('old') });
  const [{ path }] = [await box.up('fix'), await box.up('behind'), await box.up('merged')];
  write(path, { 'local/resaved.json': 'old', 'local/edited.json': 'own' });
  write(box.main, { ...all('new'), ...large('new'), 'local/dev.db': 'old', 'local/dev.db-wal': 'rows' });
  expect(await staleIn(box, 'fix')).toEqual(['files']);
  await box.up('merged');
  await box.down('behind', 'merged');
  expect(await box.saved()).toEqual([]);

  fs.rmSync(join(box.main, 'local/gone.json'));
  write(box.main, { 'local/dev.db': 'new' });
  const after = await box.up('fix');
  const starts = names.map((name) => read(path, 'local', name).slice(0, 3));
  expect(starts).toEqual(['new', 'new', 'own', 'old', 'new', 'old']);
  expect(exists(path, 'local/dev.db-wal')).toBe(false);
  expect(said(after)).toMatch(/edited\.json has changed in both/);
  expect(said(after)).toMatch(/gone\.json is no longer in the main checkout/);
  expect([await staleIn(box, 'fix'), said(await box.up('fix'))]).toEqual([[], '']);

  await box.down('fix');
  await box.recover('fix');
  expect([read(path, 'local/edited.json'), read(path, 'local/gone.json')]).toEqual(['own', 'old']);
});

test('a task from 0.2.0, which has no record of its originals, loses no edit', async () => {
  const box = await libraryShop({ '.gitignore': '.env*\n*.key\n', '.worktreeinclude': '.env*\n*.key\n' });
  const text = 'KEY=old\nEDITED=1\nRETIRED=1\n';
  write(box.main, { '.env': text, '.env.test': text, '.env.development': text, 'a.key': 'old', 'b.key': 'old' });
  const { path } = await box.up('fix');
  const file = fs.readdirSync(box.home, { recursive: true }).find((name) => name.endsWith('tasks/fix.json'));
  const { envCopies: _, originals: __, ...record } = JSON.parse(read(box.home, file));
  write(box.home, { [file]: record });

  write(path, { '.env': 'KEY=old\nEDITED=task\n# RETIRED=1\n', '.env.development': 'KEY=task\n', 'a.key': 'task' });
  const rotated = 'KEY=new\nEDITED=1\nRETIRED=1\nADDED=1\n';
  write(box.main, { '.env': rotated, '.env.test': rotated });
  expect(await staleIn(box, 'fix')).toEqual(['files']);
  const after = await box.up('fix');
  expect(valuesIn(path, '.env')).toEqual({ KEY: 'old', EDITED: 'task', ADDED: '1' });
  expect(['.env.test', '.env.development', 'a.key'].map((name) => read(path, name))).toEqual([
    rotated,
    'KEY=task\n',
    'task',
  ]);
  expect(said(after)).toMatch(/KEY, EDITED: not as in the main checkout/);
  expect(said(after)).toMatch(/a\.key is not as the main checkout's/);

  write(box.main, { 'a.key': 'new', 'b.key': 'new' });
  await box.up('fix');
  expect([read(path, 'a.key'), read(path, 'b.key')]).toEqual(['task', 'new']);
});

test('a running server is restarted on a merged key, and on a replaced file', async () => {
  const box = await libraryShop({
    '.gitignore': '.env*\nmaster.key\n',
    'config/README': '',
    'isolation.yaml': { processes: { web: { run: 'node --env-file=.env server.js', port: 'web' } } },
    'server.js': `const keys = process.env.KEY + require('node:fs').readFileSync('config/master.key');
require('node:http').createServer((_, response) => response.end(keys)).listen(process.env.PORT);`,
  });
  write(box.main, { '.env': 'KEY=a\n', 'config/master.key': '1' });
  const { ports } = await box.up('fix', '--start');
  for (const [change, answer] of [
    [{ '.env': 'KEY=b\n' }, 'b1'],
    [{ 'config/master.key': '2' }, 'b2'],
  ]) {
    write(box.main, change);
    await box.up('fix');
    expect((await request(ports.web)).body).toBe(answer);
  }
});

test('a seed that reads a merged key gets a template of its own', async () => {
  const seed = `const client = new (${requirePg}.Client)(process.env.DATABASE_URL);
client.connect().then(() => client.query('insert into items values ($1)', [process.env.ADMIN])).finally(() => client.end());`;
  const { repo, up, isolate } = await shopWithDatabase(builtIn, undefined, (migrate) => ({
    files: { 'seed.cjs': seed },
    profile: { databases: { main: { migrate, seed: { run: 'node --env-file=.env seed.cjs', inputs: ['seed.cjs'] } } } },
  }));
  write(repo, { '.env': 'ADMIN=first\n' });
  const { url } = await up('fix');
  edit(join(repo, '.env'), 'first', 'second');
  await up('fix');
  await isolate('db', 'reset', 'fix');
  expect(await items(url)).toEqual(['second']);
});
