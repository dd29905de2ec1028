import { join } from 'node:path';
import { parse } from 'dotenv';
import { sideline } from '../../init/project.js';
import { isLocalEnvFile } from '../../resources/env/files.js';
import { ignoredEntries } from '../../resources/env/include.js';
import { taskVariables } from '../../resources/env/variables.js';
import { entryAt, readText } from '../../system/files.js';
import { fields, git } from '../../system/git.js';
import type { Finding } from '../../task/finding.js';
import type { TaskRecord } from '../../task/record.js';
import type { Addresses } from './addresses.js';

/** Each env file of the task that development or tests read, with its variables. */
export async function readEnvFiles({ worktree, envFiles }: TaskRecord): Promise<Map<string, Record<string, string>>> {
  const listing = git(worktree.path, ['ls-files', '-z', '--exclude-standard', '--cached', '--others']).then(fields);
  const found = (await Promise.all([listing, ignoredEntries(worktree.path)]))
    .flat()
    .filter((path) => isLocalEnvFile(path) && !sideline.test(path) && !/\.(example|sample|template|dist)$/.test(path));
  const paths = [...new Set([...found, ...Object.keys(envFiles)])].filter(
    (path) => !entryAt(join(worktree.path, path))?.isDirectory(),
  );
  return new Map(paths.map((path) => [path, parse(readText(join(worktree.path, path)) ?? '')]));
}

export function checkEnvFiles(
  task: TaskRecord,
  files: Map<string, Record<string, string>>,
  addresses: Addresses,
): Finding[] {
  const own = taskVariables({ ...task, blocked: {} });
  const fromProfile = Object.entries(own).flatMap(([key, value]): Finding[] => {
    const leak = addresses.leakIn(key, value);
    const fix = `Build it from a reference such as \${ports.<name>} or \${databases.<name>.url}, or list ${key} under \`shared\`.`;
    const message = `The profile points ${key} at ${leak} in every task.`;
    return leak ? [{ check: 'profile', subject: `env ${key}`, message, fix }] : [];
  });
  const fromFiles = [...files].flatMap(([path, variables]) =>
    Object.entries(variables).flatMap(([key, value]): Finding[] => {
      const isOurs = path in task.envFiles;
      // In a tracked file, a key that the profile sets is as right as it can be made.
      const leak = value === own[key] || (key in own && !isOurs) ? undefined : addresses.leakIn(key, value);
      const fix =
        key in own
          ? `Run \`isolate up ${task.name}\`, which writes the task's value.`
          : `Set ${key} under \`env\` in the profile, or list it under \`shared\`.`;
      const message = `${path} points ${key} at ${leak}, outside the task.`;
      return leak ? [{ check: 'env files', subject: `${path} ${key}`, message, fix }] : [];
    }),
  );
  return [...fromProfile, ...fromFiles];
}
