// `up` from a spare with ten times the files, and in a workspace of 30 packages.
import { withIsolate, withPeer } from '../contenders.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { fasterThan, report } from '../report.js';

const shapes = { '30,000 files': { fileCount: 30_000 }, '30 packages': { packages: 30 } };

export default async function (bench) {
  for (const [title, shape] of Object.entries(shapes)) {
    await withProject(bench, { ...bench.cell, ...shape, profile: { spares: 1 } }, async (project) => {
      await project.isolate('warm');
      const times = await inTurns(project, [withIsolate(project), withPeer(project)]);
      report(`${title}: ${project.title}`, times, [
        fasterThan(times['isolate up'], times['wt new'], 4),
        fasterThan(times['isolate down'], times['wt remove']),
      ]);
    });
  }
}
