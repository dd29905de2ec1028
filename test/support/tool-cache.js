// Tools that are installed once for all of a user's test runs.
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { waitForLock } from 'fs-native-extensions';

const cache = join(tmpdir(), `isolate-test-tools-${process.getuid()}`);

/** Waits for a lock that all of this user's test runs share. Closing the descriptor lets it go. */
export async function lockInCache(name) {
  fs.mkdirSync(cache, { recursive: true, mode: 0o700 });
  const lock = fs.openSync(join(cache, `${name}.lock`), 'a');
  await waitForLock(lock);
  return lock;
}

/** Gives the cache's folder `name`, which `install` fills unless an earlier call has finished that. */
export async function installOnce(name, install) {
  const folder = join(cache, name);
  const lock = await lockInCache(name);
  try {
    if (!fs.existsSync(join(folder, 'ready'))) {
      fs.rmSync(folder, { recursive: true, force: true });
      await install(folder);
      fs.writeFileSync(join(folder, 'ready'), '');
    }
  } finally {
    fs.closeSync(lock);
  }
  return folder;
}

/** The path of a program that Debian lacks, from conda-forge's package `name`. */
export async function condaProgram(name, program = name) {
  const create = (prefix) =>
    execa`micromamba create --yes --quiet --prefix ${prefix} --override-channels -c conda-forge ${name}`;
  return join(await installOnce(name, create), 'bin', program);
}
