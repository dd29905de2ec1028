// What runs ahead of time gets a placeholder for each value that is a task's own. A result that holds one is no task's.
import fs from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { earlyValues, expand } from '../profile/references.js';
import { declaredServices, referencedPorts } from '../profile/services.js';
import { attempt } from '../system/attempt.js';
import { hash } from '../system/hash.js';
import { plainCheckout } from '../task/identity.js';
import type { Checkout, TaskRecord } from '../task/record.js';
import { valuesOf } from '../task/values.js';

/** Above the ports of tasks, and above those that Linux hands out. */
export const placeholderPorts = { first: 61_000, last: 65_533, usual: 62_874 };

/** Is in every placeholder but the port. It has only digits, so that it survives a change of case or any escaping. */
const tokenOf = ({ id }: Pick<Checkout, 'id'>): string => String(Number.parseInt(hash(id, 10), 16) + 2 ** 41);

/**
 * Has all the variables and references of a task, with values that reach nothing. `id` is new for each one. All its
 * ports are one number, since each further number could be in a package by chance.
 */
export function placeholderCheckout(
  spec: Pick<TaskRecord, 'repo' | 'profile' | 'hostEnv'>,
  { id, path, port = placeholderPorts.usual }: { id: string; path: string; port?: number },
): Checkout {
  const { repo, profile, hostEnv } = spec;
  const token = tokenOf({ id });
  const [name, password] = [`task${token}`, `password${token}`];
  const identity = { id, name, slug: name, repo, profile, profileFile: null, hostEnv };
  const url = `postgres://${name}:${password}@host${token}.invalid:${port}/`;
  const keys = Object.keys(profile.databases);
  const services = declaredServices(profile).map(({ key, hasPassword }) => ({
    root: key,
    innerPort: port,
    ...(hasPassword && { password }),
  }));
  return {
    ...plainCheckout(identity, path),
    worktree: { path, branch: expand(profile.worktree.branch, earlyValues(identity)) },
    ports: { first: port, last: port + 1, named: Object.fromEntries(profile.ports.map((key) => [key, port])) },
    endpoints: [...services, ...referencedPorts(profile)].map((endpoint) => ({ ...endpoint, port })),
    ...(keys.length > 0 && { databases: { server: { cluster: name }, url, prefix: name, ownsRole: true, keys } }),
  };
}

/** A file that holds something of the place where it was made, which cannot be rewritten. */
export interface Find {
  /** From the top of the checkout. */
  path: string;
  /** For people: a reference such as `${databases.main.url}`, or a few words. */
  holds: string;
  kind: 'path' | 'value' | 'port';
}

export interface Scan {
  /** What the files take on disk, leaving out those that share their bytes with a store. */
  bytes: number;
  /** The files and links that were searched. */
  files: string[];
  links: string[];
  /** Those of them that spell out the checkout's path as text, for `relocate`. */
  filesWithAbsolutePath: string[];
  finds: Find[];
}

interface ScanOptions {
  /** The files and folders to look through, from the top. Default: all. */
  paths?: string[];
  /** What has not changed since this time is not searched. */
  since?: number;
  skip?(path: string): boolean;
}

/** Searches what was made in a `placeholderCheckout`, whose folder must have a name that is found nowhere else. */
export function scanForPlace(checkout: Checkout, { paths = [''], since = 0, skip }: ScanOptions = {}): Scan {
  const root = checkout.worktree.path;
  const scan: Scan = { bytes: 0, files: [], links: [], filesWithAbsolutePath: [], finds: [] };
  const search = searcher(checkout);
  const queue = [...paths];
  for (const path of queue) {
    const file = join(root, path);
    const stats = fs.lstatSync(file, { throwIfNoEntry: false });
    if (!stats) continue;
    if (stats.nlink === 1 || stats.isDirectory()) scan.bytes += stats.blocks * 512;
    if (stats.isDirectory()) for (const name of fs.readdirSync(file)) queue.push(join(path, name));
    if (path === '' || stats.ctimeMs < since || skip?.(path)) continue;
    if (stats.isFile()) scan.files.push(path);
    if (stats.isSymbolicLink()) scan.links.push(path);

    const inName = search(Buffer.from(basename(path)));
    const found = inName ? (inName === 'text' ? inBinary : inName) : search(contentsOf(file, stats, since));
    if (found === 'text') scan.filesWithAbsolutePath.push(path);
    else if (found) scan.finds.push({ path, ...found });
  }
  return scan;
}

