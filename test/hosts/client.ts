import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { pidFrom } from '../support/background.js';
import { inNetworkOf, mayUnshare } from '../support/namespaces.js';
import { command, read } from '../support/sandbox.js';
import { toolBin } from '../support/tools.js';

export const bash = (line) => ({ name: 'Bash', input: { command: line } });

/** A prompt that has the stand-in model make these tool calls in turn. */
export const promptFor = (calls) => `<calls>${Buffer.from(JSON.stringify(calls)).toString('base64url')}</calls>`;

/** The real Claude Code client, in a network namespace that holds only loopback and a stand-in for the model. */
export async function offlineClient(box) {
  const client = join(await toolBin({ '@anthropic-ai/claude-code': '2.1.358' }), 'claude');
  const [bin, home, log] = ['bin', 'home', 'requests'].map((name) => join(box.root, name));
  for (const folder of [bin, home]) fs.mkdirSync(folder);
  fs.symlinkSync(command, join(bin, 'isolate'));

  const server = box.run(box.root, 'unshare', [
    ...mayUnshare,
    ...['--net', 'sh', '-c', 'PATH=$PATH:/usr/sbin; ip link set lo up && exec "$@"', 'sh'],
    ...[process.execPath, join(import.meta.dirname, 'model-server.js'), log],
  ]);
  const port = await pidFrom(server);

  // Nothing of the developer's own environment, such as a real key, may reach the client.
  const { ISOLATE_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_NOSYSTEM, TEST_SANDBOX, DOCKER_HOST, PATH } = box.env;
  const variables = Object.entries({
    ...{ ISOLATE_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_NOSYSTEM, TEST_SANDBOX, DOCKER_HOST },
    PATH: [bin, dirname(process.execPath), PATH].join(':'),
    HOME: home,
    SHELL: '/bin/bash',
    CLAUDE_CODE_TMPDIR: box.root,
    ANTHROPIC_API_KEY: 'dummy',
    ANTHROPIC_BASE_URL: `http://127.0.0.1:${port}`,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  }).map((entry) => entry.join('='));
  const [nsenter, ...enter] = inNetworkOf(server.pid);

  async function inside(cwd, words, fails = false) {
    const result = await box.run(cwd, nsenter, [...enter, 'env', '-i', ...variables, ...words], { stdin: 'ignore' });
    expect(result.failed, `${result.stdout}\n${result.stderr}`).toBe(fails);
    return fails ? result.stderr : JSON.parse(result.stdout);
  }

  return {
    /** Runs `isolate --json` where it can reach the tasks' databases. */
    isolate: (cwd, ...args) => inside(cwd, ['isolate', '--json', ...args]),
    /** Runs a session that makes these tool calls, and gives what each returned, or with `fails` its error. */
    claude: (cwd, calls, { flags = [], before = [], fails = false } = {}) =>
      inside(cwd, [...before, client, '-p', promptFor(calls), ...flags, '--allowedTools', 'Bash'], fails),
    /** All that the model has been told. */
    told: () => read(log),
  };
}
