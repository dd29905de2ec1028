import fs from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { command, read, sandbox, write } from '../support/sandbox.js';
import { toolFolder } from '../support/tools.js';

const toml = createRequire(join(await toolFolder({ 'smol-toml': '1.4.2' }), 'index.js'))('smol-toml');

/** Where each host finds its scripts: for a new worktree, and for one that it is about to delete. */
const hosts = {
  cursor: (text) => [JSON.parse(text)['setup-worktree'].join(' && ')],
  codex: (text) => [toml.parse(text).setup.script, toml.parse(text).cleanup.script],
  conductor: (text) => [toml.parse(text).scripts.setup, toml.parse(text).scripts.archive],
  worktrunk: (text) => [toml.parse(text)['pre-start'], toml.parse(text)['pre-remove']],
};

test("each snippet's scripts give a detached worktree a task, and release it without touching its files", async () => {
  const box = sandbox();
  fs.mkdirSync(join(box.root, 'bin'));
  fs.symlinkSync(command, join(box.root, 'bin/isolate'));
  box.env.PATH = `${box.root}/bin:${box.env.PATH}`;
  const repo = await box.repo();
  const tasks = async () => (await box.json(repo, ['list'])).tasks;

  for (const [host, scriptsIn] of Object.entries(hosts)) {
    const [setUp, tearDown] = scriptsIn((await box.isolate(repo, ['integrate', host])).stdout);
    const path = join(box.root, host);
    await box.git(repo, 'worktree', 'add', '--detach', path);
    await box.run(path, 'sh', ['-c', setUp], { reject: true });
    expect(await tasks()).toMatchObject([{ path, state: 'ready', branch: null }]);

    write(path, { 'draft.txt': 'Unsaved' });
    if (tearDown) await box.run(path, 'sh', ['-c', tearDown], { reject: true });
    expect(read(path, 'draft.txt')).toBe('Unsaved');
    await box.git(repo, 'worktree', 'remove', '--force', path);
    if (!tearDown) await box.json(repo, ['gc']);
    expect(await tasks()).toEqual([]);
  }
  expect(await box.git(repo, 'status', '--porcelain')).toBe('');
  await box.json(repo, ['integrate', 'cursor', '--remove'], { status: 2 });
});
