import fc from 'fast-check';
import { expect } from 'vitest';
import { exists, write } from '../support/sandbox.js';
import { changeSources, sourceChanges, value } from './edits.js';
import { checkoutsThat, isLive, operation } from './operation.js';
import { ignoredFilesOf, isDirty, portraitOf } from './portrait.js';
import { admit, hasRoom, readmit } from './tasks.js';

const options = { change: fc.constantFrom(...sourceChanges), value };

/** A stranger pushes one commit on top of `base`, which changes what the task is made from. */
async function push(model, world, number, base, { change, value }) {
  const { fork } = world;
  await world.git(fork, 'fetch', '--quiet', '--no-recurse-submodules');
  await world.git(fork, 'checkout', '--quiet', '--detach', base);
  changeSources(world, fork, change, value);
  write(fork, { [`work/${++model.serial}.txt`]: 'From a fork\n' });
  const head = await world.commit(fork, {}, `Offer ${model.serial}`);
  await world.git(fork, 'push', '--quiet', '--force', 'origin', `HEAD:refs/pull/${number}/head`);
  model.offered.add(head);
  return head;
}

const open = operation('up, a pull request', {
  weight: 3,
  targets: (model) => (hasRoom(model) ? [undefined] : []),
  options,
  async run(model, world, _, chosen) {
    const number = ++model.serial;
    const head = await push(model, world, number, 'origin/main', chosen);
    const stepsIn = world.watchSteps();
    const { name, path, state } = await world.command(['up', `pr:${number}`]);
    expect(
      { state, steps: stepsIn(path).filter((step) => step !== 'migrate'), hasSecrets: exists(path, '.env') },
      "A stranger's code does not run",
    ).toEqual({ state: 'untrusted', steps: [], hasSecrets: false });

    const { portrait, task } = await admit(model, world, await world.command(['up', name, '--trust']));
    expect(portrait).toMatchObject({ head, branch: name, changes: [] });
    Object.assign(task, { ownsBranch: true, start: head, pull: { number, head } });
    model.branches[name] = head;
    model.cached = {};
  },
});

const follow = operation('up, after a push to the pull request', {
  weight: 6,
  targets: checkoutsThat(isLive, ({ task }) => task.pull),
  options: { ...options, force: fc.boolean() },
  async run(model, world, checkout, chosen) {
    const { path, portrait: before, task } = checkout;
    const { pull } = task;
    pull.head = await push(model, world, pull.number, chosen.force ? 'origin/main' : pull.head, chosen);
    const reported = await world.command(['up', `pr:${pull.number}`, '--trust']);
    const after = await portraitOf(world, path);
    const hasMoved = after.head !== before.head;
    const isFollowing = before.head === task.start && before.branch === task.branch;
    if (isFollowing && !isDirty(before)) expect(hasMoved, 'Ready means ready: the newest head').toBe(true);
    if (hasMoved) {
      expect({ isFollowing, head: after.head }, 'No work is lost').toEqual({ isFollowing: true, head: pull.head });
      // The new head may have a file as it was staged, which is then no change any more.
      expect(after, 'No work is lost').toMatchObject(workIn(before));
      checkout.portrait = after;
      task.start = pull.head;
      model.branches[task.branch] = pull.head;
    }
    readmit(model, checkout, reported);
    return hasMoved ? 'moved' : 'stayed';
  },
});

/** The files that no commit has as they are. */
function workIn(portrait) {
  const changed = Object.entries(portrait.files).filter(([file]) =>
    portrait.changes.some((line) => line.endsWith(` ${file}`)),
  );
  return { files: { ...ignoredFilesOf(portrait), ...Object.fromEntries(changed) }, packages: portrait.packages };
}

export const pullRequestOperations = [open, follow];
