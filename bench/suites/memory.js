// The peak memory of each command's own process, without git, pnpm or Postgres.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { report, under } from '../report.js';
import { remove, writeFiles } from '../scratch.js';

// The kernel's other figure, `maxRSS`, starts at the size of the process that forked this one.
const probe = `const fs = require('node:fs');
process.on('exit', () => fs.writeFileSync(__dirname + '/status', fs.readFileSync('/proc/self/status')));
`;

export default function (bench) {
  return withProject(bench, bench.cell, async (project) => {
    writeFiles(project.root, { 'probe.cjs': probe });
    const status = join(project.root, 'status');

    async function lifecycle({ name, record }) {
      async function measure(...args) {
        remove(status);
        const { stdout } = await project.run('node', ['--require', '../probe.cjs', bench.tools.isolate, ...args]);
        const kilobytes = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(status, 'utf8'))[1]);
        record(['isolate', ...args.filter((arg) => arg !== name)].join(' '), kilobytes / 1024);
        return stdout;
      }

      await measure('--help');
      await measure('up', name);
      await measure('exec', name, '--', 'true');
      for (const command of ['env', 'status']) await measure(command, name);
      await measure('list');
      writeFiles(await measure('path', name), { 'unsaved.txt': 'Work for `recover` to bring back.\n' });
      await measure('down', name, '--force');
      await measure('recover', name);
      // This drops the template too, so that each round's `up` builds one.
      await measure('down', '--all', '--force');
      await measure('shutdown');
    }

    const peaks = await inTurns(project, [lifecycle]);
    const highest = Math.max(...Object.values(peaks).flatMap(({ values }) => values));
    report(`Peak memory: ${project.title}`, peaks, [under('The highest peak', highest, 150, 'MB')], 'MB');
  });
}
