import { lstatSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** What one run leaves for the next: the installed tools, the app's lockfile and pnpm's stores. */
export const cache = join(realpathSync(tmpdir()), `isolate-bench-cache-${process.getuid()}`);
mkdirSync(cache, { recursive: true, mode: 0o700 });
// Programs run from here, and anyone can make a folder in the temporary one.
if (lstatSync(cache).uid !== process.getuid()) throw new Error(`${cache} belongs to another user. Set TMPDIR.`);

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(128 + constants.signals[signal]));
process.setMaxListeners(0);

export const remove = (path) => rmSync(path, { recursive: true, force: true, maxRetries: 5 });

/** A new folder that goes when the run ends, however it ends. */
export function scratchFolder(prefix) {
  const folder = mkdtempSync(join(dirname(cache), prefix));
  process.on('exit', () => remove(folder));
  return folder;
}

/** Writes `{ 'a/b.txt': 'text' }`. An object becomes JSON, which is also YAML. */
export function writeFiles(folder, files) {
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof contents === 'string' ? contents : JSON.stringify(contents, null, 2));
  }
}
