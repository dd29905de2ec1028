import { basename, join, resolve } from 'node:path';
import { entryAt, realPath } from '../../system/files.js';
import { type Call, unknown } from './calls.js';
import { readArguments } from './options.js';

interface Write {
  cwd: string;
  path: string | undefined;
}

/** The files that a call edits. Deleting or renaming a link leaves the store as it was, and is not among them. */
export function writesOf(call: Call): Write[] {
  return [...call.outputs, ...editedBy(call)].map((path) => ({ cwd: call.cwd, path }));
}

function editedBy({ program, args }: Call): string[] {
  if (!/^(tee|truncate|sed|perl|cp|dd)$/.test(program)) return [];
  if (program === 'dd') return args.flatMap((arg) => /^of=(.*)/.exec(arg)?.[1] ?? []);
  const { operands, has } = readArguments(args, program === 'sed' || program === 'perl' ? ['e', 'M', 'I'] : []);
  if (program === 'sed' || program === 'perl') return has('i', 'in-place') ? operands : [];
  if (program !== 'cp') return operands;
  const target = operands.pop() ?? '';
  if (has('remove-destination', 'n', 'no-clobber', 't', 'target-directory')) return [];
  return [target, ...operands.map((source) => join(target, basename(source)))];
}

/** The first of these files that is in `node_modules` and shares its contents with another path. */
export function linkedFileAmong(writes: Write[]): string | undefined {
  return writes
    .flatMap(({ cwd, path }) => (path ? resolve(cwd, path) : []))
    .filter((path) => path.includes('/node_modules/') && !path.includes(unknown))
    .find((path) => {
      // A workspace package is reached through `node_modules` too, and lives outside it.
      const real = realPath(path);
      const entry = entryAt(real);
      return real.includes('/node_modules/') && entry?.isFile() && entry.nlink > 1;
    });
}
