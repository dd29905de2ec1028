// What private copies of the packages cost beside hard links: time, with a spare and without, and disk.
import { withIsolate } from '../contenders.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { report } from '../report.js';

export default async function (bench) {
  for (const method of ['auto', 'copy']) {
    const profile = { spares: 1, dependencies: { import: method } };
    await withProject(bench, { ...bench.cell, profile }, async (project) => {
      await project.isolate('warm');
      const withoutSpares = (...args) => project.run('isolate', args, { env: { ISOLATE_SPARES: '0' } });
      const times = await inTurns(project, [
        withIsolate(project),
        ({ name, time }) =>
          withIsolate({ ...project, isolate: withoutSpares })({
            name,
            time: (label, action) => time(`${label}, no spare`, action),
          }),
      ]);
      report(`import: ${method}, ${project.title}`, times);
      console.log(`\n- ${(await project.isolate('list')).stdout.split('\n').at(-1)}`);
    });
  }
}
