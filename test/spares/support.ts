import { join } from 'node:path';
import { expect } from 'vitest';
import { migrator } from '../support/postgres.js';
import { about } from '../support/repository.js';
import { sandbox, write } from '../support/sandbox.js';
import { pathWith } from '../support/tools.js';

/** A project with a database and a packed dependency, whose install script writes down where it ran. */
export async function project(tool, { files = {}, profile = {}, manifest = {} } = {}) {
  const box = sandbox({ ISOLATE_SPARES: '', PATH: await (tool === 'npm' ? pathWith() : pathWith(tool)) });
  const user = join(box.root, 'user');
  Object.assign(box.env, { HOME: user, XDG_DATA_HOME: join(user, 'data'), XDG_CACHE_HOME: join(user, 'cache') });
  delete box.env.PNPM_HOME;
  const migrations = migrator(box, { '001.sql': "create table items (name text); insert into items values ('one');" });
  const main = await box.repo({
    ...migrations.files,
    'isolation.yaml': { databases: { main: { migrate: migrations.step } }, spares: 1, ...profile },
    'package.json': { name: 'shop', private: true, dependencies: { greet: 'file:vendor/greet.tgz' }, ...manifest },
    'pnpm-workspace.yaml': { dangerouslyAllowAllBuilds: true, sideEffectsCache: false },
    'vendor/README': '',
    'old.txt': 'old\n',
    ...files,
  });
  for (const name of ['greet', 'extra']) {
    write(join(user, 'package'), {
      'package.json': {
        name,
        version: '1.0.0',
        bin: 'cli.js',
        scripts: { postinstall: 'pwd > built-in; echo $MIRROR > mirror' },
      },
      'cli.js': '#!/usr/bin/env node\nconsole.log(__dirname);',
    });
    await box.run(user, 'tar', ['czf', join(main, 'vendor', `${name}.tgz`), 'package'], { reject: true });
  }
  const manager = (...args) => box.run(main, tool.replace(/\d+$/, ''), args, { reject: true });
  async function publish(changes) {
    await box.commit(main, changes);
    await box.git(main, 'push', '--quiet', '--no-verify', 'origin', 'main');
  }
  await manager('install');
  await publish();
  write(main, { '.env': 'API_KEY=sk-very-secret\nDATABASE_URL=postgres://me@localhost/dev\n' });

  const up = (name, env = {}) => upWithSteps(box, main, name, env);
  const spares = async () => (await box.json(main, ['list'])).spares;
  const warm = () => box.json(main, ['warm']);
  return { box, ...about(box, main), up, manager, publish, spares, warm, runs: migrations.runs };
}

/** Makes a task, and gives it with the names of the steps that it took. */
export async function upWithSteps(box, main, name, env = {}) {
  const { stdout, stderr, exitCode } = await box.isolate(main, ['up', name, '--json'], { env });
  expect(exitCode, stdout + stderr).toBe(0);
  return { ...JSON.parse(stdout), steps: [...stderr.matchAll(/^(.+): done/gm)].map(([, step]) => step) };
}
