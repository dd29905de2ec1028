// How long after a server is ready `start` returns, and how long after it has exited `stop` does.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { median, report, under } from '../report.js';

// It takes its time, and not always the same, so that no polling interval can line up with it.
const server = `const note = (event) => require('node:fs').writeFileSync('../' + event, String(Date.now()));
const later = (action) => setTimeout(action, 200 + Math.random() * 500);
const server = require('node:http').createServer((_, response) => response.end());
later(() => server.listen(process.env.PORT, () => note('ready')));
process.on('SIGTERM', () => later(() => process.exit()));
process.on('exit', () => note('exited'));
`;

export default function (bench) {
  const profile = { processes: { web: { run: 'node server.cjs', port: 'web', ready: '/' } } };
  return withProject(bench, { ...bench.cell, profile, files: { 'server.cjs': server } }, async (project) => {
    const { path } = JSON.parse((await project.isolate('up', 'served', '--json')).stdout);
    const since = (event) => Date.now() - Number(readFileSync(join(path, '..', event), 'utf8'));
    const times = await inTurns(project, [
      async ({ record }) => {
        await project.isolate('start', 'served');
        record('start, after the server is ready', since('ready'));
        await project.isolate('stop', 'served');
        record('stop, after the server has exited', since('exited'));
      },
    ]);
    const verdicts = Object.values(times).map(({ label, values }) => under(label, median(values), 100));
    report('Dev servers', times, verdicts);
  });
}
