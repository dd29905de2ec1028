// `list` with 50 tasks, and what the fiftieth `up` costs beside the first.
import assert from 'node:assert/strict';
import { withIsolate } from '../contenders.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { median, report, under, withinFactorOf } from '../report.js';

const count = 50;

export default function (bench) {
  // Linked, since fifty private copies of the packages would take 30 GB.
  return withProject(bench, { ...bench.cell, profile: { dependencies: { import: 'auto' } } }, async (project) => {
    const timeUp = async (label) => ({ ...(await inTurns(project, [withIsolate(project)]))['isolate up'], label });

    const first = await timeUp('isolate up, task 1');
    console.error(`Making ${count} tasks`);
    for (let index = 1; index < count; index++) await project.isolate('up', `other-${index}`);
    const last = await timeUp(`isolate up, task ${count}`);

    await project.isolate('up', 'last');
    assert.equal(JSON.parse((await project.isolate('list', '--json')).stdout).tasks.length, count);
    const times = await inTurns(project, [({ time }) => time('isolate list', () => project.isolate('list'))]);

    report(`${count} tasks: ${project.title}`, { ...times, first, last }, [
      under('isolate list', median(times['isolate list'].values), 500),
      withinFactorOf(last, first, 1.2),
    ]);
  });
}
