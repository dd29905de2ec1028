import http from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { forRegistry, sandbox, write } from './sandbox.js';
import { pathWith } from './tools.js';

export const next = { next: '16.5.3', react: '19.3.1', 'react-dom': '19.3.1' };
export const pg = { pg: '8.23.1' };

/** A sandbox with pnpm, in which no tool reports to its maker. */
export async function stackSandbox() {
  const box = sandbox({
    ...forRegistry,
    PATH: await pathWith('pnpm12'),
    NEXT_TELEMETRY_DISABLED: '1',
    TURBO_TELEMETRY_DISABLED: '1',
    TURBO_NO_UPDATE_NOTIFIER: '1',
    CHECKPOINT_DISABLE: '1',
    pnpm_config_prefer_offline: 'true',
    pnpm_config_ignore_scripts: 'true',
  });
  // Before the sandbox's own clean-up, since Node takes three times as long as `rm` over so many packages.
  onTestFinished(async () => {
    await box.isolate(box.root, ['shutdown']);
    await box.run(box.root, 'rm', ['-rf', 'shop', 'shop.worktrees']);
  });
  return box;
}

/** A repository whose packages are really installed, with the lockfile committed. */
export async function installedRepo(box, files) {
  const ignored = ['node_modules', '.env', '.env.local', '.next', 'next-env.d.ts', '.turbo', 'dist', 'generated'];
  const repo = await box.repo({ ...files, '.gitignore': `${ignored.join('\n')}\n` }, { origin: false });
  await box.run(repo, 'pnpm', ['install'], { reject: true });
  await box.commit(repo);
  return repo;
}

/** Starts a task from the profile that `init` gives with these arguments. `doctor` must find nothing wrong with it. */
export async function startWith(box, repo, name, ...initArgs) {
  await box.json(repo, ['init', '--force', ...initArgs]);
  await box.commit(repo);
  const task = await box.json(repo, ['up', name, '--start']);
  expect((await box.json(repo, ['doctor', name])).findings).toEqual([]);
  return task;
}

/** What `doctor` says of a profile whose one server is `web`. */
export async function findingsFor(box, repo, web) {
  write(repo, { 'isolation.yaml': { env: { PORT: '${ports.web}' }, processes: { web } } });
  return (await box.json(repo, ['doctor'], { status: 1 })).findings.map(({ message }) => message).join('\n');
}

/** Asks for a URL as a browser would, which knows that every name under `localhost` is this machine. */
export function visit(address) {
  const url = new URL(address);
  const request = { host: 'localhost', port: url.port, path: url.pathname, agent: false };
  return new Promise((resolve, reject) => {
    http
      .get({ ...request, headers: { host: url.host } }, async (response) =>
        resolve({ status: response.statusCode, body: await text(response) }),
      )
      .on('error', reject);
  });
}

/** A Node server that answers with its database's name and the rows of `items`. */
export const itemsServer = `const pool = new (require('pg').Pool)({ connectionString: process.env.DATABASE_URL });
require('node:http').createServer(async (request, response) => {
  const { rows } = await pool.query('select current_database() as database, array(select name from items order by 1) as items');
  response.end(JSON.stringify(rows[0]));
}).listen(process.env.PORT || 3000, '127.0.0.1');
`;

/** A Next application, in `folder`, that answers with the value of `expression`. It compiles much sooner than a page. */
export function nextRoute(expression, imports = '', folder = '.') {
  return { [`${folder}/app/route.js`]: `${imports}\nexport const GET = async () => new Response(${expression});\n` };
}

/** A Next application, in `folder`, whose page shows the value of `expression`. */
export function nextApp(expression, imports = '', folder = '.') {
  return {
    [`${folder}/app/layout.js`]: 'export default ({ children }) => <html><body>{children}</body></html>;\n',
    [`${folder}/app/page.js`]: `${imports}
export const dynamic = 'force-dynamic';
export default async function Page() {
  return <main>{${expression}}</main>;
}
`,
  };
}
