import type { Call } from './calls.js';
import { gitCall, readArguments } from './options.js';

/** A change to the stash list. */
export type StashStep = { cwd: string } & (
  | { action: 'push'; untracked: boolean; followsEdits: boolean }
  | { action: 'take'; index: number }
  | { action: 'clear' }
);

/** A script's changes to the stash list, in order. Empty unless one of them takes an entry away. */
export function stashStepsIn(calls: Call[]): StashStep[] {
  const steps = calls.flatMap((call, position): StashStep[] => {
    const git = gitCall(call);
    if (git?.command !== 'stash') return [];
    const { cwd, args } = git;
    const { operands, has } = readArguments(args, ['m', 'message']);
    const action = args[0]?.startsWith('-') ? 'push' : (args[0] ?? 'push');
    if (action === 'clear') return [{ cwd, action }];
    if (action === 'push' || action === 'save') {
      const followsEdits = calls.slice(0, position).some(({ program }) => program !== 'cd' && program !== 'git');
      return [{ cwd, action: 'push', untracked: has('u', 'include-untracked', 'a', 'all'), followsEdits }];
    }
    if (!/^(pop|drop|branch)$/.test(action)) return [];
    const entry = operands[action === 'branch' ? 2 : 1] ?? '0';
    const index = /^(?:(?:refs\/)?stash@\{)?(\d+)\}?$/.exec(entry)?.[1];
    return index === undefined ? [] : [{ cwd, action: 'take', index: Number(index) }];
  });
  return steps.some(({ action }) => action !== 'push') ? steps : [];
}
