// What an install in a spare took from the project's files and from the environment, and so must be the same in a task.
import { lutimesSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { attempt } from '../../../../system/attempt.js';
import type { Variables } from '../../../../system/environment.js';
import { entryAt } from '../../../../system/files.js';
import { foldersOf } from '../../../../system/tree.js';
import type { InstallReads } from '../../../../task/spares.js';
import { valuesKey } from '../../reads.js';

/** A disk notes the first read of a file whose access time is behind its last change. */
export function watchReads(root: string, tracked: string[]): void {
  for (const path of [...tracked, ...foldersOf(tracked)].map((inner) => join(root, inner))) {
    const entry = entryAt(path);
    if (entry) lutimesSync(path, 0, entry.mtimeMs / 1000);
  }
}

type FileReads = Pick<InstallReads, 'files' | 'folders' | 'isComplete'>;

/** Call this before anything but the install has read the checkout. */
export function readsSinceWatch(root: string, tracked: string[]): FileReads {
  const wasRead = (path: string): boolean => (entryAt(join(root, path))?.atimeMs ?? 0) > 0;
  // Package managers list the folders on the way to each workspace.
  const searched = foldersOf(tracked.filter((path) => /(^|\/)package\.json$/.test(path)));
  return {
    files: tracked.filter(wasRead),
    folders: [...foldersOf(tracked)].filter((folder) => !searched.has(folder) && wasRead(folder)),
    // Each install reads this file, so the disk keeps no access times if it says otherwise.
    isComplete: wasRead('package.json'),
  };
}

const script = z.optional(z.string());
const scriptsSchema = z.object({ scripts: z.object({ preinstall: script, install: script, postinstall: script }) });

/** What the text of the install scripts says that they take, for each installed package among `files`. */
export function readsOfScripts(root: string, files: string[], env: Variables): Omit<InstallReads, keyof FileReads> {
  const manifests = files.filter((path) => /(^|\/)node_modules\/(@[^/]+\/)?[^/]+\/package\.json$/.test(path));
  const scripts = installScriptsIn(root, manifests);
  const variables = variablesNamedIn(scripts);
  const seeksProject = scripts.some((text) => /INIT_CWD|PROJECT_CWD|npm_config_local_prefix/.test(text));
  return { hasScripts: scripts.length > 0, seeksProject, variables, values: valuesKey(variables, env) };
}

/** The text of the installed packages' install scripts, with that of the files which they name. */
function installScriptsIn(root: string, manifests: string[]): string[] {
  return manifests.flatMap((manifest) => {
    const folder = join(root, dirname(manifest));
    return commandsIn(join(root, manifest)).flatMap((command) => {
      const named = (command.match(/[\w./-]+/g) ?? []).flatMap((word) => [word, `${word}.js`]);
      const files = named.map((name) => join(folder, name)).filter((path) => entryAt(path)?.isFile());
      return [command, ...files.map((path) => readFileSync(path, 'utf8'))];
    });
  });
}

/** Most manifests have none, and some are broken on purpose, for a package's own tests. */
const commandsIn = (manifest: string): string[] =>
  Object.values(attempt(() => scriptsSchema.parse(JSON.parse(readFileSync(manifest, 'utf8'))).scripts) ?? {});

/** The package manager sets these, or they only colour the output. */
const incidental = /^(npm_|(PATH|PWD|OLDPWD|INIT_CWD|PROJECT_CWD|TERM\w*|\w*COLOR\w*|TMPDIR|SHLVL|_)$)/;

function variablesNamedIn(scripts: string[]): string[] {
  const uses = scripts.flatMap((text) => [...text.matchAll(/(?:\benv(?:\.|\[['"`])|\$\{?(?=[A-Z]))([A-Za-z_]\w*)/g)]);
  return [...new Set(uses.map(([, name = '']) => name))].filter((name) => !incidental.test(name)).sort();
}
