// Install scripts call git, as husky does. In a spare they get a git folder that is like the repository's, and is not it.
import { isUtf8 } from 'node:buffer';
import fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { UnfitInstall } from '../resources/dependencies/ecosystem.js';
import { wasRead, watchReads } from '../resources/dependencies/reads.js';
import { entryAt, isFile, isWithin, namesIn, readLine } from '../system/files.js';
import { askGit, fields, git } from '../system/git.js';
import { writeWhole } from '../system/write.js';
import { copyIndex } from '../task/git-index.js';
import type { Checkout } from '../task/record.js';
import type { Repo } from '../task/repo.js';
import type { GitChanges } from '../task/spares.js';
import { taskFolder } from '../task/tasks.js';
import { isLinked, tagsKey } from './git-changes.js';

const scratchOf = (checkout: Checkout): string => taskFolder(checkout, 'git');
const adminName = 'worktrees/spare';
export const scratchAdmin = (checkout: Checkout): string => join(scratchOf(checkout), adminName);

/** Where scripts install things for git. */
const filesIn = (gitDir: string): string[] =>
  ['hooks', 'info'].flatMap((folder) => namesIn(join(gitDir, folder)).map((name) => join(folder, name)));

/** Makes the checkout a linked worktree, as a task is, of a copy of the repository that borrows its objects. */
export async function createScratchGit(repo: Repo, checkout: Checkout, commit: string, index: string): Promise<void> {
  const [scratch, { path, branch }] = [scratchOf(checkout), checkout.worktree];
  const refs = await git(repo.path, ['for-each-ref', '--format=%(objectname) %(refname)']);
  const texts = {
    HEAD: 'ref: refs/heads/main',
    config: readLine(join(repo.gitDir, 'config'))?.replace(/^\s*refstorage\s*=.*/gim, ''),
    shallow: readLine(join(repo.gitDir, 'shallow')),
    'packed-refs': refs,
    'objects/info/alternates': join(repo.gitDir, 'objects'),
    [`refs/heads/${branch}`]: commit,
    [`${adminName}/HEAD`]: `ref: refs/heads/${branch}`,
    [`${adminName}/commondir`]: '../..',
    [`${adminName}/gitdir`]: join(path, '.git'),
  };
  for (const [name, text] of Object.entries(texts))
    if (text) writeWhole(join(scratch, name), `${text}\n`, { folder: 0o700, flush: false });
  for (const folder of ['hooks', 'info']) fs.mkdirSync(join(scratch, folder));
  // A script would write through a link, to the user's own file.
  for (const name of filesIn(repo.gitDir).filter((name) => isFile(join(repo.gitDir, name))))
    fs.copyFileSync(join(repo.gitDir, name), join(scratch, name));
  copyIndex(index, join(scratchAdmin(checkout), 'index'));
  fs.writeFileSync(join(path, '.git'), `gitdir: ${scratchAdmin(checkout)}\n`);

  const hooks = await askGit(path, ['config', '--type=path', 'core.hooksPath']);
  if (hooks && !isWithin(path, resolve(path, hooks)))
    await git(path, ['config', 'core.hooksPath', join(scratch, 'hooks')]);
}

interface GitState {
  settings: string[];
  files: Map<string, { bytes: Buffer; stats: fs.Stats }>;
  /** Changes with what cannot be done again for a task. */
  rest: string;
}

async function stateOf(scratch: string): Promise<GitState> {
  const list = ['config', '--file', join(scratch, 'config'), '-z', '--list'];
  const files = filesIn(scratch).map((name) => {
    const stats = fs.lstatSync(join(scratch, name));
    return [
      name,
      { stats, bytes: stats.isFile() ? fs.readFileSync(join(scratch, name)) : Buffer.alloc(1, 255) },
    ] as const;
  });
  const refs = fs.readdirSync(join(scratch, 'refs'), { recursive: true, encoding: 'utf8' }).map((ref) => `refs/${ref}`);
  const own = ['HEAD', 'config.worktree', 'modules'].map((name) => join(adminName, name));
  const rest = [...refs, 'packed-refs', ...own].map((name) => [name, entryAt(join(scratch, name))?.ino]);
  const modules = namesIn(join(scratch, adminName, 'modules'));
  return { settings: fields(await git('/', list)), files: new Map(files), rest: String([rest, modules]) };
}

/** Gives the way to ask what has been done with git since. Call that before anything else runs git there. */
export async function watchGit(repo: Repo, checkout: Checkout): Promise<() => Promise<GitChanges>> {
  const scratch = scratchOf(checkout);
  const refs = [`refs/heads/${checkout.worktree.branch}`, 'packed-refs'];
  const [before, tags] = await Promise.all([stateOf(scratch), tagsKey(repo)]);
  const configChange = (): number | undefined => entryAt(join(scratch, 'config'))?.mtimeMs;
  const configAt = configChange();
  watchReads(scratch, refs);

  return async () => {
    const readsCommit = refs.some((ref) => wasRead(scratch, ref));
    const after = await stateOf(scratch);
    const unfit = (what: string): UnfitInstall =>
      new UnfitInstall(`a script changes ${what}`, 'Move that script to a `setup` step.');
    if (after.rest !== before.rest) throw unfit("git's refs or submodules");

    const pairOf = (entry: string): [string, string] => [entry.replace(/\n.*/s, ''), entry.replace(/^[^\n]*\n?/, '')];
    const ownHooks = `core.hookspath\n${join(scratch, 'hooks')}`;
    // Setting it to the value that it has leaves no difference, and the repository may yet lose that value.
    const isSetAgain = (entry: string): boolean =>
      configChange() !== configAt && entry.startsWith('core.hookspath\n') && entry !== ownHooks;
    const settings = after.settings
      .filter((entry) => !before.settings.includes(entry) || isSetAgain(entry))
      .map(pairOf);
    const keys = after.settings.map((entry) => pairOf(entry)[0]);
    const isLost = before.settings.some((entry) => !keys.includes(pairOf(entry)[0]));
    if (isLost || settings.some(([key]) => keys.indexOf(key) !== keys.lastIndexOf(key))) throw unfit("git's settings");

    const files = [...new Set([...before.files.keys(), ...after.files.keys()])].flatMap((path) => {
      const [old, now] = [before.files.get(path), after.files.get(path)];
      if (old?.stats.ctimeMs === now?.stats.ctimeMs) return [];
      const isElsewhere = dirname(path) === 'hooks' && after.settings.includes(ownHooks);
      if (isElsewhere || isLinked(repo, path) || [old, now].some((file) => file && !isUtf8(file.bytes)))
        throw unfit(`${path} of git`);
      const mode = (now?.stats.mode ?? 0) & 0o777;
      return { path, before: old?.bytes.toString() ?? null, after: now?.bytes.toString() ?? null, mode };
    });
    const written = JSON.stringify([settings, files.map(({ after }) => after)]);
    if ([checkout.id, checkout.name].some((mark) => written.includes(mark)))
      throw unfit("git's hooks or settings for one task");
    const earlier = new Map(before.settings.map(pairOf));
    const changed = settings.map(([key, value]) => ({ key, before: earlier.get(key), after: value }));
    return { settings: changed, files, ...(readsCommit && { tags }) };
  };
}
