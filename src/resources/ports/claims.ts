import { chmodSync, mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf } from '../../errors.js';
import { entryAt, ifPresent } from '../../system/files.js';

/**
 * Records keep the tasks of one home apart. Other homes and other users cannot read them, so each block
 * of ports also has a link here, to the record that holds it. A link whose record has gone claims nothing.
 */
const folder = '/tmp/isolate-ports';

/** How long a link may be ahead of its record. */
const graceMilliseconds = 10_000;

const linkFor = (block: number): string => join(folder, String(block));

/** Claims all the blocks, or none. */
export function claim(blocks: number[], owner: string): boolean {
  if (blocks.every((block) => claimOne(linkFor(block), owner))) return true;
  unclaim(blocks, owner);
  return false;
}

export function unclaim(blocks: number[], owner: string): void {
  for (const link of blocks.map(linkFor)) {
    if (ifPresent(() => readlinkSync(link)) === owner) rmSync(link, { force: true });
  }
}

function claimOne(link: string, owner: string): boolean {
  try {
    if (mkdirSync(dirname(link), { recursive: true })) chmodSync(dirname(link), 0o1777);
    const holder = ifPresent(() => readlinkSync(link));
    if (holder === owner) return true;
    if (holder !== undefined) {
      const age = Date.now() - (entryAt(link)?.mtimeMs ?? 0);
      if (entryAt(holder) || age < graceMilliseconds) return false;
      rmSync(link, { force: true });
    }
    symlinkSync(owner, link);
    return true;
  } catch (error) {
    // Where the folder is closed to us, as in a sandbox, only a link that is already there can speak.
    return codeOf(error) !== 'EEXIST' && !entryAt(link);
  }
}
