import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withoutPackageManager } from '../../src/resources/servers/package-script.js';
import { read, sandbox, write } from '../support/sandbox.js';
import { request, serverScript, taskWith } from '../support/servers.js';
import { pathWith } from '../support/tools.js';

const reporter = `const answer = JSON.stringify({ pid: process.pid, args: process.argv.slice(2), cwd: process.cwd(), env: process.env });
require('node:http').createServer((_, response) => response.end(answer)).listen(process.env.PORT);`;

/** The command lines of what a process runs under, up to its supervisor. */
function callersOf(pid) {
  const parent = /^PPid:\s*(\d+)/m.exec(read('/proc', String(pid), 'status'))[1];
  const line = read('/proc', parent, 'cmdline');
  return line.includes('supervisor.cjs') ? '' : `${line}\n${callersOf(parent)}`;
}

test.each([
  ['npm', 'npm run dev -- --for=${task.path} -x'],
  ['pnpm', 'pnpm run dev --for=${task.path} -x'],
])('a plain script runs as under %s and without it, and edits and hooks count', async (manager, run) => {
  const manifest = (scripts) => ({ name: 'web', version: '1.2.3', engines: { node: '>=20' }, scripts });
  const { box, repo, task } = await taskWith(
    { dependencies: false, processes: { web: { run, cwd: 'web', port: 'web' } } },
    {
      'pnpm-workspace.yaml': {},
      'web/package.json': manifest({ dev: 'MODE=one node app.js' }),
      'web/app.js': reporter,
    },
    { PATH: await pathWith('pnpm10') },
  );
  async function restartWith(scripts) {
    write(task.path, { 'web/package.json': manifest(scripts) });
    await box.json(repo, ['restart', 'fix']);
    const { pid, env, ...rest } = JSON.parse((await request(task.ports.web)).body);
    const keys = /^(MODE|PORT|INIT_CWD|NODE_OPTIONS|npm_(package_.*|lifecycle_event|execpath))$/;
    const variables = Object.fromEntries(Object.entries(env).filter(([key]) => keys.test(key)));
    return { isWrapped: callersOf(pid).includes(manager), ...rest, variables };
  }

  const direct = await restartWith({ dev: 'MODE=two node app.js' });
  expect(direct).toMatchObject({ isWrapped: false, args: [`--for=${task.path}`, '-x'], variables: { MODE: 'two' } });
  const wrapped = await restartWith({ predev: 'echo ran > hook', dev: 'MODE=two node app.js' });
  expect(wrapped).toEqual({ ...direct, isWrapped: true });
  expect(read(task.path, 'web/hook')).toBe('ran\n');
});

test('the package manager stays wherever it would do more than start the script', () => {
  const box = sandbox();
  let count = 0;
  function commandFor(run, files = {}, variables = {}) {
    const checkout = join(box.root, String(count++));
    write(checkout, { 'apps/web/package.json': { scripts: { dev: 'vite' } }, ...files });
    const env = { PATH: box.env.PATH, XDG_CONFIG_HOME: checkout, ...variables };
    const launch = { file: '/bin/sh', args: ['-c', run], cwd: join(checkout, 'apps/web'), env };
    return withoutPackageManager(launch, checkout).args[1];
  }
  const manifest = (fields) => ({ 'apps/web/package.json': fields });

  expect(commandFor('npm run dev -- --open')).toBe('vite --open');
  expect(commandFor('npm run dev', manifest('\uFEFF{\r\n"scripts": {"dev": "vite"}}'))).toBe('vite');
  for (const run of ['npm run dev --silent', 'npm run dev && true', 'npm run dev -- *', 'npm run constructor']) {
    expect(commandFor(run)).toBe(run);
  }
  for (const files of [
    manifest('{'),
    manifest({ scripts: { dev: 'vite', postdev: 'true' } }),
    manifest({ scripts: { dev: 'vite --mode $npm_config_mode' } }),
    manifest({ scripts: { dev: 'vite' }, config: { mode: 'a' } }),
    { '.npmrc': 'node-options = --inspect\n' },
    { 'pnpm-workspace.yaml': { shellEmulator: true } },
    { 'pnpm/rc': 'script-shell=bash\n' },
    { 'apps/node_modules/.bin/vite': '' },
  ]) {
    expect(commandFor('npm run dev', files), JSON.stringify(files)).toBe('npm run dev');
  }
  expect(commandFor('npm run dev', {}, { npm_config_script_shell: 'bash' })).toBe('npm run dev');
  symlinkSync(process.execPath, join(box.root, 'npm'));
  expect(commandFor('npm run dev', {}, { PATH: box.root })).toBe('npm run dev');
});

test('servers that do not need each other start together', async () => {
  // Neither listens until the other has begun.
  const meeting = (own, other) => ({
    run: `touch ${own}; until test -f ${other}; do sleep 0.05; done; node server.js`,
    port: own,
    timeout: 30,
  });
  const box = sandbox();
  const processes = { web: meeting('web', 'api'), api: meeting('api', 'web') };
  const repo = await box.repo({ 'isolation.yaml': { ports: ['web', 'api'], processes }, 'server.js': serverScript() });
  expect((await box.json(repo, ['up', 'fix', '--start'])).processes).toMatchObject({
    web: { state: 'running' },
    api: { state: 'running' },
  });
});

test('a service starts while the install runs', async () => {
  const install = 'timeout 60 sh -c "until redis-cli -p ${redis.port} ping > answer; do sleep 0.05; done"';
  const { task } = await taskWith({ redis: { password: false }, dependencies: { install } });
  expect(read(task.path, 'answer')).toBe('PONG\n');
});
