import { basename } from 'node:path';
import { type Diagnosis, doctor, type ListedTask, list, type Overlap, overlap, status } from '../../index.js';
import type { Cli } from '../program.js';
import { age, count, header, renderSpares, renderTask, stateWord, table } from '../render.js';
import { paint } from '../terminal.js';

/** How many files are listed for one pair of tasks. */
const shownLimit = 20;

export function addInspect(cli: Cli): void {
  const { terminal } = cli;
  cli
    .command('list', "show this repository's tasks", ['list', 'list --global --json'])
    .alias('ls')
    .option('--global', 'those of every repository on this machine')
    .action(async (flags) => {
      const row = (task: ListedTask): string[] => [
        flags.global ? `${basename(task.repo)}: ${task.name}` : task.name,
        stateWord(task.state),
        task.branch ?? '(detached)',
        task.changes === null ? '?' : task.changes === 0 ? 'clean' : count(task.changes, 'file'),
        Object.values(task.processes).find(({ url }) => url)?.url ?? Object.values(task.urls)[0] ?? '',
        running(task),
        age(task.createdAt),
      ];
      terminal.result(await list({ ...cli.options(), ...flags }), ({ tasks, spares }) => {
        const titles = header('TASK', 'STATE', 'BRANCH', 'CHANGES', 'URL', 'RUNNING', 'AGE');
        const listing =
          tasks.length > 0 ? table([titles, ...tasks.map(row)]) : 'No tasks. `isolate up <name>` makes one.';
        return spares.checkouts + spares.databases > 0 ? `${listing}\n${renderSpares(spares)}` : listing;
      });
    });

  cli
    .taskCommand('status', 'show one task in depth', ['status feature-auth', 'status --json'])
    .action(async (name) => terminal.result(await status({ ...cli.options(), name }), renderTask));

  cli
    .command('overlap', 'show the files that several tasks change, and any conflicts', ['overlap', 'overlap --json'])
    .action(async () => {
      const result = await overlap(cli.options());
      terminal.result(
        result,
        () => result.overlaps.map(renderOverlap).join('\n') || 'No two tasks change the same file.',
      );
    });

  cli
    .command('doctor', "check the machine and the profile, and prove a task's isolation", [
      'doctor',
      'doctor feature-auth',
    ])
    .argument('[task]', 'default: the task you are in, if any')
    .action(async (name) => {
      const diagnosis = await doctor({ ...cli.options(), name });
      terminal.result(diagnosis, renderDiagnosis);
      if (diagnosis.findings.length > 0) process.exitCode = 1;
    });
}

function running({ processes }: ListedTask): string {
  const names = Object.entries(processes).flatMap(([name, { state, failure }]) => {
    if (failure) return `${name} ${paint('red', '(crashed)')}`;
    return state === 'running' ? name : [];
  });
  return names.join(', ') || 'no';
}

function renderOverlap({ tasks, files, conflicts }: Overlap): string {
  const all = [...new Set([...(conflicts ?? []), ...files])];
  const rows = all
    .slice(0, shownLimit)
    .map((file) => [file, conflicts?.includes(file) ? paint('red', 'conflict') : '']);
  if (all.length > shownLimit) rows.push([`and ${all.length - shownLimit} more`, '']);
  const outcome = !conflicts ? '' : conflicts.length > 0 ? ', and would conflict' : ', and would merge cleanly';
  const names = tasks.map((name) => paint('bold', name)).join(' and ');
  return `${names} both change ${count(files.length, 'file')}${outcome}\n${table(rows, '  ')}`;
}

function renderDiagnosis({ task, findings, accepted, listening, connections }: Diagnosis): string {
  const subject = task ? paint('bold', task) : 'this machine and profile';
  const verdict = findings.length > 0 ? paint('red', count(findings.length, 'problem')) : paint('green', 'No problems');
  const seen = [
    ...listening.map(({ process, port }) => [process, `listens on ${port}`]),
    ...connections.map(({ process, address, port }) => [process, `is connected to ${address}:${port}`]),
  ];
  return [
    `${verdict} with ${subject}${accepted.length > 0 ? `, and ${accepted.length} accepted` : ''}`,
    ...(seen.length > 0 ? [table(seen, '  ')] : []),
    ...findings.map(
      ({ check, message, fix, accept }) =>
        `\n${paint('yellow', `${check}:`)} ${message}\n  ${paint('cyan', 'fix:')} ${fix}\n  ${paint('dim', `to accept it, add to the profile: ${accept}`)}`,
    ),
  ].join('\n');
}
