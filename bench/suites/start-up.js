// Commands on a task that is already right, against a Node process that does nothing.
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { report, withinMsOf } from '../report.js';
import { writeFiles } from '../scratch.js';

const allowances = { 'up ready': 150, 'path ready': 40, 'env ready': 40, 'exec ready -- true': 40, '--help': 40 };

export default function (bench) {
  return withProject(bench, bench.cell, async (project) => {
    await project.isolate('up', 'ready');
    writeFiles(project.root, { 'empty.cjs': '' });

    const times = await inTurns(project, [
      ({ time }) => time("Node's start-up", () => project.run('node', ['../empty.cjs'])),
      ...Object.keys(allowances).map(
        (line) =>
          ({ time }) =>
            time(`isolate ${line}`, () => project.isolate(...line.split(' '))),
      ),
    ]);
    report(
      `A task named "ready": ${project.title}`,
      times,
      Object.entries(allowances).map(([line, ms]) =>
        withinMsOf(times[`isolate ${line}`], times["Node's start-up"], ms),
      ),
    );
  });
}
