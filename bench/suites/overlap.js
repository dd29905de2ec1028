// `overlap` with 20 tasks, each with committed and uncommitted changes, and every pair sharing a file.
import assert from 'node:assert/strict';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { median, report, under } from '../report.js';
import { writeFiles } from '../scratch.js';

const count = 20;

/** Tasks that are ten apart change the same line, and so conflict. */
const shared = (task) =>
  Array.from({ length: 100 }, (_, line) => (line === (task % 10) * 10 ? `task ${task}\n` : `line ${line}\n`)).join('');

export default function (bench) {
  const files = { 'shared.txt': shared(Number.NaN) };
  return withProject(bench, { ...bench.cell, files, profile: { dependencies: { import: 'auto' } } }, async (project) => {
    console.error(`Making ${count} tasks`);
    for (let index = 0; index < count; index++) {
      const { path } = JSON.parse((await project.isolate('up', `task-${index}`, '--json')).stdout);
      writeFiles(path, { [`done-${index}.txt`]: 'done\n' });
      await project.git('-C', path, 'add', '--all');
      await project.git('-C', path, 'commit', '--message=Change');
      writeFiles(path, { 'shared.txt': shared(index) });
    }
    const { overlaps } = JSON.parse((await project.isolate('overlap', '--json')).stdout);
    assert.equal(overlaps.length, (count * (count - 1)) / 2);
    assert.equal(overlaps.filter(({ conflicts }) => conflicts.length > 0).length, count / 2);

    const times = await inTurns(project, [({ time }) => time('isolate overlap', () => project.isolate('overlap'))]);
    report(`${count} tasks that overlap: ${project.title}`, times, [
      under('isolate overlap', median(times['isolate overlap'].values), 1000),
    ]);
  });
}
