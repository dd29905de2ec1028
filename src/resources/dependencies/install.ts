import { dirname, join } from 'node:path';
import type { Step } from '../../profile/schema.js';
import type { TaskRecord } from '../../state/record.js';
import { entryAt } from '../../system/files.js';
import { detectProject, installCommand, lockfiles } from './managers.js';

export const lockfileNames = Object.values(lockfiles).flat();

/** The step that installs the task's dependencies, and the files whose change calls for it again. */
export function installStep({ profile: { dependencies }, worktree }: TaskRecord): Required<Step> | undefined {
  if (dependencies === false) return undefined;
  const project = detectProject(worktree.path);
  const run = (dependencies === true ? undefined : dependencies.install) ?? (project && installCommand(project));
  if (!run) return undefined;
  const settings = ['pnpm-workspace.yaml', '.npmrc'];
  const isPlainPnpm = /^pnpm (i|install)( [\w=. -]*)?$/.test(run);
  return {
    run: isPlainPnpm ? [run, ...pnpmOptions(worktree.path)].join(' ') : run,
    inputs: [...lockfileNames, ...settings, ...(project?.lockfile ? [] : ['package.json'])],
  };
}

/** pnpm 10 takes these two from its arguments, and not from its environment. */
function pnpmOptions(checkout: string): string[] {
  // It asks before it replaces a node_modules, and with no terminal it gives up.
  const unattended = '--config.confirmModulesPurge=false';
  // From a task inside the main checkout, it would find the main checkout's workspace and install there.
  const workspace = workspaceAround(checkout);
  return workspace === undefined || workspace === checkout ? [unattended] : [unattended, '--ignore-workspace'];
}

function workspaceAround(folder: string): string | undefined {
  if (entryAt(join(folder, 'pnpm-workspace.yaml'))) return folder;
  return folder === dirname(folder) ? undefined : workspaceAround(dirname(folder));
}
