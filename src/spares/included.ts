// A spare has the main checkout's ignored files for as long as its commands run, and its env files have placeholders.
import { join } from 'node:path';
import { envText, innerTarget, isEnvFile } from '../resources/env/files.js';
import { copyIncluded } from '../resources/env/include.js';
import { assignmentsIn } from '../resources/env/rewrite.js';
import { draftEnvFiles } from '../resources/env/write.js';
import { isFile } from '../system/files.js';
import { hash } from '../system/hash.js';
import { writeWhole } from '../system/write.js';
import type { TaskContext } from '../task/tasks.js';

/** Gives the paths that it wrote, and the values that outrank tracked env files. It saves no record. */
export function placeIncluded(
  context: TaskContext,
  { source, included }: { source: string | undefined; included: string[] },
  tracked: Set<string>,
): { paths: string[]; blocked: Record<string, string> } {
  const { task } = context;
  const { path: checkout } = task.worktree;
  const wanted = included.filter((path) => !tracked.has(path) && innerTarget(task, path) !== undefined);
  const all = new Set(wanted);
  const copies = wanted.filter((path) => !isEnvFile(path) && source && copyIncluded(source, checkout, path, all));

  const paths = wanted.filter((path) => isEnvFile(path) && source && isFile(join(source, path)));
  const originals = new Map(paths.map((path) => [path, envText(join(source ?? '', path)) ?? '']));
  const copied = new Set([...originals.values()].flatMap((text) => assignmentsIn(text).map(({ value }) => value)));
  const draft = draftEnvFiles(context, { source, paths, originals, unread: new Set(), tracked, copied });
  const files = draft.files.filter(({ text, record }) => text !== '' || record.base);
  for (const { copy, text } of files) {
    writeWhole(join(checkout, copy.path), text, { file: 0o600, flush: false });
    task.envFiles[copy.path] = hash(text);
  }
  return { paths: [...copies, ...files.map(({ copy }) => copy.path)], blocked: draft.blocked };
}
