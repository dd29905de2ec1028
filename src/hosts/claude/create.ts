import { up } from '../../operations/up.js';
import type { OnProgress } from '../../progress.js';
import { openRepo, taskNamed } from '../../task/open.js';
import { admit } from './admit.js';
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
    return admit(await up({ cwd, name: `pr:${number}`, onProgress }));
  }
  if (existing) return admit(await up({ cwd, name, onProgress }));

  const base = settingsInForce(repo)
    .map(({ settings }) => settings.worktree?.baseRef)
    .find((baseRef) => baseRef === 'fresh' || baseRef === 'head');
  return admit(await up({ cwd, name, base, onProgress }));
}
