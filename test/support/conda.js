// Programs that Debian lacks, from conda-forge. They are installed once for all of a user's test runs.
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { waitForLock } from 'fs-native-extensions';

export const cache = join(tmpdir(), `isolate-test-tools-${process.getuid()}`);

/** Waits for a lock that all of this user's test runs share. Closing the descriptor lets it go. */
export async function lockInCache(name) {
  fs.mkdirSync(cache, { recursive: true, mode: 0o700 });
  const lock = fs.openSync(join(cache, `${name}.lock`), 'a');
  await waitForLock(lock);
  return lock;
}

/** The path of a program of the package `name`. */
export async function condaProgram(name, program = name) {
  const prefix = join(cache, name);
  const lock = await lockInCache(name);
  try {
    if (!fs.existsSync(join(prefix, 'ready'))) {
      fs.rmSync(prefix, { recursive: true, force: true });
      await execa`micromamba create --yes --quiet --prefix ${prefix} --override-channels -c conda-forge ${name}`;
      fs.writeFileSync(join(prefix, 'ready'), '');
    }
  } finally {
    fs.closeSync(lock);
  }
  return join(prefix, 'bin', program);
}
