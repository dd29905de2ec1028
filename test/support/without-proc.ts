import fs from 'node:fs';
import { join } from 'node:path';
import { writeScript } from './repository.js';
import { write } from './sandbox.js';

/** The native addon is still the one for this machine. */
const preload = `const { dlopen, platform } = process;
Object.defineProperty(process, 'platform', { value: 'darwin' });
process.dlopen = (module, path) => dlopen(module, path.replace('darwin-', platform + '-'));
`;

/** Linux's `ps` spells `-E` as `e`, and here UTF-8 goes by another name. */
const ps = `for word; do shift; case $word in -E) set -- "$@" e;; *) set -- "$@" "$word";; esac; done
case $LC_ALL in *.UTF-8) LC_ALL=C.UTF-8;; esac
exec /bin/ps "$@"`;

/** Has the sandbox's commands take the paths that they take on macOS, with this machine's `ps` and `lsof`. */
export function asOnMacOS(box) {
  const folder = join(box.root, 'macos');
  write(folder, { 'preload.cjs': preload });
  writeScript(join(folder, 'ps'), ps);
  fs.symlinkSync('/usr/lib/locale/C.utf8', join(folder, 'en_US.UTF-8'));
  // The server's user must be able to reach that locale.
  fs.chmodSync(box.root, 0o711);
  Object.assign(box.env, {
    PATH: `${folder}:${box.env.PATH}`,
    NODE_OPTIONS: `--require ${join(folder, 'preload.cjs')}`,
    LOCPATH: folder,
  });
  return { ps: join(folder, 'ps') };
}
