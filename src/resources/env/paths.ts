// A path in a variable must not take a task to the files of the main checkout, or to data that all tasks would share.
import { readdirSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { entryAt, isWithin, realPath } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import type { TaskRecord } from '../../task/record.js';

/** What a rewritten path needs in the task in order to work. */
export interface MovedPath {
  /** What the value led to. */
  from: string;
  /** Where it leads now, from the top of the task. */
  path: string;
  isFolder: boolean;
  /** Data is the task's own from the start. A copy of anything else follows its original. */
  isData: boolean;
}

type Redirect = { value: string; movedPath?: MovedPath };

interface PathContext {
  task: Pick<TaskRecord, 'worktree' | 'repo'>;
  /** The checkout that the value was written for. */
  main: string;
  /** The env file's folder, from the top. Undefined for a variable of the caller's. */
  folder: string | undefined;
}

/** Holds the task's own versions of data files from outside the repository. */
export const privateFolder = '.isolate-data';

const copyLimit = { bytes: 16 * 1024 ** 2, files: 500 };

/** `sqlite:///a.db` is relative and `sqlite:////a.db` absolute for SQLAlchemy, while others take three slashes as absolute. */
const pathValue =
  /^((?:jdbc:)?(?:file|sqlite3?(?:\+\w+)?):(?:\/\/\/(?=\/|\.\.\/)|\/\/)?|Data Source=)?([^?;\n]+)([?;].*)?$/i;
const homePrefix = /^(~|\$HOME|\$\{HOME\})(?=\/)/;
const dataName = /\.(db|sqlite3?|duckdb|rdb|aof|log|pid|lock)$/i;
const dataKey =
  /(^|_)(DATA|STORAGE|STORE|UPLOADS?|MEDIA|DB|DATABASE|SQLITE|STATE|LOGS?|OUT(PUT)?)_?(DIR(ECTORY)?|FOLDER|PATH|FILE|ROOT|LOCATION)$|(^|_)(PGDATA|DB|DATABASE|SQLITE)$/i;
const readOnlyName = /\.(pem|crt|cer|key|pub|p12|pfx|jks|mmdb)$/i;
const systemFolder = /^\/(usr|etc|opt|nix|dev|proc|sys|bin|sbin|lib|System|Library|Applications)\//;
/** An install makes these, and takes a folder that is there already for its own work. */
const installed = /(^|\/)(node_modules|\.?venv)(\/|$)/;
/** The caller's shell and tools keep their own state in these paths. */
const callersKey = /^(_|(OLD)?PWD|HOME|TMPDIR|\w*_CWD|VIRTUAL_ENV|(npm|GIT|ISOLATE|DIRENV|MISE|CLAUDE|XDG)_\w*)$/;

/** The value that a path has in the task. Undefined for what is no path, or may stay. Throws if it is no valid path. */
export function pathInTask(key: string, value: string, context: PathContext): Redirect | undefined {
  const { task, main, folder } = context;
  if (!value.includes('/') || (folder === undefined && callersKey.test(key))) return undefined;
  const [, scheme = '', spelled = '', rest = ''] = pathValue.exec(value) ?? [];
  const isEncoded = /^file:\/\//i.test(scheme);
  const written = (isEncoded ? decodeURIComponent(spelled) : spelled).replace(homePrefix, homedir);
  const isRelative = !isAbsolute(written);
  if (isRelative ? folder === undefined || !/^(\.\/)?\.\.\//.test(written) : written.includes(':/')) return undefined;

  const root = task.worktree.path;
  const from = resolve(main, folder ?? '', written);
  const real = realPath(from);
  const others = task.worktree.root !== undefined && !isWithin(task.worktree.root, main) ? task.worktree.root : root;
  if (isWithin(root, real) && !isRelative) return { value };
  if ([others, join(main, '.git')].some((top) => isWithin(top, real))) return undefined;
  const stats = entryAt(real);
  const isDatabase = /sqlite/i.test(scheme) || dataName.test(from);
  const isData = !readOnlyName.test(from) && (isDatabase || (dataKey.test(key) && folder !== undefined));
  const isFolder = stats?.isDirectory() ?? (/(DIR(ECTORY)?|FOLDER|ROOT)$/i.test(key) || written.endsWith('/'));
  const spell = (path: string): string =>
    scheme + (isEncoded ? encodeURI(path) : path) + (written.endsWith('/') ? '/' : '') + rest;
  const moveTo = (path: string): Redirect => ({
    value: spell(join(root, path)),
    movedPath: { from: real, path, isFolder, isData },
  });
  const moveToPrivate = () => moveTo(join(privateFolder, hash(dirname(real), 8), basename(real)));

  const inMain = [from, real].find((path) => isWithin(main, path));
  if (inMain !== undefined) {
    const path = relative(main, inMain);
    const to = join(root, path);
    // A tool that made the task may name the main checkout on purpose.
    if (folder === undefined && (path === '' || isWithin(main, homedir()))) return undefined;
    if (isData && !isWithin(root, realPath(to))) return moveToPrivate();
    const isRight = isRelative && resolve(root, folder ?? '', written) === to;
    if (installed.test(path)) return { value: isRight ? value : spell(to) };
    if (stats && !isData && !entryAt(to) && staysInPlace(real, stats, folder === undefined)) {
      return isRelative ? { value: spell(from) } : undefined;
    }
    return { ...moveTo(path), ...(isRight && { value }) };
  }
  // A shell's own history and the like lie in hidden folders.
  const isCallers = folder === undefined && scheme === '' && /\/\./.test(real);
  // What is not on this machine is a path in a URL or in a container.
  const isHere =
    scheme !== '' || isRelative || stats !== undefined || (dirname(real) !== '/' && !!entryAt(dirname(real)));
  const isProjects = folder !== undefined || /\.(db|sqlite3?|duckdb)$/i.test(from) || scheme !== '';
  if (isData && isHere && isProjects && !isCallers && !systemFolder.test(real)) return moveToPrivate();
  // From the task's folder, the same steps lead somewhere else.
  return isRelative && stats && resolve(root, folder ?? '', written) !== from ? { value: spell(from) } : undefined;
}

/** A tool needs what lies around it, and what is too large to copy is a model or the like. Neither is written to. */
function staysInPlace(path: string, stats: Stats, isInherited: boolean): boolean {
  if (stats.isDirectory()) return entryAt(join(path, 'bin')) !== undefined;
  if (!stats.isFile()) return false;
  // Only `up` makes copies, and the caller of a later command may name other files.
  if (readOnlyName.test(path) && isInherited) return true;
  return (stats.mode & 0o111) !== 0 || stats.size > copyLimit.bytes;
}

/** The files to copy for a place, from itself: `['']` for a file. None if that would be too much. */
export function smallFilesOf({ from, isData }: MovedPath): string[] {
  const stats = entryAt(from);
  if (stats?.isFile()) {
    // These tell of a process of the developer's.
    return stats.size > copyLimit.bytes || /\.(log|pid|lock)$/i.test(from) ? [] : [''];
  }
  if (isData || !stats?.isDirectory()) return [];
  const [files, folders] = [[] as string[], ['']];
  let bytes = 0;
  for (const folder of folders) {
    for (const entry of readdirSync(join(from, folder), { withFileTypes: true })) {
      const path = join(folder, entry.name);
      if (entry.name === '.git' || installed.test(path)) return [];
      if (entry.isDirectory()) folders.push(path);
      if (!entry.isFile() || dataName.test(path)) continue;
      files.push(path);
      bytes += statSync(join(from, path)).size;
    }
    if (bytes > copyLimit.bytes || files.length + folders.length > copyLimit.files) return [];
  }
  return files;
}
