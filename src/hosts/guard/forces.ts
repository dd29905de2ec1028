import { resolve } from 'node:path';
import type { Call } from './calls.js';
import { gitCall, readArguments } from './options.js';

/** What git is told to overwrite or delete: a branch, every branch, or whatever is checked out in a folder. */
export type Force = { cwd: string } & ({ branch: string } | { everyBranch: true } | { checkout: string });

export function forcesIn(call: Call): Force[] {
  const git = gitCall(call);
  if (!git) return [];
  const { command, cwd } = git;
  const valued = { push: ['o', 'push-option'], 'update-ref': ['m'] }[command] ?? [];
  const creates = /^(checkout|switch|worktree)$/.test(command) ? ['b', 'B', 'c', 'C', 'force-create'] : [];
  const { operands, has, value } = readArguments(git.args, [...valued, ...creates]);
  const isForced = has('f', 'force');
  const here = [{ cwd, checkout: cwd }];
  const branches = (...names: (string | undefined)[]): Force[] =>
    names.flatMap((name): Force[] => {
      if (name === 'HEAD' || name === '@') return here;
      return name ? [{ cwd, branch: name.replace(/^(refs\/)?heads\//, '') }] : [];
    });

  switch (command) {
    case 'branch':
      if (has('r', 'remotes')) return [];
      if (has('D', 'M') || (isForced && has('d', 'delete', 'm', 'move'))) return branches(...operands);
      if (has('C') || (isForced && has('c', 'copy'))) return branches(operands.at(-1));
      return isForced ? branches(operands[0]) : [];
    case 'push': {
      if (has('n', 'dry-run')) return [];
      const overwrites = isForced || has('force-with-lease', 'd', 'delete');
      if (has('mirror') || (overwrites && has('all', 'branches'))) return [{ cwd, everyBranch: true }];
      const refspecs = operands.length > 1 ? operands.slice(1) : ['HEAD'];
      const forced = refspecs.filter((refspec) => overwrites || /^[+:]/.test(refspec));
      return branches(...forced.map((refspec) => refspec.replace(/^.*:|^\+/, '')));
    }
    case 'update-ref':
      return operands[0]?.startsWith('refs/heads/') ? branches(operands[0]) : [];
    case 'checkout':
    case 'switch':
      return [
        ...branches(value('B', 'C', 'force-create'), has('ignore-other-worktrees') ? operands[0] : undefined),
        ...(isForced || has('discard-changes') || git.args.includes('--') || operands.includes('.') ? here : []),
      ];
    case 'worktree': {
      const [action, path = '', branch] = operands;
      if (action === 'remove' && isForced) return [{ cwd, checkout: resolve(cwd, path) }];
      const takesOver = isForced && !has('b', 'B', 'd', 'detach');
      return action === 'add' ? branches(value('B'), takesOver ? branch : undefined) : [];
    }
    case 'reset':
      return has('hard') ? here : [];
    case 'restore':
      return here;
    case 'clean':
      return isForced && !has('n', 'dry-run') ? here : [];
    default:
      return [];
  }
}
