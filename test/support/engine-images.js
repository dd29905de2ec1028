// Images made of this machine's programs, since the test engine reaches no public registry.
import fs from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { execa } from 'execa';
import { findProgram } from '../../scripts/programs.js';

const real = (program) => fs.realpathSync(findProgram(program));

/** `programs` are linked into /bin, `paths` are copied, and `changes` are lines of a Dockerfile. */
export const recipes = {
  busybox: () => ({}),
  registry: () => ({ programs: { 'docker-registry': real('docker-registry') } }),
  redis: () => ({
    programs: { 'redis-server': real('redis-server'), 'redis-cli': real('redis-cli') },
    changes: ['VOLUME /data', 'WORKDIR /data', 'CMD ["redis-server", "--protected-mode", "no"]'],
  }),
  git: () => ({ programs: { git: real('git') } }),
  node: () => ({ programs: { node: fs.realpathSync(process.execPath), git: real('git') } }),
  postgres() {
    const bin = dirname(real('initdb'));
    const names = ['postgres', 'initdb', 'pg_dump', 'pg_restore', 'pg_isready'];
    return {
      programs: Object.fromEntries(names.map((name) => [name, join(bin, name)])),
      paths: [
        ...['plpgsql.so', 'dict_snowball.so'].map((name) => join(bin, '../lib', name)),
        ...[dirname(bin).replace('/lib/', '/share/'), '/usr/lib/locale/C.utf8', '/usr/share/zoneinfo/UTC'],
      ],
      changes: ['VOLUME /var/lib/postgresql/data'],
    };
  },
};

/** Makes the image `isolate-test/<name>`, on top of busybox, and gives that name. */
export async function makeImage(engine, name, recipe = recipes[name]()) {
  const { programs = {}, paths = [], changes = [] } = recipe;
  const root = fs.mkdtempSync(join(engine.folder, 'image-'));
  for (const folder of ['bin', 'etc', 'tmp', 'var/lib/postgresql'])
    fs.mkdirSync(join(root, folder), { recursive: true });
  for (const folder of ['.', 'tmp', 'var/lib/postgresql']) fs.chmodSync(join(root, folder), 0o1777);
  fs.writeFileSync(join(root, 'etc/passwd'), 'root:x:0:0::/:/bin/sh\npostgres:x:999:999::/:/bin/sh\n');

  const busybox = real('busybox');
  const applets = (await execa(busybox, ['--list'])).stdout.split('\n').map((applet) => [applet, busybox]);
  for (const [link, target] of new Map([...applets, ...Object.entries(programs)])) {
    fs.symlinkSync(target, join(root, 'bin', link));
  }
  const files = [busybox, ...Object.values(programs)];
  const { stdout } = await execa('ldd', files, { reject: false });
  const libraries = [...stdout.matchAll(/(\/\S+) \(0x/g)].map(([, path]) => normalize(path));

  const archive = `${root}.tar`;
  const copies = [...new Set([...files, ...libraries, ...paths])].map((path) => path.slice(1));
  await execa('tar', ['--create', '--file', archive, '-C', root, '.']);
  await execa('tar', ['--append', '--file', archive, '--dereference', '--hard-dereference', '-C', '/', ...copies]);
  const image = `isolate-test/${name}`;
  const settings = ['ENV PATH=/bin', ...changes].flatMap((line) => ['--change', line]);
  await engine.docker(['import', ...settings, archive, image]);
  fs.rmSync(archive);
  return image;
}
