import type { Step } from '../../profile/schema.js';
import type { TaskRecord } from '../../state/record.js';
import { detectProject, installCommand, lockfiles } from './managers.js';

export const lockfileNames = Object.values(lockfiles).flat();

/** The step that installs the task's dependencies, and the files whose change calls for it again. */
export function installStep({ profile: { dependencies }, worktree }: TaskRecord): Required<Step> | undefined {
  if (dependencies === false) return undefined;
  const project = detectProject(worktree.path);
  const run = (dependencies === true ? undefined : dependencies.install) ?? (project && installCommand(project));
  if (!run) return undefined;
  const settings = ['pnpm-workspace.yaml', '.npmrc'];
  return { run, inputs: [...lockfileNames, ...settings, ...(project?.lockfile ? [] : ['package.json'])] };
}
