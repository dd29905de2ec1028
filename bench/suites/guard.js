// The hooks that run before each tool call of an agent, against a Node process that does nothing.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { inTurns } from '../measure.js';
import { withProject } from '../project.js';
import { report, withinMsOf } from '../report.js';
import { writeFiles } from '../scratch.js';

export default function (bench) {
  return withProject(bench, bench.cell, async (project) => {
    const up = async (name) => JSON.parse((await project.isolate('up', name, '--json')).stdout);
    const [{ path: cwd }, other] = [await up('mine'), await up('other')];
    writeFiles(project.root, { 'empty.cjs': '' });

    const guard = (label, tool_name, tool_input, denies = false) => {
      const options = { cwd, stdin: 'pipe', input: JSON.stringify({ cwd, tool_name, tool_input }) };
      return async ({ time }) => {
        const { stdout } = await time(label, () => project.run('isolate', ['hook', 'guard'], options));
        assert.equal(stdout.includes('"deny"'), denies, `${label}: ${stdout}`);
      };
    };
    const bash = (label, command, denies) => guard(label, 'Bash', { command }, denies);

    const ordinary = ['guard: a command', 'guard: an edit', 'guard: a command that it parses'];
    const times = await inTurns(project, [
      ({ time }) => time("Node's start-up", () => project.run('node', ['../empty.cjs'])),
      bash(ordinary[0], 'pnpm test && git status --short'),
      guard(ordinary[1], 'Edit', { file_path: join(cwd, 'package.json') }),
      bash(ordinary[2], 'git add -A && git commit -m "Fix it" && git push -u origin mine'),
      bash('guard: a forced push, looked up and let through', 'git push --force-with-lease'),
      bash('guard: a kill, looked up and denied', `lsof -ti:${other.ports.web} | xargs kill`, true),
      ({ time }) => time("a command's variables", () => project.run('isolate', ['hook', 'env'], { cwd })),
    ]);
    report(
      `Before a tool call: ${project.title}`,
      times,
      ordinary.map((label) => withinMsOf(times[label], times["Node's start-up"], 25)),
    );
  });
}
