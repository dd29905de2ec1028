// Eight `up` at once, with the default of one spare, beside eight of the peer's in a row.
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { fasterThan, report } from '../report.js';

const slots = [1, 2, 3, 4, 5, 6, 7, 8];

export default async function (bench) {
  for (const cell of bench.cells) {
    await withProject(bench, { ...cell, profile: { spares: 1 } }, async (project) => {
      const { isolate, run, checkTask, settle } = project;
      await isolate('warm');
      const times = await inTurns({ ...project, samples: Math.min(project.samples, 2) }, [
        async ({ name, time }) => {
          const names = slots.map((slot) => `${name}-${slot}`);
          const results = await time('8 isolate up at once', () =>
            Promise.all(names.map((each) => isolate('up', each, '--json'))),
          );
          for (const { path, databases } of results.map(({ stdout }) => JSON.parse(stdout)))
            await checkTask(path, databases.main.url);
          await isolate('down', ...names);
          await settle();
        },
        async ({ name, time }) => {
          await time('8 wt new in a row', async () => {
            for (const slot of slots) await run('wt', ['new', `${name}-${slot}`]);
          });
          for (const slot of slots) await run('wt', ['remove', String(slot), '--force']);
          await settle();
        },
      ]);
      report(`Eight tasks: ${project.title}`, times, [
        fasterThan(times['8 isolate up at once'], times['8 wt new in a row'], 1),
      ]);
    });
  }
}
