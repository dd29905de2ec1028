import { join } from 'node:path';
import { parse } from 'dotenv';
import { sideline } from '../../detect/project.js';
import { isLocalEnvFile } from '../../resources/env/files.js';
import { taskVariables } from '../../resources/env/variables.js';
import type { Job } from '../../state/job.js';
import type { TaskRecord } from '../../state/record.js';
import { entryAt, readText } from '../../system/files.js';
import { askGit, fields, git } from '../../system/git.js';
import { redact } from '../../system/secrets.js';
import type { Addresses } from './addresses.js';
import type { Finding } from './finding.js';
import { oneOffScripts } from './profile.js';

/** Each env file of the task that development or tests read, with its variables. */
export async function readEnvFiles({ worktree, envFiles }: TaskRecord): Promise<Map<string, Record<string, string>>> {
  const listings = [
    ['--cached', '--others'],
    ['--others', '--ignored', '--directory'],
  ].map((which) => git(worktree.path, ['ls-files', '-z', '--exclude-standard', ...which]));
  const found = (await Promise.all(listings))
    .flatMap(fields)
    .filter((path) => isLocalEnvFile(path) && !sideline.test(path));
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
    return leak ? [{ check: 'profile', message: `The profile points ${key} at ${leak} in every task.`, fix }] : [];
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
      return leak ? [{ check: 'env files', message: `${path} points ${key} at ${leak}, outside the task.`, fix }] : [];
    }),
  );
  return [...fromProfile, ...fromFiles];
}

export interface HardCoded {
  path: string;
  place: string;
  url: string;
}

const sourceFiles = ['*.js', '*.cjs', '*.mjs', '*.jsx', '*.ts', '*.cts', '*.mts', '*.tsx', '*.prisma', '*package.json'];
const connectionUrl = /\b(?:postgres(?:ql)?|rediss?|mysql|mongodb(?:\+srv)?):\/\/[^\s'"`\\$<{]+(?=[\s'"`\\]|$)/;

/** Connection URLs written into the source, leaving out tests, comments, and fallbacks for a variable. */
export async function findHardCoded(checkout: string): Promise<HardCoded[]> {
  const search = [
    'grep',
    '-z',
    '-n',
    '-I',
    '--no-column',
    '--no-color',
    '--untracked',
    '-E',
    '(postgres(ql)?|rediss?|mysql|mongodb(\\+srv)?)://',
  ];
  const hits =
    (await askGit(checkout, [...search, '--', ...sourceFiles, ':(exclude)*node_modules/*']))?.split('\n') ?? [];
  return hits.flatMap((hit) => {
    const [path = '', line, text = ''] = hit.split('\0');
    const url = connectionUrl.exec(text)?.[0];
    const isAside = sideline.test(path) || /(^|\/)docs?\/|\.(test|spec)\./.test(path) || /^\s*(\/\/|\/?\*)/.test(text);
    const isFallback = /\benv\b|\|\||\?\?|(?<!export )default|example|placeholder/i.test(
      text.replace(connectionUrl, ''),
    );
    return url && !isAside && !isFallback ? [{ path, place: `${path}:${line}`, url }] : [];
  });
}

/** A URL in a script that the task never runs by itself is only worth a notice. */
export async function checkSource({ task, progress }: Job, found: HardCoded[]): Promise<Finding[]> {
  const oneOffs = found.length > 0 ? await oneOffScripts(task.profile, task.worktree.path) : [];
  return found.flatMap(({ path, place, url }): Finding[] => {
    const holds = `${place} holds ${redact(url)}`;
    if (oneOffs.includes(path)) {
      progress.notice(`${holds}. The profile does not run that script, which would reach outside the task.`);
      return [];
    }
    const fix = 'Read it from a variable, and set that under `env` in the profile.';
    return [{ check: 'source', message: `${holds}, which every task would use.`, fix }];
  });
}
