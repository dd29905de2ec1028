// A clean database through the library and through `db reset`, against a container for each test.
import { join } from 'node:path';
import { execa } from 'execa';
import { startEngine, whyNoEngine } from '../../test/support/engine.js';
import { makeImage } from '../../test/support/engine-images.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { fasterThan, median, report, withinMsOf } from '../report.js';
import { databaseSizes } from '../schema.js';
import { writeFiles } from '../scratch.js';

/** The 100 ms hold a test's connection and query, and nothing else is waited for: each drop runs beside the next test. */
const program = `import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { freshDatabase } from 'worktree-isolation';
import { query } from ${JSON.stringify(join(import.meta.dirname, '../postgres.js'))};

const [count, tables] = process.argv.slice(2).map(Number);
const timed = async (times) => {
  const start = performance.now();
  const database = await freshDatabase();
  times.push(performance.now() - start);
  return database;
};
const times = { first: [], paced: [], backToBack: [] };
let database = await timed(times.first);
const work = [];
for (let request = 0; request < count; request++) {
  const { url, drop } = database;
  const check = query(url, "select from pg_tables where tablename ^@ 'table_'").then((rows) => assert.equal(rows.length, tables));
  await setTimeout(100);
  work.push(check.then(drop));
  database = await timed(times.paced);
}
await Promise.all(work);
// The first of these use up the clones that were ready.
for (let request = -3; request < count; request++) {
  work.push(database.drop());
  database = await timed(request < 0 ? [] : times.backToBack);
}
await Promise.all(work);
console.log(JSON.stringify(times));
`;

export default function (bench) {
  writeFiles(bench.tools.folder, { 'fresh.mjs': program });

  return withProject(bench, { ...bench.cell, database: 'small' }, async (project) => {
    const task = JSON.parse((await project.isolate('up', 'tests', '--json')).stdout);
    await project.settle();
    const args = [join(bench.tools.folder, 'fresh.mjs'), project.samples * 10, databaseSizes.small.tables].map(String);
    const taken = JSON.parse((await project.run('node', args, { cwd: task.path })).stdout);
    const series = (label, values) => ({ label, values, background: [] });
    const first = series('freshDatabase(), the first of a process', taken.first);
    const paced = series('freshDatabase(), 100 ms apart', taken.paced);
    const backToBack = series('freshDatabase(), back to back', taken.backToBack);
    await project.settle();
    const reason = whyNoEngine();
    const container = reason ? [] : [series('a testcontainers Postgres', await timeContainers(project.samples))];

    const wait = median(paced.values);
    const rate = (1000 * backToBack.values.length) / backToBack.values.reduce((sum, time) => sum + time);
    report(
      `Fresh databases: ${project.title}`,
      [first, paced, backToBack, ...container],
      [
        `${paced.label} takes ${wait.toFixed(1)} ms (target at most 5 ms: ${wait <= 5 ? 'met' : 'MISSED'})`,
        reason ? `testcontainers was left out: ${reason}` : fasterThan(paced, container[0], 100),
        `Back to back, ${rate.toFixed(1)} databases arrive each second`,
      ],
    );

    writeFiles(project.root, { 'empty.cjs': '' });
    const times = await inTurns(project, [
      ({ time }) => time("Node's start-up", () => project.run('node', ['../empty.cjs'])),
      ...['reset', 'snapshot --name saved'].map((line) => timeCommand(project, task, line)),
      async (turn) => {
        await project.isolate('db', 'snapshot', 'tests', '--name', 'saved');
        await project.settle();
        await timeCommand(project, task, 'restore')(turn);
      },
    ]);
    report(`A task's data: ${project.title}`, times, [
      withinMsOf(times['isolate db reset'], times["Node's start-up"], 200),
    ]);
  });
}

const timeCommand =
  (project, task, line) =>
  async ({ time }) => {
    await time(`isolate db ${line}`, () => project.isolate('db', ...line.split(' '), task.name));
    await project.checkTask(task.path, task.databases.main.url);
  };

/** An empty server, with no migration run on it. The first start only warms the caches. */
async function timeContainers(samples) {
  const engine = await startEngine();
  try {
    const script = join(import.meta.dirname, '../container-database.js');
    const [file, ...args] = [
      ...engine.through,
      process.execPath,
      script,
      await makeImage(engine, 'postgres'),
      `${samples + 1}`,
    ];
    const { stdout } = await execa(file, args, { env: { ...engine.env, TESTCONTAINERS_RYUK_DISABLED: 'true' } });
    return stdout.split('\n').slice(1).map(Number);
  } finally {
    await engine.remove();
  }
}
