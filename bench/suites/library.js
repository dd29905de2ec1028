// `up` and `down` called from a program that is already running, beside the command.
import { join } from 'node:path';
import { withIsolate } from '../contenders.js';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { fasterThan, report } from '../report.js';
import { writeFiles } from '../scratch.js';

// Only a process that gets its ISOLATE_HOME after it has started is not taken for background work.
const program = `import * as library from 'worktree-isolation';
process.env.ISOLATE_HOME = process.argv[2];
process.on('message', async ([operation, options]) => process.send(await library[operation](options)));
`;

export default function (bench) {
  writeFiles(bench.tools.folder, { 'program.mjs': program });

  return withProject(bench, bench.cell, async (project) => {
    const caller = project.run('node', [join(bench.tools.folder, 'program.mjs'), project.home], {
      env: { ISOLATE_HOME: undefined },
      ipc: true,
    });
    const call = async (...message) => {
      const [result] = await Promise.all([Promise.race([caller.getOneMessage(), caller]), caller.sendMessage(message)]);
      return result;
    };

    async function withLibrary({ name, time }) {
      const task = await time('up()', () => call('up', { name }));
      await project.checkTask(task.path, task.databases.main.url);
      await time('down()', () => call('down', { names: [name] }));
    }

    const times = await inTurns(project, [withLibrary, withIsolate(project)]);
    caller.disconnect();
    await caller;
    report(`The library: ${project.title}`, times, [
      fasterThan(times['up()'], times['isolate up']),
      fasterThan(times['down()'], times['isolate down']),
    ]);
  });
}
