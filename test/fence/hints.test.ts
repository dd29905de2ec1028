import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { librarySandbox } from '../support/library.js';
import { write } from '../support/sandbox.js';
import { stranger } from '../support/servers.js';
import { execIn, fetcher, pasted, withDatabase } from './support.js';

const url = 'postgresql://admin@localhost:45432/shop_dev';
const rails = (text) => ({ 'config/database.yml': text });
const node = { 'package.json': {} };

/** Gives a function that commits only these files and this profile, and says what `doctor` would have `up` refuse. */
async function examiner() {
  const box = librarySandbox();
  const repo = await box.repo({}, { origin: false });
  return async (files, profile) => {
    await box.git(repo, 'rm', '-rfq', '.');
    await box.commit(repo, { ...files, 'isolation.yaml': profile });
    const { findings } = JSON.parse((await box.isolate(repo, ['doctor', '--json'])).stdout);
    expect(findings.filter(({ check }) => check === 'profile')).toEqual([]);
    return findings.filter(({ check }) => check === 'fence');
  };
}

test('the lines in the hint of a refusal lift it when they are pasted', async () => {
  const refusals = await examiner();
  const cases = [
    ['STRING_DB', { 'api/wrangler.toml': `[[hyperdrive]]\nbinding = "DB"\nlocalConnectionString = "${url}"` }],
    ['api/.dev.vars', { 'api/wrangler.jsonc': `{ "vars": {\n"DATABASE_URL": "${url}"\n} }` }],
    ['SPRING_DATASOURCE_URL', { 'application.properties': `spring.datasource.url=jdbc:${url}` }],
    ['ConnectionStrings__Shop', { 'appsettings.json': '{\n"Shop": "Host=localhost;Port=45432;Database=shop"\n}' }],
    ['REPORTS_URL', { 'config.py': `A = os.environ["DATABASE_URL"]\nB = os.getenv("REPORTS_URL", "${url}")` }],
    ['DB_PORT', { 'settings.py': 'PORT = env.int("DB_PORT", default=45432)' }],
    ['`redis: true`', { 'config.py': 'class Settings(BaseSettings):\n    broker: str = "redis://localhost:46379"' }],
  ];
  for (const [word, files] of cases) {
    const profile = { ...withDatabase, env: { GREETING: 'hello' } };
    const [refusal] = await refusals(files, profile);
    expect(refusal?.fix, word).toContain(word);
    expect(await refusals(files, pasted(profile, refusal.fix)), refusal.fix).toEqual([]);
  }
});

test('nothing is refused for what only looks like a connection, or for a stray Python file in a Node project', async () => {
  const refusals = await examiner();
  const engine = (name) => `DATABASES = {"default": {\n"ENGINE": "django.db.backends.${name}",\n"NAME": "shop"}}\n`;
  const harmless = {
    'api/config.py': 'url.replace("postgres://", "postgresql+psycopg://")\nA = "postgresql://admin@" + host',
    'site/settings.py': `${engine('sqlite3')}if os.getenv("DB") == "mysql":\n  ${engine('mysql')}`,
    'config/cable.yml': 'development:\n  adapter: async\nproduction:\n  url: redis://localhost:46379/1\n',
    ...rails(`development:\n  adapter: sqlite3\n  database: a.db\nproduction:\n  adapter: mysql2\n  database: shop\n`),
  };
  expect(await refusals(harmless, {})).toEqual([]);

  const stray = { ...node, 'scripts/db.py': `connect("${url}")`, 'analysis/config.py': `URL = "${url}"` };
  expect(await refusals(stray, {})).toEqual([]);
  expect(await refusals({ ...stray, 'analysis/pyproject.toml': '' }, {})).toHaveLength(1);
  expect(await refusals(stray, { setup: ['python3 scripts/db.py'] })).toHaveLength(2);

  const helpers = {
    'a/settings.py': `DATABASES = {"default": dj_database_url.config(\n  default="${url}")}`,
    'b/settings.py': `DATABASES = {"default": env.db(default="${url}")}`,
    'prisma.config.ts': `export default { datasource: { url: process.env.DATABASE_URL ?? '${url}' } };`,
  };
  expect(await refusals(helpers, withDatabase)).toEqual([]);
  expect(await refusals(helpers, {})).toHaveLength(3);
});

test("the lines in the hint of a stopped connection give the task's own server, and keep its DATABASE_URL", async () => {
  const [api, reports, storage] = (await Promise.all([stranger(), stranger(), stranger()])).map(
    (server) => server.address().port,
  );
  const box = librarySandbox();
  const profile = { ...withDatabase, ports: [] };
  const repo = await box.repo({
    'get.js': fetcher,
    'src/app.js': `process.env.API_URL ?? 'http://localhost:${api}';\nprocess.env.REPORTS_URL ?? 'postgres://localhost:${reports}/a';`,
    'docker/compose.yml': { services: { storage: { image: 'minio', ports: [`${storage}:9000`] } } },
    'isolation.yaml': profile,
  });
  const { path } = await box.json(repo, ['up', 'fix']);
  const exec = execIn(box, repo);
  const hintAt = async (port) => (await exec('node', 'get.js', `http://localhost:${port}`)).stderr.split('\n')[0];

  const compose = /`(compose: .*?)`.*`\$\{compose\.storage\.9000\}`/.exec(await hintAt(storage));
  expect(parse(compose[1])).toEqual({ compose: { files: ['docker/compose.yml'], services: ['storage'] } });
  write(path, { 'isolation.yaml': pasted(pasted(profile, await hintAt(api)), await hintAt(reports)) });
  const { urls, databases } = await box.json(repo, ['up', 'fix']);
  const { stdout } = await exec('printenv', 'API_URL', 'REPORTS_URL', 'DATABASE_URL');
  expect(stdout.split('\n')).toEqual([urls.web, databases.main.url, databases.main.url]);
});

test('files that are large or odd do not hold `up` back', async () => {
  const box = librarySandbox();
  const odd = ['\n', ' ', 'engine: ', 'port ', 'socket', 'a://a', 'host: aaaa', 'env'].map((piece) =>
    piece.repeat(30_000),
  );
  const text = `"engine": "mysql"\n"NAME": "a"\nhost: far\n${odd.join('\n')}\nA = os.getenv("DATABASE_URL", "${url}")`;
  const repo = await box.repo({
    'settings.py': text,
    'compose.yaml': { services: { turn: { image: 'coturn', ports: ['33000-60000:33000-60000'] } } },
    'isolation.yaml': { shared: ['DATABASE_URL'] },
  });
  expect((await box.json(repo, ['up', 'fix'], { timeout: 20_000 })).state).toBe('ready');
});
