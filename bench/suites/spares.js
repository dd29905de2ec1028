// `up` from a spare, at the base and after the base has moved, and `down`, beside the peer.
import { withIsolate, withPeer } from '../contenders.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { fasterThan, report } from '../report.js';
import { writeFiles } from '../scratch.js';

export default async function (bench) {
  for (const cell of bench.cells) {
    await withProject(bench, { ...cell, profile: { spares: 1 } }, async (project) => {
      await project.isolate('warm');
      const times = await inTurns(project, [withIsolate(project), afterCommit(project), withPeer(project)]);
      report(`From a spare: ${project.title}`, times, [
        fasterThan(times['isolate up'], times['wt new'], cell.pnpm === '10' ? 10 : 4),
        fasterThan(times['isolate up, base moved'], times['wt new'], 3),
        fasterThan(times['isolate down'], times['wt remove'], 3),
      ]);
      console.log(`- ${(await project.isolate('list')).stdout.split('\n').at(-1)}`);
    });
  }
}

/** The spare was made before this commit of 20 files. */
const afterCommit =
  (project) =>
  async ({ name, time }) => {
    const changes = Array.from({ length: 20 }, (_, index) => [`notes/${index}.md`, `Changed for ${name}\n`]);
    writeFiles(project.path, Object.fromEntries(changes));
    await project.git('add', '--all');
    await project.git('commit', '--message=Change');
    await project.git('push', 'origin', 'main');
    await project.settle();
    await withIsolate(project)({ name, time: (label, action) => time(`${label}, base moved`, action) });
  };
