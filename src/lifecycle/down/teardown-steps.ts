// A `teardown` step may clean the folder, so what the task holds is saved before the steps as well as after them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../errors.js';
import { runLogged } from '../../steps/run.js';
import { ifPresent } from '../../system/files.js';
import { randomId } from '../../system/hash.js';
import { holdsData, isCopiedTo, walk } from '../../system/tree.js';
import { adminFolder, hasFolder } from '../../task/location.js';
import { endProcesses } from '../../task/processes/end.js';
import { saveTask, type TaskContext } from '../../task/tasks.js';
import { inspectTask } from '../../workspace/remove.js';
import { discardSaved, wholeOrNothing } from '../../workspace/saved/discard.js';
import { readAllSaved, type SavedRecord, savedFolder } from '../../workspace/saved/record.js';
import { parts, saveUnproved } from '../../workspace/saved/remains.js';
import { emptySave, planSave, save } from '../../workspace/saved/save.js';
import { inScratchCheckout } from '../../workspace/scratch-checkout.js';
import { stopWriters, wake, withResources } from '../registry.js';

/** Runs the steps, unless they have run. If they changed anything that the task held, gives the save that has it as it was. */
export async function runTeardownSteps(context: TaskContext): Promise<SavedRecord | undefined> {
  if (!context.task.teardown?.hasRunSteps) await runSteps(context);
  return copiesOf(context).at(-1);
}

/** A teardown that was killed may have left one too. The oldest comes last. */
const copiesOf = ({ repo, task }: TaskContext): SavedRecord[] =>
  readAllSaved(repo.id, () => {}).filter(({ id }) => id !== task.id && id.startsWith(task.id));

async function runSteps(context: TaskContext): Promise<void> {
  const { repo, task, progress } = context;
  const isThere = hasFolder(task.worktree);
  if (isThere) await saveCopy(context);
  const place = isThere ? task : await inScratchCheckout(context);
  const inPlace = withResources({ ...context, task: place ?? task });
  for (const { run } of place ? task.profile.teardown : []) {
    // One that fails is reported and stops nothing, or the task could never be removed.
    await wake(context)
      .then(() => runLogged(inPlace, { kind: 'teardown', name: 'teardown', run }))
      .catch((error: unknown) => progress.notice(messageOf(error)));
  }
  await endProcesses(task);
  await stopWriters(context);
  // A step may have removed the worktree itself, and its reflog with it.
  const isStillThere = hasFolder(task.worktree);
  for (const copy of copiesOf(context)) if (isStillThere && isIntact(context, copy)) await discardSaved(repo, copy);
  task.teardown = { hasRunSteps: true, isSaved: false };
  saveTask(task);
}

/** Copies, since a step that wrote to a file would reach the save through a hard link. */
async function saveCopy(context: TaskContext): Promise<void> {
  const { repo, task } = context;
  // The steps run in an adopted folder too, so for once its files are at stake.
  const findings = await inspectTask(context);
  const id = task.id + randomId(2);
  const planned = planSave(context, findings);
  await wholeOrNothing(repo, id, async () => {
    if (planned) await save(context, { ...planned, id }, findings, { link: false });
    const blank = { ...emptySave(context, findings), id };
    await saveUnproved({ repo, task, blank }, false, adminFolder(repo, task.worktree));
  });
}

/** Whether the task still has all that a save has. Its commits are safe in any case, through its reflog. */
function isIntact({ repo, task: { worktree } }: TaskContext, { id, whole }: SavedRecord): boolean {
  const [state, admin] = [savedFolder(repo.id, id, 'git'), adminFolder(repo, worktree)];
  const hasAllOf = (copy: string, original: string, skip?: (path: string) => boolean): boolean =>
    [...walk(copy, '', skip)].filter(holdsData).every((file) => isCopiedTo(original, copy, file));
  const indexIn = (folder: string): Buffer => ifPresent(() => readFileSync(join(folder, 'index'))) ?? Buffer.alloc(0);
  return (
    parts.every((part) => hasAllOf(savedFolder(repo.id, id, part), worktree.path)) &&
    (!whole || (indexIn(state).equals(indexIn(admin)) && hasAllOf(state, admin, (path) => path === 'index')))
  );
}
