// Finds and ends the ways in which a checkout's packages are also another's.

import fs from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { beginWork } from '../../steps/step.js';
import { attempt } from '../../system/attempt.js';
import { entryAt, ifPresent, isWithin, realPath } from '../../system/files.js';
import { draftSuffix } from '../../system/write.js';
import { saveTask, type TaskContext } from '../../task/tasks.js';
import type { Install, PlannedInstall } from './ecosystem.js';
import { packageFolderOf, pathPattern } from './ecosystems/index.js';

/** Paths from the top of the checkout. */
interface Sharing {
  /** Hard links, and links to single files, whose bytes are also outside the checkout. */
  files: string[];
  /** Links to another checkout's folders of packages. */
  links: string[];
  /** Links into a package manager's store. */
  storeLinks: string[];
}

const [inPackages, inStore] = [pathPattern('linked'), pathPattern('stores')];
const [commands, interpreters] = [pathPattern('commands'), pathPattern('interpreters')];

/** `outputs` are more folders that installs fill, besides the usual ones. */
export function findSharing(checkout: string, outputs: string[] = []): Sharing {
  const root = realPath(checkout);
  const found: Sharing = { files: [], links: [], storeLinks: [] };
  const isInstalled = (path: string): boolean =>
    inPackages.test(path) || outputs.some((output) => `${path}/`.startsWith(join(output, '/')));
  const hardLinks = new Map<bigint, { count: bigint; paths: string[] }>();

  function classifyLink(path: string): void {
    const target = resolve(root, dirname(path), fs.readlinkSync(join(root, path)));
    if (isWithin(root, join(realPath(dirname(target)), basename(target)))) return;
    const isWholeFolder = !isInstalled(dirname(path));
    // The rest lead to an interpreter, or to a library's source as `link:` asks.
    if (!isWholeFolder && (!inPackages.test(target) || interpreters.test(path))) return;
    if (inStore.test(target)) found.storeLinks.push(path);
    else if (ifPresent(() => fs.statSync(target))?.isFile() && !commands.test(path)) found.files.push(path);
    else found.links.push(path);
  }

  // A container's data folder may be closed to us, and a link may loop. Neither holds packages.
  const queue = [''];
  for (const folder of queue) {
    for (const entry of attempt(() => fs.readdirSync(join(root, folder), { withFileTypes: true })) ?? []) {
      const path = join(folder, entry.name);
      if (entry.name === '.git') continue;
      if (entry.isDirectory()) queue.push(path);
      else if (entry.isSymbolicLink()) {
        if (isInstalled(path)) attempt(() => classifyLink(path));
      } else {
        const stats = attempt(() => fs.lstatSync(join(root, path), { bigint: true }));
        if (!stats?.isFile() || stats.nlink === 1n) continue;
        hardLinks.set(stats.ino, { count: stats.nlink, paths: [...(hardLinks.get(stats.ino)?.paths ?? []), path] });
      }
    }
  }
  // Links that are all inside are the task's own: pnpm keeps an injected workspace package current that way.
  const leaving = [...hardLinks.values()].filter(({ count, paths }) => count > paths.length);
  return { ...found, files: [...found.files, ...leaving.flatMap(({ paths }) => paths.filter(isInstalled))] };
}

/** Gives each file bytes of its own. It keeps its contents, mode and time, and is whole at every moment. */
export function copyInPlace(checkout: string, files: string[]): void {
  for (const file of files.map((path) => join(checkout, path))) {
    const draft = join(dirname(file), draftSuffix);
    const { atimeMs, mtimeMs } = fs.statSync(file);
    fs.rmSync(draft, { force: true });
    fs.copyFileSync(file, draft, fs.constants.COPYFILE_FICLONE);
    fs.utimesSync(draft, atimeMs / 1000, mtimeMs / 1000);
    fs.renameSync(draft, file);
  }
}

/** Removes the links themselves, and nothing that they lead to. */
function removeLinks(checkout: string, cwd: string, links: string[]): void {
  for (const link of links) fs.unlinkSync(join(checkout, link));
  // With its records, a package manager would call the install complete, and not put back what a link led to.
  const records = links
    .flatMap((link) => packageFolderOf(link) ?? [])
    .flatMap(({ name, path, records }) => records.flatMap((record) => [join(cwd, name, record), join(path, record)]));
  for (const record of new Set(records.map((path) => join(checkout, path)))) {
    if (entryAt(record) && isWithin(realPath(checkout), realPath(dirname(record)))) fs.unlinkSync(record);
  }
}

/**
 * Makes an install's packages the task's own: before it runs, so that it writes to nobody else's, and after, for a
 * command that links whatever it is told. Says whether it removed links, whose packages the install must then make.
 */
export async function unshare(
  context: TaskContext,
  install: PlannedInstall,
  all: Install[],
  when: 'before' | 'after',
): Promise<boolean> {
  const { task, progress } = context;
  if (when === 'after' && !install.isPrivate) return false;
  const { path } = task.worktree;
  const found = findSharing(path, install.outputs);
  const isOwn = (file: string): boolean => {
    const owners = all.map(({ cwd }) => cwd).filter((cwd) => isWithin(cwd, file));
    return owners.every((cwd) => isWithin(cwd, install.cwd)) && (owners.length === 0 || owners.includes(install.cwd));
  };
  const files = install.isPrivate ? found.files.filter(isOwn) : [];
  const links = when === 'before' ? [...found.links, ...(install.isPrivate ? found.storeLinks : [])].filter(isOwn) : [];
  if (files.length + links.length === 0) return false;

  beginWork(context);
  if (files.length > 0) await progress.step('make packages private', async () => copyInPlace(path, files));
  if (links.length === 0) return false;
  // The install must run even if this `up` is cut short.
  delete task.steps.install[install.id];
  saveTask(task);
  removeLinks(path, install.cwd, links);
  const what = links.length > 1 ? `${links[0]} and ${links.length - 1} more were links` : `${links[0]} was a link`;
  progress.notice(`${what} to packages outside the task. Those are untouched, and the task gets its own.`);
  return true;
}
