// `list` and `down --all` with 200 tasks, and what the last `up` costs beside the first.
import assert from 'node:assert/strict';
import { withIsolate } from '../contenders.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { median, report, under, withinFactorOf } from '../report.js';

const count = 200;
// So many copies of the app's own packages would take 120 GB.
const manifests = { 'package.json': { name: 'shop', private: true, type: 'module', dependencies: { pg: '^8' } } };

export default function (bench) {
  return withProject(bench, { ...bench.cell, manifests }, async (project) => {
    const timeUp = async (label) => ({ ...(await inTurns(project, [withIsolate(project)]))['isolate up'], label });
    const listed = async () => JSON.parse((await project.isolate('list', '--json')).stdout).tasks.length;

    const first = await timeUp('isolate up, task 1');
    console.error(`Making ${count} tasks`);
    for (let index = 1; index < count; index++) await project.isolate('up', `other-${index}`);
    const last = await timeUp(`isolate up, task ${count}`);

    await project.isolate('up', 'last');
    assert.equal(await listed(), count);
    const times = await inTurns(project, [({ time }) => time('isolate list', () => project.isolate('list'))]);

    // One sample, since the next would need all the tasks again.
    const start = performance.now();
    await project.isolate('down', '--all');
    const values = [performance.now() - start];
    const down = { label: 'isolate down --all', values, background: [await project.settle()] };
    assert.equal(await listed(), 0);

    report(`${count} tasks: ${project.title}`, { ...times, down, first, last }, [
      under('isolate list', median(times['isolate list'].values), 700),
      under(down.label, median(down.values), 15_000),
      withinFactorOf(last, first, 1.2),
    ]);
  });
}
