// Apps with install scripts, builds and submodules, on the profile that `init` writes, beside the same job by hand.
import { afterCommit, byHand, labelled, withIsolate, withoutSpare } from '../contenders.js';
import { startByHand, startWithIsolate } from '../first-page.js';
import { managers } from '../managers.js';
import { inTurns } from '../measure.js';
import { withApp } from '../project.js';
import { fasterThan, report, withinShareOf } from '../report.js';
import { canRun } from '../tools.js';

export default async function (bench) {
  for (const app of bench.apps) {
    if (canRun(app.manager)) await withApp(bench, app, measure);
    else console.log(`\nLeft out: ${app.manager}. It needs Node ${managers[app.manager].needsNode}, or micromamba.`);
  }
}

async function measure(project) {
  const { afterInstall, servers, manager } = project.app;
  const { copyFlag } = managers[manager];
  const afterWarm = (contender) => async (turn) => {
    await project.isolate('warm');
    await project.settle();
    await contender(turn);
  };
  const steps = new Set();
  async function isolate(...args) {
    const result = await project.isolate(...args);
    if (args[0] === 'up') for (const [, step] of result.stderr.matchAll(/^(.*): done/gm)) steps.add(step);
    return result;
  }

  const times = await inTurns(
    project,
    [
      afterWarm(withIsolate({ ...project, isolate })),
      afterWarm(afterCommit({ ...project, isolate })),
      servers && afterWarm(startWithIsolate(project)),
      servers ? startByHand(project) : byHand(project),
      afterInstall && withoutSpare(project),
      afterInstall && copyFlag && labelled('private packages', byHand(project, copyFlag)),
    ].filter(Boolean),
  );
  const hand = times['create by hand'];
  report(
    project.title,
    times,
    [
      withinShareOf(times['isolate up'], hand, 0.1, 350),
      withinShareOf(times['isolate up, base moved'], hand, 0.1, 350),
      servers && fasterThan(times['isolate up --start, to the first 200'], times['by hand, to the first 200'], 2),
      afterInstall && fasterThan(times['isolate up, no spare'], times['create by hand, private packages'] ?? hand, 1.5),
      `The steps of \`up\` after \`warm\`: ${[...steps].join(', ')}`,
    ].filter(Boolean),
  );
}
