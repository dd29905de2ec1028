import { closeSync, fstatSync, mkdirSync, openSync, unlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { tryLock, waitForLock } from 'fs-native-extensions';
import type { OnWait } from '../progress.js';
import { entryAt, ifPresent } from '../system/files.js';

/** Runs `work` under a kernel lock, which dies with its holder. It also excludes other calls in this process. */
export async function withLock<T>(path: string, work: () => Promise<T>, onWait?: OnWait): Promise<T> {
  for (;;) {
    const file = open(path);
    if (!tryLock(file)) await (onWait ? onWait(waitForLock(file)) : waitForLock(file));
    if (isCurrent(file, path)) return hold(file, path, work);
    closeSync(file);
  }
}

/** Like `withLock`, but gives undefined at once when someone else holds it. */
export async function ifUnlocked<T>(path: string, work: () => Promise<T>): Promise<T | undefined> {
  const file = open(path);
  if (tryLock(file) && isCurrent(file, path)) return hold(file, path, work);
  closeSync(file);
  return undefined;
}

function open(path: string): number {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  return openSync(path, 'a', 0o600);
}

/** Each holder deletes the file as it leaves, so a waiter may have won a lock that no longer has a name. */
function isCurrent(file: number, path: string): boolean {
  return fstatSync(file).ino === entryAt(path)?.ino;
}

async function hold<T>(file: number, path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } finally {
    ifPresent(() => unlinkSync(path));
    closeSync(file);
  }
}
