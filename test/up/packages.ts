import { dirname, join } from 'node:path';
import { sandbox, write } from '../support/sandbox.js';
import { condaProgram } from '../support/tool-cache.js';
import { toolBin } from '../support/tools.js';

const folders = {
  npm: async () => [],
  pnpm9: async () => [await toolBin({ pnpm: '9.15.9' })],
  pnpm10: async () => [await toolBin('pnpm10')],
  pnpm11: async () => [await toolBin({ pnpm: '11.29.2' }), dirname(await condaProgram('nodejs=24', 'node'))],
  pnpm12: async () => [await toolBin('pnpm12')],
  bun: async () => [await toolBin('bun')],
  yarn1: async () => [await toolBin('yarn')],
  yarn4: async () => [await toolBin({ '@yarnpkg/cli-dist': '4.19.0' })],
  uv: async () => [dirname(await condaProgram('uv'))],
};

export const needsConda = (tool) => tool === 'pnpm11' || tool === 'uv';
export const tarball = (name, from = '.') => ({ [name]: `file:${from}/vendor/${name}.tgz` });

/** A repository with no origin, and two packed packages in `vendor`, so that real installs need no registry. */
export async function packedProject(tool, files = {}, otherFolders = [], scripts = {}) {
  const box = sandbox({ PATH: [...(await folders[tool]()), ...otherFolders, process.env.PATH].join(':') });
  const user = join(box.root, 'user');
  Object.assign(box.env, {
    HOME: user,
    XDG_DATA_HOME: join(user, 'data'),
    XDG_CACHE_HOME: join(user, 'cache'),
    XDG_CONFIG_HOME: join(user, 'config'),
    npm_config_audit: 'false',
    npm_config_update_notifier: 'false',
  });
  delete box.env.PNPM_HOME;
  const ignored = ['node_modules', '.env*', '.venv', '.yarn', '.pnp.*', 'dist', 'log'];
  const main = await box.repo(
    { '.gitignore': `${ignored.join('\n')}\n`, 'vendor/README': '', ...files },
    { origin: false },
  );
  for (const name of ['greet', 'extra']) {
    write(join(user, 'package'), {
      'package.json': { name, version: '1.0.0', bin: 'cli.js', scripts },
      'index.js': `module.exports = '${name}';\n`,
      'cli.js': `#!/usr/bin/env node\nconsole.log('${name}', ...process.argv.slice(2));`,
    });
    await box.run(user, 'tar', ['czf', join(main, 'vendor', `${name}.tgz`), 'package'], { reject: true });
  }
  const manager = (cwd, ...args) => box.run(cwd, tool.replace(/\d+$/, ''), args, { reject: true });
  return { box, main, manager };
}

/** Gives a project a wheel of the one module `greet` to depend on. */
export async function addWheel(box, folder) {
  const info = 'greet-1.0.dist-info';
  const build = join(box.root, 'wheel');
  write(build, {
    'greet.py': 'text = "greet"\n',
    [`${info}/METADATA`]: 'Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n',
    [`${info}/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    [`${info}/RECORD`]: ['greet.py', `${info}/METADATA`, `${info}/WHEEL`, `${info}/RECORD`]
      .map((path) => `${path},,\n`)
      .join(''),
  });
  const wheel = 'greet-1.0-py3-none-any.whl';
  write(folder, {
    'pyproject.toml': `[project]\nname = "api"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["greet"]\n[tool.uv.sources]\ngreet = { path = "${wheel}" }\n`,
  });
  Object.assign(box.env, { UV_OFFLINE: '1', UV_PYTHON: await condaProgram('python') });
  await box.run(build, box.env.UV_PYTHON, ['-m', 'zipfile', '-c', join(folder, wheel), 'greet.py', info], {
    reject: true,
  });
  await box.run(folder, 'uv', ['sync'], { reject: true });
}
