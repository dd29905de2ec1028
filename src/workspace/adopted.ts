import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { envText, isEnvFile, isUntouchedEnvFile } from '../resources/env/files.js';
import { ignoredEntries } from '../resources/env/include.js';
import { isLastCopy } from '../resources/env/originals.js';
import { isOnlyRewritten, withoutOurBlock } from '../resources/env/own-lines.js';
import { entryAt } from '../system/files.js';
import { copyTree } from '../system/tree.js';
import { writeWhole } from '../system/write.js';
import { adminFolder, adoptionMark, hasFolder } from '../task/location.js';
import type { TaskContext } from '../task/tasks.js';

const originalsIn = (admin: string, mark: string): string => `${adoptionMark(admin, mark)}-env-files`;

/** Marks another's worktree as having a task, and keeps a copy of the env files whose values the task will change. */
export async function markAdopted(checkout: string, admin: string, mark: string, declared: string[]): Promise<void> {
  const paths = [...(await ignoredEntries(checkout)).filter(isEnvFile), ...declared];
  for (const path of paths.filter((path) => !entryAt(join(checkout, path))?.isDirectory())) {
    copyTree(checkout, originalsIn(admin, mark), path);
  }
  writeWhole(adoptionMark(admin, mark), '');
}

export function unmarkAdopted(admin: string, mark: string): void {
  for (const path of [originalsIn(admin, mark), adoptionMark(admin, mark)])
    rmSync(path, { recursive: true, force: true });
}

/** Takes the task's values out of an adopted worktree, which stays with its owner. */
export function releaseAdopted({ repo, task, progress }: TaskContext, mark: string): void {
  const { worktree } = task;
  if (!hasFolder(worktree)) return;
  const admin = adminFolder(repo, worktree);
  const originals = originalsIn(admin, mark);
  let keepsOriginals = false;
  for (const path of Object.keys(task.envFiles)) {
    const file = join(worktree.path, path);
    const original = join(originals, path);
    const current = entryAt(file)?.isFile() ? envText(file) : undefined;
    if (current === undefined) continue;
    const isUnedited = isUntouchedEnvFile(task, path) || isOnlyRewritten(task, envText(original) ?? '', current);
    if (isUnedited && (entryAt(original) || !isLastCopy(task, path))) {
      rmSync(file);
      copyTree(originals, worktree.path, path);
      continue;
    }
    writeWhole(file, withoutOurBlock(task, current), { file: 0o600 });
    if (!entryAt(original)) continue;
    keepsOriginals = true;
    progress.notice(`${path} was edited, so it was not put back. What it held before is in ${original}.`);
  }
  if (keepsOriginals) rmSync(adoptionMark(admin, mark));
  else unmarkAdopted(admin, mark);
}