function contentsOf(file: string, stats: fs.Stats, since: number): Buffer {
  if (stats.isSymbolicLink()) return fs.readlinkSync(file, 'buffer');
  // A new link to a store's file moves its ctime alone.
  if (!stats.isFile() || (stats.nlink > 1 && stats.mtimeMs < since)) return Buffer.alloc(0);
  const bytes = fs.readFileSync(file);
  const unpacked = file.endsWith('.gz') && attempt(() => gunzipSync(bytes, { maxOutputLength: 2 ** 28 }));
  // The zero marks it as no text, which cannot be rewritten.
  return unpacked ? Buffer.concat([Buffer.alloc(1), unpacked]) : bytes;
}

const inBinary = { kind: 'path', holds: 'the path of its checkout, in a form that cannot be rewritten' } as const;

function searcher(checkout: Checkout): (bytes: Buffer) => Omit<Find, 'path'> | 'text' | undefined {
  const [token, root] = [tokenOf(checkout), checkout.worktree.path];
  // A tool may have written the path as a URL, or escaped, and only the end of its name is sure to show then.
  const name = basename(root).slice(-12);
  const values = Object.entries(valuesOf(checkout)).filter(([, value]) => value.includes(token));
  values.sort(([, a], [, b]) => b.length - a.length);
  const { first, last } = checkout.ports;
  return (bytes) => {
    if (bytes.includes(token)) {
      const [reference] = values.find(([, value]) => bytes.includes(value)) ?? [];
      return { kind: 'value', holds: reference ? `\${${reference}}` : 'a value of the task' };
    }
    const hasName = bytes.includes(name);
    if (hasName) {
      const isText = !bytes.includes(0) && Buffer.from(bytes.toString()).equals(bytes);
      if (!isText || relocated(bytes.toString(), root, '/').includes(name)) return inBinary;
    }
    if (bytes.includes(checkout.id)) return { kind: 'value', holds: "the task's id or git folder" };
    if (hasNumber(bytes, first) || hasNumber(bytes, last)) return { kind: 'port', holds: 'a port of the task' };
    return hasName ? 'text' : undefined;
  };
}

/** Whether the five digits `at` are a number of their own, and no part of a longer one, a fraction or a hash. */
function isNumberAt(bytes: Buffer, at: number): boolean {
  const [before, after] = [
    bytes.toString('latin1', Math.max(0, at - 8), at),
    bytes.toString('latin1', at + 5, at + 13),
  ];
  const hex = `${/[\da-f]*$/i.exec(before)}${/^[\da-f]*/i.exec(after)}`;
  return !/\d\.?$/.test(before) && !/^\d/.test(after) && hex.length < 8;
}

function hasNumber(bytes: Buffer, number: number): boolean {
  const digits = String(number);
  for (let at = bytes.indexOf(digits); at >= 0; at = bytes.indexOf(digits, at + 1))
    if (isNumberAt(bytes, at)) return true;
  return false;
}

/** A port for `placeholderCheckout` that none of these files has by chance. */
export function absentPort(root: string, files: string[]): number | undefined {
  const seen = new Set<number>();
  for (const file of files) {
    const bytes = fs.readFileSync(join(root, file));
    for (const { 0: digits, index } of bytes.toString('latin1').matchAll(/(?<!\d)6[1-5]\d{3}/g))
      if (isNumberAt(bytes, index)) seen.add(Number(digits));
  }
  for (let port = placeholderPorts.first + 123; port <= placeholderPorts.last; port++)
    if (!seen.has(port) && !seen.has(port + 1)) return port;
  return undefined;
}

/** npm names a project that has no name after its folder. */
const relocated = (text: string, from: string, to: string): string =>
  text.replaceAll(from, () => to).replaceAll(`"${basename(from)}"`, () => `"${basename(to)}"`);

/** Makes files under `folder` that name the path `from` name `to`. Both must need the same quoting. */
export function relocate(folder: string, paths: string[], from: string, to: string): void {
  for (const path of paths.map((inner) => join(folder, inner))) {
    const stats = fs.lstatSync(path);
    const isLink = stats.isSymbolicLink();
    const text = relocated(isLink ? fs.readlinkSync(path) : fs.readFileSync(path, 'utf8'), from, to);
    // A new file, since the old one may be a hard link into the store.
    fs.unlinkSync(path);
    if (isLink) fs.symlinkSync(text, path);
    else fs.writeFileSync(path, text, { mode: stats.mode });
  }
}
