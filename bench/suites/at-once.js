// Four `up` at once, beside four of the peer's in a row. The round that is not counted is the first such burst.
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { fasterThan, report } from '../report.js';

const slots = [1, 2, 3, 4];

export default async function (bench) {
  for (const cell of bench.cells) {
    await withProject(bench, { ...cell, profile: { spares: undefined } }, async (project) => {
      const { isolate, run, checkTask, settle } = project;
      await isolate('warm');
      const times = await inTurns({ ...project, samples: Math.min(project.samples, 2) }, [
        async ({ name, time }) => {
          const names = slots.map((slot) => `${name}-${slot}`);
          const results = await time('4 isolate up at once', () =>
            Promise.all(names.map((each) => isolate('up', each, '--json'))),
          );
          for (const { path, databases } of results.map(({ stdout }) => JSON.parse(stdout)))
            await checkTask(path, databases.main.url);
          await isolate('down', ...names);
          await settle();
        },
        async ({ name, time }) => {
          await time('4 wt new in a row', async () => {
            for (const slot of slots) await run('wt', ['new', `${name}-${slot}`]);
          });
          for (const slot of slots) await run('wt', ['remove', String(slot), '--force']);
          await settle();
        },
      ]);
      const second = { label: 'The second burst', values: times['4 isolate up at once'].values.slice(0, 1) };
      report(`Four tasks: ${project.title}`, times, [
        fasterThan(second, times['4 wt new in a row'], 5),
        (await isolate('list')).stdout.split('\n').at(-1),
      ]);
    });
  }
}
