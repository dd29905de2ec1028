import fs from 'node:fs';
import { join } from 'node:path';
import { sandbox } from './sandbox.js';

const lines = (text) => text.split('\n').filter(Boolean);

/** A sandbox with one repository, and the questions that tests ask git and `isolate` about it. */
export async function shop(files = {}, options = {}) {
  const box = sandbox();
  return { ...box, ...about(box, await box.repo(files, options)) };
}

export function about(box, main) {
  const refs = async (...args) => lines(await box.git(main, 'for-each-ref', '--format=%(refname)', ...args));
  return {
    main,
    refs,
    up: (...args) => box.json(main, ['up', ...args]),
    down: (...args) => box.json(main, ['down', ...args]),
    recover: (...args) => box.json(main, ['recover', ...args]),
    /** Runs a command that must fail with `status`, and gives its error. */
    fails: async (status, ...args) => (await box.json(main, args, { status })).error,
    tasks: async () => (await box.json(main, ['list'])).tasks,
    saved: async () => (await box.json(main, ['recover'])).saved,
    head: (cwd = main) => box.git(cwd, 'rev-parse', 'HEAD'),
    status: (cwd) => box.git(cwd, 'status', '--porcelain', '--untracked-files=all'),
    branches: async () => (await refs('refs/heads')).map((ref) => ref.slice('refs/heads/'.length)),
    worktrees: async () =>
      lines(await box.git(main, 'worktree', 'list', '--porcelain'))
        .filter((line) => line.startsWith('worktree '))
        .map((line) => line.slice('worktree '.length)),
    /** Destroys every object that no ref holds, as git does by itself in time. */
    async collectGarbage() {
      await box.git(main, 'reflog', 'expire', '--expire=now', '--all');
      await box.git(main, 'gc', '--quiet', '--prune=now');
    },
  };
}

/** Git refuses submodules from local paths unless it is told otherwise. */
export async function addSubmodule(box, repo, path = 'vendor/lib') {
  await box.git(box.root, 'config', '--global', 'protocol.file.allow', 'always');
  const library = await box.repo({ 'lib.txt': 'library\n' }, { name: 'library', origin: false });
  await box.git(repo, 'submodule', 'add', '--quiet', library, path);
  await box.commit(repo, {}, 'Add the library');
  await box.git(repo, 'push', '--quiet', 'origin', 'main');
}

/** All that a folder holds, git's own files aside: each file's permissions and bytes, and each link's target. */
export function contentsOf(folder, prefix = '', skipped = undefined) {
  const found = {};
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const name = prefix + entry.name;
    if (entry.name === '.git' || skipped?.test(name)) continue;
    if (entry.isDirectory()) Object.assign(found, contentsOf(path, `${name}/`, skipped));
    else if (entry.isSymbolicLink()) found[name] = `-> ${fs.readlinkSync(path)}`;
    else found[name] = `${fs.statSync(path).mode.toString(8)} ${fs.readFileSync(path, 'latin1')}`;
  }
  return found;
}

/** The same, less the env file in which each task has values of its own. */
export function workIn(folder) {
  const { '.env.local': _, ...work } = contentsOf(folder);
  return work;
}

export function writeScript(path, body) {
  fs.mkdirSync(join(path, '..'), { recursive: true });
  fs.writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
}

/** Gives the options for a command whose `git` is a script, in which `$real` is the real one. */
export async function gitWrapper(box, body) {
  const { stdout: real } = await box.run(box.root, 'sh', ['-c', 'command -v git']);
  const folder = fs.mkdtempSync(join(box.root, 'bin-'));
  writeScript(join(folder, 'git'), `real='${real}'\n${body}`);
  return { env: { PATH: `${folder}:${box.env.PATH}` } };
}
