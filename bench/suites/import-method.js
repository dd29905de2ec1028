// What private packages, the default, cost beside hard links: time, with a spare and without, and disk.
import { statfsSync } from 'node:fs';
import { withIsolate, withoutSpare } from '../contenders.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { median, report } from '../report.js';

export default async function (bench) {
  for (const method of ['auto', 'copy']) {
    const profile = { spares: 1, dependencies: { import: method } };
    await withProject(bench, { ...bench.cell, profile }, async (project) => {
      await project.isolate('warm');
      const { disk, ...times } = await inTurns(project, [withIsolate(project), weighed(project)]);
      report(`import: ${method}, ${project.title}`, times, [
        `One task takes ${Math.round(median(disk.values))} MB of disk`,
        (await project.isolate('list')).stdout.split('\n').at(-1),
      ]);
    });
  }
}

/** The disk's free space counts clones and hard links rightly, which the sizes of files do not. */
const weighed =
  (project) =>
  async ({ name, time, record }) => {
    const freeBytes = () => statfsSync(project.root).bavail * statfsSync(project.root).bsize;
    const timeAndWeigh = async (label, action) => {
      const before = freeBytes();
      const result = await time(label, action);
      if (label === 'isolate up, no spare') record('disk', (before - freeBytes()) / 1024 ** 2);
      return result;
    };
    await withoutSpare(project)({ name, time: timeAndWeigh });
  };
