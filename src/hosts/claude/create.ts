import { IsolateError } from '../../errors.js';
import type { OnProgress } from '../../progress.js';
import { defaultBranchRefs } from '../../resources/worktree/branch.js';
import { fields, git } from '../../system/git.js';
import { openRepo, taskNamed } from '../../task/open.js';
import { up } from '../../task/up.js';
import type { TaskInfo } from '../../types.js';
import { readEvent } from './events.js';
import { settingsInForce } from './settings.js';

/** `WorktreeCreate`: makes the task, or reopens the one of that name, and gives its folder. */
export async function createHook(event: string, onProgress: OnProgress): Promise<string> {
  const { cwd, name } = readEvent(event, 'cwd', 'name');
  const repo = await openRepo(cwd);
  // For `--worktree '#1234'`, this name is all that Claude Code passes on.
  const number = /^pr-([1-9]\d*)$/.exec(name)?.[1];
  const existing = taskNamed(repo, name);
  if (number && (!existing || existing.worktree.pullRequestHead)) {
    return opened(await up({ cwd, name: `pr:${number}`, onProgress }));
  }
  if (existing) return opened(await up({ cwd, name, onProgress }));

  const base = settingsInForce(repo)
    .map(({ settings }) => settings.worktree?.baseRef)
    .find((baseRef) => baseRef === 'fresh' || baseRef === 'head');
  return opened(await up({ cwd, name, base, onProgress }));
}

/** Claude Code runs the hooks and servers that a worktree's own files name, so a stranger must not have written those. */
async function opened({ name, path, repo, state }: TaskInfo): Promise<string> {
  if (state !== 'untrusted') return path;
  const pathspecs = ['**/.claude', '**/.claude/**', '**/.mcp.json'].map((glob) => `:(icase,glob)${glob}`);
  const log = [
    'log',
    '--format=',
    '--name-only',
    '-z',
    '-c',
    '--no-renames',
    '--no-show-signature',
    '--root',
    '--full-history',
  ];
  const head = await git(path, ['rev-parse', 'HEAD']);
  const changed = new Set(
    fields(await git(repo, [...log, '--ignore-missing', head, '--not', ...defaultBranchRefs, '--', ...pathspecs])),
  );
  if (changed.size === 0) return path;
  throw new IsolateError(
    'in_the_way',
    `${name} is a stranger's code, and changes files that Claude Code would act on: ${JSON.stringify([...changed])}`,
    `Read them in ${path}. If they are harmless, run \`isolate up ${name} --trust\` and try again.`,
  );
}
