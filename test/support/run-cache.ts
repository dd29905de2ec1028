import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { findProgram } from '../../scripts/programs.js';
import { attempt } from './attempt.js';

/** Vitest's global set-up. Makes the folder for what all sandboxes of a run share, since it is the same in each. */
export default function runCache() {
  const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'isolate-test-run-')));
  process.env.TEST_RUN_CACHE = folder;
  fs.mkdirSync(join(folder, 'compiled'), { mode: 0o700 });
  const clusters = fs.mkdtempSync(join(memoryFolder() ?? folder, 'isolate-test-clusters-'));
  fs.symlinkSync(clusters, join(folder, 'clusters'));

  // Git's own template, less its sample hooks.
  for (const name of ['hooks', 'info']) fs.mkdirSync(join(folder, 'git-template', name), { recursive: true });
  fs.writeFileSync(join(folder, 'git-template/info/exclude'), '# Patterns for this clone alone.\n');

  // Many small scripts need pg, which loads much faster as one file. To learn that it is not on Cloudflare, it would
  // make a Response, which loads all of Node's fetch.
  buildSync({
    entryPoints: [createRequire(import.meta.url).resolve('pg')],
    outfile: join(folder, 'pg.cjs'),
    bundle: true,
    platform: 'node',
    external: ['pg-native'],
    define: { Response: 'undefined' },
  });

  const initdb = findProgram('initdb');
  if (initdb) {
    fs.mkdirSync(join(folder, 'bin'));
    fs.copyFileSync(join(import.meta.dirname, 'initdb.sh'), join(folder, 'bin/initdb'));
    fs.symlinkSync(join(dirname(fs.realpathSync(initdb)), 'postgres'), join(folder, 'bin/postgres'));
    for (const name of ['.', 'bin', 'bin/initdb', 'pg.cjs']) fs.chmodSync(join(folder, name), 0o755);
    const { uid, gid } = serverAccount();
    if (uid) fs.chownSync(clusters, uid, gid);
  }
  return () => {
    for (const path of [clusters, folder]) fs.rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  };
}

/** A place for files that costs no disk, if the machine has a large one. */
function memoryFolder() {
  const disk = attempt(() => fs.statfsSync('/dev/shm'));
  return disk && disk.bavail * disk.bsize > 6e9 ? '/dev/shm' : undefined;
}

export const inRunCache = (name) => join(process.env.TEST_RUN_CACHE, name);

/** Postgres refuses to run as root, whose servers run as this user. Empty for anyone else. */
export function serverAccount() {
  if (process.getuid() !== 0) return {};
  const idOf = (user) => attempt(() => execFileSync('id', [user], { encoding: 'utf8', stdio: 'pipe' }));
  const [, uid, gid] = /^uid=(\d+).*? gid=(\d+)/.exec(idOf('postgres') ?? idOf('nobody'));
  return { uid: Number(uid), gid: Number(gid) };
}
