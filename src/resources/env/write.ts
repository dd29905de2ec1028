import { rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { parse } from 'dotenv';
import { expandAll } from '../../profile/references.js';
import { isShared } from '../../profile/shared.js';
import { type Variables, without } from '../../system/environment.js';
import { entryAt } from '../../system/files.js';
import { hash } from '../../system/hash.js';
import { writeWhole } from '../../system/write.js';
import type { EnvCopy } from '../../task/record.js';
import { saveTask, type TaskContext } from '../../task/tasks.js';
import { type Viewpoint, valuesOf } from '../../task/values.js';
import { blockedNotice, blockedValue, hasBlockedHost, isBlockedValue } from './connections.js';
import { type Copy, readCopy } from './copy.js';
import { type EnvFiles, innerTarget, isLocalEnvFile, targetOf } from './files.js';
import { hashesOf, variablesIn } from './merge.js';
import { asComment } from './own-lines.js';
import type { MovedPath } from './paths.js';
import { missingParts, replacementsFor } from './replacements.js';
import { replaceAssignments, withBlock, withoutBlock } from './rewrite.js';
import { lineIn } from './spelling.js';
import { overrideTracked, readTracked } from './tracked.js';
import { profileVariables, taskVariables } from './variables.js';

export interface EnvDraft {
  /** Each file with the text that it is to have. */
  files: { copy: Copy; text: string; record: EnvCopy; blockKeys: string[] }[];
  /** The values for the environment, which outranks tracked files. */
  blocked: Variables;
  movedPaths: MovedPath[];
}

/** Works out the task's env files in memory, so that no copy on the disk ever names another database. */
export function draftEnvFiles(context: TaskContext, files: EnvFiles, view?: Viewpoint): EnvDraft {
  const { task, progress } = context;
  // The files are for the programs of the task, which run in its container if it has one.
  const viewpoint = { ...view, inside: true };
  const values = valuesOf(task, viewpoint);
  const own = taskVariables({ ...task, blocked: {} }, viewpoint);
  const declared = new Map(task.profile.envFiles.map(({ path, env }) => [targetOf(task, path), env]));
  for (const path of [...declared.keys()].filter((path) => files.tracked.has(path))) {
    progress.notice(`${path} is tracked, so it was not changed. Name an ignored file under \`envFiles\`.`);
  }
  const read = (path: string): Copy =>
    readCopy(context, files, path, (key) => Object.hasOwn(own, key) || Object.hasOwn(declared.get(path) ?? {}, key));
  const paths = new Set([...declared.keys(), ...files.paths.flatMap((path) => innerTarget(task, path) ?? [])]);
  // A pipe is served by another program, and a file in its place would end that.
  const isWritable = (path: string): boolean =>
    !files.tracked.has(path) && !entryAt(join(task.worktree.path, path))?.isFIFO();
  const copies = [...paths].filter(isWritable).map(read);
  const untracked = new Map(copies.map(({ path, text }) => [path, variablesIn(text)]));
  const tracked = readTracked(task, files.tracked);

  // One connection may have its parts in several files of a folder.
  const around = (path: string): Variables => {
    const isNear = (other: string): boolean => dirname(other) === dirname(path) && isLocalEnvFile(other);
    return Object.assign({}, ...[...tracked, ...untracked].map(([other, variables]) => isNear(other) && variables));
  };
  const overrides = overrideTracked(context, files, { tracked, untracked, around, own, values });
  const movedPaths = [...overrides.movedPaths];
  copies.push(...[...overrides.files.keys()].filter((path) => !paths.has(path) && isWritable(path)).map(read));

  function draftOf(copy: Copy): EnvDraft['files'][number] {
    const { path } = copy;
    const [extra, variables] = [declared.get(path), untracked.get(path) ?? variablesIn(copy.text)];
    const set = { ...own, ...expandAll(extra ?? {}, values) };
    // Once a file is the task's, a value of someone's own in it is their choice.
    const isChoice = (key: string, value: string): boolean => path in task.envFiles && !copy.isReplaceable(key, value);
    const isChosen = (key: string): boolean => Object.hasOwn(variables, key) && isChoice(key, variables[key] ?? '');
    const context = { ...around(path), ...variables };
    const found = replacementsFor(task, context, { main: files.source, folder: dirname(path), extra, isChosen });
    const wanted = new Map(Object.entries({ ...expandAll(found.templates, values), ...set }));
    movedPaths.push(...found.movedPaths);

    const given = without(variables, (key) => !copy.ourKeys.includes(key));
    const blocked = new Set<string>();
    const lines = replaceAssignments(copy.text, ({ key, value, text }) => {
      // A key that is given twice has a value that no loader takes, and a shell may.
      const isShadowed = value !== variables[key] && !isShared(task.profile, key, value) && !isChoice(key, value);
      const next =
        wanted.get(key) ?? (isShadowed && Object.hasOwn(variables, key) ? blockedValue('', value) : undefined);
      const isSet = Object.hasOwn(set, key);
      if (!isSet && hasBlockedHost(next ?? value) && Object.hasOwn(variables, key)) blocked.add(key);
      if (next === undefined) return undefined;
      if (next === value) {
        if (!files.copied.has(value) || isBlockedValue(value)) given[key] = next;
        return undefined;
      }
      given[key] = next;
      // A value that exists nowhere else must not be lost.
      return lineIn(path, key, next) + (copy.isReplaceable(key, value) ? '' : asComment(text));
    });

    const added = expandAll(missingParts(found.templates, context, { ...variables, ...extra }), values);
    const outranking = without(overrides.files.get(path) ?? {}, (key) => Object.hasOwn(variables, key));
    const declaredValues = extra && { ...profileVariables(task, viewpoint), ...expandAll(extra, values) };
    const block = { ...added, ...outranking, ...declaredValues };
    for (const key of Object.keys(added)) if (isBlockedValue(added[key] ?? '')) blocked.add(key);
    if (blocked.size > 0) progress.notice(blockedNotice([...blocked], path));
    const blockKeys = path.endsWith('.toml') ? [] : Object.keys(block);
    const lead = basename(path).startsWith('.envrc') ? 'export ' : '';
    const text = blockKeys.length > 0 ? withBlock(lines, block, lead) : withoutBlock(lines);
    const record = { ...copy.record, given: hashesOf(given), block: hashesOf(parse(withBlock('', block))) };
    return { copy, text, record, blockKeys };
  }

  return { files: copies.map(draftOf), blocked: overrides.environment, movedPaths };
}

/** Writes what has changed, and the record. */
export function applyDraft({ task, progress }: TaskContext, draft: EnvDraft): void {
  const before = hash([task.envFiles, task.envCopies]);
  const records = { ...task.envCopies };
  for (const { copy, text, record } of draft.files) {
    const { path, current, isOurs, isLink } = copy;
    const file = join(task.worktree.path, path);
    if (isLink) progress.notice(`${path} was a link to no file of the task, and is now a file of its own.`);
    if (text === '' && isOurs && !isLink && !record.base) {
      rmSync(file, { force: true });
      delete task.envFiles[path];
      delete records[path];
      continue;
    }
    if (text !== current || isLink || !(path in task.envFiles)) writeWhole(file, text, { file: 0o600 });
    task.envFiles[path] = isOurs ? hash(text) : (task.envFiles[path] ?? null);
    records[path] = record;
  }
  task.envCopies = records;
  task.blocked = draft.blocked;
  task.blockKeys = [...new Set([...(task.blockKeys ?? []), ...draft.files.flatMap(({ blockKeys }) => blockKeys)])];
  if (hash([task.envFiles, task.envCopies]) !== before || draft.files.some(({ copy, text }) => text !== copy.current)) {
    saveTask(task);
  }
}
