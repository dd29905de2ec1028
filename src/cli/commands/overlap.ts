import { type Overlap, overlap } from '../../index.js';
import type { Cli } from '../program.js';
import { count, table } from '../render.js';
import { paint } from '../terminal.js';

const shownLimit = 20;

export function addOverlap(cli: Cli): void {
  cli
    .command('overlap', 'show which tasks change the same files, and which would conflict', [
      'overlap',
      'overlap --json',
    ])
    .action(async () => {
      cli.terminal.result(
        await overlap(cli.options()),
        ({ overlaps }) => overlaps.map(render).join('\n') || 'No two tasks change the same file.',
      );
    });
}

function render({ tasks, files, conflicts }: Overlap): string {
  const all = [...new Set([...(conflicts ?? []), ...files])];
  const rows = all
    .slice(0, shownLimit)
    .map((file) => [file, conflicts?.includes(file) ? paint('red', 'conflict') : '']);
  if (all.length > shownLimit) rows.push([`and ${all.length - shownLimit} more`, '']);
  const outcome = !conflicts ? '' : conflicts.length > 0 ? ', and would conflict' : ', and would merge cleanly';
  const names = tasks.map((name) => paint('bold', name)).join(' and ');
  return `${names} both change ${count(files.length, 'file')}${outcome}\n${table(rows, '  ')}`;
}
