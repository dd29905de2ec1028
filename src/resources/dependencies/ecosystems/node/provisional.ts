import { readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ifPresent, isWithin } from '../../../../system/files.js';

/**
 * Earlier versions held a spare's scripts back, and left this mark in a task until they had run. A package manager
 * would call such an install up to date. The mark lists the folders that it made.
 */
const markOf = (checkout: string): string => join(checkout, 'node_modules', '.isolate-provisional');

/** Makes room for an install from nothing. */
export async function discardProvisional(checkout: string): Promise<void> {
  const folders = ifPresent(() => readFileSync(markOf(checkout), 'utf8'))?.split('\0') ?? [];
  const isInstall = (folder: string): boolean =>
    /(^|\/)node_modules$/.test(folder) && isWithin(checkout, join(checkout, folder));
  // The mark is in the top one, which therefore goes last.
  for (const folder of folders.filter(isInstall).sort((a, b) => b.length - a.length)) {
    await rm(join(checkout, folder), { recursive: true, force: true });
  }
}
