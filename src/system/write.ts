import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

export const draftSuffix = '.isolate-draft';

/**
 * After a crash or on a full disk, the file holds the old contents or the new. The packages for this
 * take over the process's signals, which a library must not do to its host.
 */
export function writeWhole(path: string, text: string | Buffer, modes: { file?: number; folder?: number } = {}): void {
  const draft = `${path}.${process.pid}${draftSuffix}`;
  mkdirSync(dirname(path), { recursive: true, mode: modes.folder });
  try {
    writeFileSync(draft, text, { mode: modes.file, flush: true });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
