// No disk says who wrote a file, and a person may write while a step runs. So a file is a step's only on two
// grounds together: it was made while one ran, and the steps are known to make something of that name.

import type { Stats } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { packageFolderOf } from '../../resources/dependencies/ecosystems/index.js';
import { isEnvFile, smallText } from '../../resources/env/files.js';
import { hashOfValue, variablesIn } from '../../resources/env/merge.js';
import { isOnlyRewritten, withoutOurBlock } from '../../resources/env/own-lines.js';
import { assignmentsIn } from '../../resources/env/rewrite.js';
import { bornAt, isFromRuns, runAt } from '../../steps/runs.js';
import { entryAt, namesIn } from '../../system/files.js';
import { matching } from '../../system/inputs.js';
import { memoized } from '../../system/memoized.js';
import type { TaskRecord } from '../../task/record.js';
import { wasEdited } from './edited.js';
import { stepTexts, wordsOf } from './step-words.js';

const usualOutput = /(^|\/)(dist|build|_*generated_*)\/|\.(gen|generated)\.\w+$/;
/** These are the names of source folders too, so they count only when the folder itself was made by a step. */
const usualIfNew = /^(out|lib|es|esm|cjs|types|gen|target|bin|obj|vendor|deps|_build|coverage|.+\.egg-info)$/;

/** A file that was still being changed this long after it was made may have been edited. */
const writingMs = 1000;

/** Gives the test for a file that an install or a `setup` step made, and that is as they left it. */
export async function outputProof(task: TaskRecord): Promise<(path: string, stats: Stats) => boolean> {
  const { runs = [], profile, worktree } = task;
  const outputs = stepTexts(profile, 'outputs');
  const isPattern = (output: string): boolean => /[*?[{!]/.test(output);
  const declared = new Set(
    outputs.some(isPattern) ? await matching(worktree.path, outputs) : outputs.map((path) => join(path, '.')),
  );
  // An install runs the project's `install`, `postinstall` and `prepare` scripts.
  const commands = [...stepTexts(profile, 'run', 'install'), 'install prepare'];
  const words = memoized(() => wordsOf(worktree.path, commands));

  const isOutputFolder = memoized((folder): boolean => {
    if (folder === '.') return false;
    if (declared.has(folder) || isOutputFolder(dirname(folder))) return true;
    const [name, entry] = [basename(folder), entryAt(join(worktree.path, folder))];
    return !!entry && !!runAt(runs, bornAt(entry)) && (usualIfNew.test(name) || words('').has(name));
  });

  return (path, stats) => {
    if (isEnvFile(path)) return stats.isFile() && isCopyOfExample(task, path, words(''));
    const born = bornAt(stats);
    const run = runAt(runs, born);
    if (!run || !isFromRuns(runs, stats, born) || wasEdited(task, path)) return false;
    // A package has a `dist` of its own, so only the folders around the packages count.
    const packages = packageFolderOf(dirname(path))?.path;
    if (packages) return usualOutput.test(`${dirname(packages)}/`) || isOutputFolder(dirname(packages));
    if (declared.has(path) || usualOutput.test(path) || isOutputFolder(dirname(path))) return true;
    return words('').has(basename(path)) && (stats.mtimeMs > run.to || stats.mtimeMs - born < writingMs);
  };
}

/** Whether an env file is what `cp .env.example .env` gives, with no changes but the task's. `words` are the steps'. */
function isCopyOfExample(task: TaskRecord, path: string, words: Set<string>): boolean {
  const file = join(task.worktree.path, path);
  const text = smallText(file);
  const isExample = (name: string): boolean =>
    name !== basename(file) && isEnvFile(name) && /example|sample|template|dist/.test(name) && words.has(name);
  const isCopyOf = (example: string): boolean => {
    const [values, given] = [variablesIn(example), task.envCopies?.[path]?.given];
    // A value that was typed for one of the task's own keys is an edit too.
    const isUntyped = assignmentsIn(withoutOurBlock(task, text)).every(
      ({ key, value }) => values[key] === value || given?.[key] === hashOfValue(value),
    );
    return isUntyped && isOnlyRewritten(task, example, text);
  };
  const examples = text === '' ? [] : namesIn(dirname(file)).filter(isExample);
  return examples.some((name) => isCopyOf(smallText(join(dirname(file), name))));
}
