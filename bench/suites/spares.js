// `up` from a spare and `down`, beside the peer: with an origin, after its base has moved, and without one.
import { afterCommit, withIsolate, withPeer } from '../contenders.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { fasterThan, median, report, total, under } from '../report.js';

export default async function (bench) {
  for (const cell of bench.cells) {
    await withProject(bench, { ...cell, profile: { spares: undefined } }, async (project) => {
      await project.isolate('warm');
      const times = await inTurns(project, [withIsolate(project), afterCommit(project), withPeer(project)]);
      report(`From a spare: ${project.title}`, times, [
        ...verdicts(times),
        fasterThan(times['isolate up, base moved'], times['wt new'], 3),
        (await project.isolate('list')).stdout.split('\n').at(-1),
      ]);

      await project.git('remote', 'remove', 'origin');
      await project.isolate('warm');
      const alone = await inTurns(project, [withIsolate(project), withPeer(project)]);
      report(`From a spare, with no origin: ${project.title}`, alone, verdicts(alone));
    });
  }
}

function verdicts({ 'isolate up': up, 'isolate down': down, 'wt new': create, 'wt remove': remove }) {
  const ours = median(total('', up.background, down.background).values);
  const theirs = median(total('', create.cpu, create.background, remove.cpu, remove.background).values);
  return [
    fasterThan(up, create, 5),
    fasterThan(down, remove, 4),
    under(`A cycle's background CPU, beside the peer's ${Math.round(theirs)} ms in all,`, ours, Math.round(theirs / 2)),
  ];
}
