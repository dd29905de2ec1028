import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { sandbox } from './sandbox.js';

/** A script that answers with its pid and its task's name. `before` runs first, and may replace `port`. */
export const serverScript = (before = '') => `let port = process.env.PORT;
${before}
require('node:http')
  .createServer((request, response) => response.end(JSON.stringify({ pid: process.pid, task: process.env.ISOLATE_TASK })))
  .listen(port, () => console.log('listening'));
`;

/** A repository with this profile and `server.js`, and a task named `fix`. */
export async function taskWith(profile, files = {}, variables = {}) {
  const box = sandbox(variables);
  const repo = await box.repo({ 'isolation.yaml': profile, 'server.js': serverScript(), ...files });
  const task = await box.json(repo, ['up', 'fix']);
  return { box, repo, task };
}

export function request(port, path = '/', host = 'localhost') {
  return new Promise((resolve, reject) => {
    get({ host, port, path, agent: false }, async (response) => {
      resolve({ status: response.statusCode, body: Buffer.concat(await response.toArray()).toString() });
    }).on('error', reject);
  });
}

export const ask = async (port) => JSON.parse((await request(port)).body);

export function isOpen(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => resolve(socket.destroy() && true));
    socket.on('error', () => resolve(false));
  });
}

/** A server of the test's own, which answers 200 to anything. */
export async function stranger(port = 0) {
  const server = createServer((_, response) => response.end('stranger'));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server;
}

/** Waits for a line of a running command's output. */
export function lineOf(child, pattern) {
  return new Promise((resolve, reject) => {
    createInterface({ input: child.stdout })
      .on('line', (line) => pattern.test(line) && resolve(line))
      .on('close', () => reject(new Error(`The command ended without printing ${pattern}.`)));
  });
}

/** A port that no task is given and that the system never hands out, as a hard-coded one would be. */
export async function fixedPort() {
  for (;;) {
    const port = 11_000 + Math.floor(Math.random() * 8000);
    if (!(await isOpen(port))) return port;
  }
}
