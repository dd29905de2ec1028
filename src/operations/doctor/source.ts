import { sideline, sourceOf } from '../../init/project.js';
import { variablesReadBy } from '../../init/settings.js';
import { taskVariables } from '../../resources/env/variables.js';
import { addressesIn } from '../../system/addresses.js';
import { askGit } from '../../system/git.js';
import { redact } from '../../system/secrets.js';
import type { Finding } from '../../task/finding.js';
import type { TaskRecord } from '../../task/record.js';
import type { TaskContext } from '../../task/tasks.js';
import { isProse } from './addresses.js';
import { oneOffScripts } from './profile.js';

export interface HardCoded {
  path: string;
  location: string;
  url: string;
}

const sourceFiles = ['*.js', '*.cjs', '*.mjs', '*.jsx', '*.ts', '*.cts', '*.mts', '*.tsx', '*.prisma', '*package.json'];
const schemes = '(postgres(ql)?|rediss?|mysql|mongodb(\\+srv)?)://';
const connectionUrl = new RegExp(`\\b${schemes}[^\\s'"\`\\\\$<{]+(?=[\\s'"\`\\\\]|$)`);
const fallback = /\benv\b|\|\||\?\?|(?<!export )default|fallback|example|placeholder/i;

/** Connection URLs written into the source, leaving out tests, comments, messages, and fallbacks for a variable. */
export async function findHardCoded(task: TaskRecord): Promise<HardCoded[]> {
  const root = task.worktree.path;
  const search = ['grep', '-z', '-n', '-I', '--no-column', '--no-color', '--untracked', '-E', schemes];
  const hits = (await askGit(root, [...search, '--', ...sourceFiles, ':(exclude)*node_modules/*']))?.split('\n') ?? [];
  return hits.flatMap((hit) => {
    const [path = '', line, text = ''] = hit.split('\0');
    const url = connectionUrl.exec(text)?.[0];
    const isAside = sideline.test(path) || /(^|\/)docs?\/|\.(test|spec)\./.test(path) || /^\s*(\/\/|\/?\*)/.test(text);
    if (!url || isAside) return [];
    const lines = sourceOf({ root }, path).split('\n');
    const statement = statementAt(lines, Number(line) - 1).replace(url, '\0');
    // A script in package.json is a command, however much it reads like a sentence.
    const isMessage = !path.endsWith('package.json') && isInMessage(statement);
    const isUnused = isMessage || fallback.test(statement) || yieldsToTask(task, lines.join('\n'), url);
    return isUnused ? [] : [{ path, location: `${path}:${line}`, url }];
  });
}

/** A line with those before it that a formatter has split it from. */
function statementAt(lines: string[], index: number): string {
  let start = index;
  while (start > 0 && (/[(=:?|+]\s*$/.test(lines[start - 1] ?? '') || /^\s*[:?|+.]/.test(lines[start] ?? ''))) start--;
  return lines.slice(start, index + 1).join(' ');
}

/** A NUL stands where the URL was. */
function isInMessage(statement: string): boolean {
  const around = /[^'"`]*\0[^'"`]*/.exec(statement)?.[0] ?? '';
  const isPrinted =
    /(Error|\bconsole\.\w+|\blog(ger)?\.\w+|\bdescribe)\([^()]*\0|\b(message|hint|description|label)\W*\0/;
  return (
    isProse(around) || /\b(e\.g\.|like|use|try|as|format:?)\s+["'`]?\0/i.test(statement) || isPrinted.test(statement)
  );
}

/** Whether the file also reads a variable in which the task has its own server of that kind. */
function yieldsToTask(task: TaskRecord, source: string, url: string): boolean {
  const own = taskVariables(task);
  return variablesReadBy(source).some((key) => own[key]?.includes('://') && own[key].startsWith(url.slice(0, 5)));
}

/** A URL in a script that the task never runs by itself is only worth a notice. */
export async function checkSource({ task, progress }: TaskContext, found: HardCoded[]): Promise<Finding[]> {
  const oneOffs = found.length > 0 ? await oneOffScripts(task.profile, task.worktree.path) : [];
  return found.flatMap(({ path, location, url }): Finding[] => {
    const holds = `${location} holds ${redact(url)}`;
    if (oneOffs.includes(path)) {
      progress.notice(`${holds}, which is not the task's. The profile does not run that script.`);
      return [];
    }
    const fix = 'Read it from a variable, and set that under `env` in the profile.';
    const subject = [path, ...addressesIn(url).map(({ host, port }) => `${host}:${port}`)].join(' ');
    return [{ check: 'source', subject, message: `${holds}, which is the same in every task.`, fix }];
  });
}
