import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { write } from '../support/sandbox.js';
import { checkoutsThat, hasFolder, isLive, isTask, operation } from './operation.js';
import { branchesOf, isDirty, lines, migrationsOf, portraitOf } from './portrait.js';

/** An operation of a person's in one checkout. Whatever it leaves there is what `isolate` must keep. */
function byHand(kind, { run, targets = checkoutsThat(hasFolder), ...rest }) {
  return operation(kind, {
    ...rest,
    targets,
    async run(model, world, checkout, options) {
      const tryGit = async (...args) => (await world.run(checkout.path, 'git', args)).exitCode === 0;
      const outcome = await run(
        { model, world, checkout, path: checkout.path, serial: ++model.serial, tryGit },
        options,
      );
      [checkout.portrait, model.branches] = await Promise.all([portraitOf(world, checkout.path), branchesOf(world)]);
      return outcome;
    },
  });
}

/** A commit that a detached HEAD leaves behind is on no ref until its task is torn down. */
async function noteCommit({ model, world, checkout, path }) {
  const commit = await world.git(path, 'rev-parse', 'HEAD');
  (checkout.portrait.branch ? model.commits : checkout.detachedCommits).add(commit);
}

const tracked = fc.constantFrom('a.txt', 'src/b.txt');

const edits = [
  byHand('edit a tracked file', {
    weight: 2,
    options: { file: tracked, how: fc.constantFrom('write', 'write', 'delete', 'make executable') },
    run({ path, serial }, { file, how }) {
      write(path, { [file]: `${serial}\n` });
      if (how === 'delete') fs.rmSync(join(path, file));
      if (how === 'make executable') fs.chmodSync(join(path, file), 0o755);
    },
  }),
  byHand('add an untracked file', {
    weight: 2,
    options: { file: fc.constantFrom('new.txt', 'deep/er/new file.txt', 'Répo "x".txt', 'link') },
    run({ world, path, serial }, { file }) {
      if (file === 'link') fs.symlinkSync(world.main, join(path, `link-${serial}`));
      else write(path, { [file]: `${serial}\n` });
    },
  }),
  byHand('stage a file', {
    weight: 2,
    options: { file: fc.constantFrom('a.txt', 'staged.txt'), editAgain: fc.boolean() },
    async run({ world, path, serial }, { file, editAgain }) {
      write(path, { [file]: `staged ${serial}\n` });
      await world.git(path, 'add', file);
      if (editAgain) write(path, { [file]: `${serial}\n` });
    },
  }),
  byHand('write an ignored file', {
    weight: 3,
    options: { file: fc.constantFrom('notes.db', 'private/plan.md', '.env.local') },
    run({ path, serial }, { file }) {
      if (file === '.env.local') fs.appendFileSync(join(path, file), `MINE_${serial}=kept\n`);
      else write(path, { [file]: `${serial}\n` });
    },
  }),
  byHand('change the migrations', {
    weight: 6,
    options: { how: fc.constantFrom('add', 'add', 'add an older one', 'edit', 'remove') },
    run({ checkout, path, serial }, { how }) {
      const sql = `create table if not exists table_${serial} ();\n`;
      const last = Object.keys(migrationsOf(checkout.portrait)).sort().slice(1).at(-1);
      if (last && how === 'remove') fs.rmSync(join(path, last));
      else if (last && how === 'edit') write(path, { [last]: sql });
      else write(path, { [`migrations/${how === 'add an older one' ? '002-' : ''}${serial}.sql`]: sql });
    },
  }),
  byHand('change the lockfile', {
    weight: 1,
    run({ world, checkout, path }) {
      write(
        path,
        world.manifests.find((files) => files['package.json'] !== checkout.portrait.files['package.json']),
      );
    },
  }),
];

const history = [
  byHand('git commit', {
    weight: 7,
    async run(scene) {
      const { world, checkout, path, serial } = scene;
      await world.commit(path, { [`work/${serial}.txt`]: `${serial}\n` }, `Work ${serial}`);
      await noteCommit(scene);
      if (checkout.task && checkout.portrait.branch) checkout.task.hasCommitted = true;
    },
  }),
  byHand('git merge into main', {
    weight: 8,
    targets: (model) =>
      checkoutsThat(
        hasFolder,
        ({ portrait: { branch, head } }) => branch && model.commits.has(head) && !model.merged.has(head),
      )(model),
    options: { squash: fc.boolean() },
    async run({ model, world, checkout }, { squash }) {
      const git = (...args) => world.run(world.main, 'git', args);
      const { exitCode } = await git('merge', squash ? '--squash' : '--no-edit', checkout.portrait.head);
      if (exitCode !== 0) await git('reset', '--merge');
      else model.merged.add(checkout.portrait.head);
      if (exitCode === 0 && squash) await git('commit', '--no-edit');
      await world.git(world.main, 'push', '--quiet', 'origin', 'main');
      model.main = await portraitOf(world, world.main, { isMain: true });
      return exitCode === 0 ? undefined : 'given up';
    },
  }),
  byHand('git merge from main', {
    weight: 2,
    targets: (model) =>
      checkoutsThat(hasFolder, ({ portrait }) => !isDirty(portrait) && portrait.head !== model.main.head)(model),
    options: { commit: fc.boolean() },
    async run(scene, { commit }) {
      await scene.tryGit('merge', commit ? '--no-edit' : '--no-commit', 'main');
      if (scene.checkout.portrait.branch) await noteCommit(scene);
    },
  }),
  byHand('git switch', {
    weight: 2,
    targets: checkoutsThat(isLive, ({ isForeign }) => !isForeign),
    async run({ checkout, tryGit }) {
      const { portrait, task } = checkout;
      await tryGit('switch', portrait.branch ? '--detach' : task.branch);
      return portrait.branch ? 'detach' : 'attach';
    },
  }),
  operation('git gc', {
    weight: 1,
    run: (_, world) => world.git(world.main, 'gc', '--quiet', '--prune=now').then(() => undefined),
  }),
];

/** What only git's entry for the worktree held is lost with it, and by the person's own doing. */
function forgetEntry(model, checkout) {
  checkout.folder = 'removed';
  checkout.detachedCommits.clear();
  if (!isTask(checkout)) model.checkouts.splice(model.checkouts.indexOf(checkout), 1);
}

const deletions = [
  operation('rm -rf', {
    weight: 2,
    targets: checkoutsThat(isLive),
    async run(_, world, checkout) {
      checkout.index = lines(await world.git(checkout.path, 'ls-files', '--stage'));
      checkout.folder = 'deleted';
      fs.rmSync(checkout.path, { recursive: true });
    },
  }),
  operation('git worktree remove', {
    weight: 1,
    targets: checkoutsThat(({ folder }) => folder !== 'removed'),
    async run(model, world, checkout) {
      await world.git(world.main, 'worktree', 'remove', '--force', checkout.path);
      forgetEntry(model, checkout);
    },
  }),
];

export const handOperations = [...edits, ...history, ...deletions];
