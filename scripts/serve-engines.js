// Run by root, starts Docker engines for the tests of one ordinary user, until it is interrupted.
import fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { prepareDaemon } from '../test/support/engine-daemon.js';
import { isRoot } from '../test/support/namespaces.js';

const name = process.argv[2] ?? process.env.SUDO_USER;
if (!isRoot || !name) {
  console.error('Run this as root, and name the user who runs the tests: node scripts/serve-engines.js <user>');
  process.exit(2);
}
const idOf = async (flag) => Number((await execa('id', [flag, '--', name])).stdout);
const user = { uid: await idOf('-u'), gid: await idOf('-g') };

// Whoever reaches an engine can act as root, so the folder is this user's alone.
const folder = fs.mkdtempSync(join(tmpdir(), 'isolate-test-engines-'));
const socket = join(folder, 'socket');
const connections = new Set();

const server = createServer(serve).listen(socket, () => {
  for (const path of [socket, folder]) fs.chownSync(path, user.uid, user.gid);
  console.error(`Until you press Ctrl-C, ${name} can start Docker engines, and so act as root. As ${name}, run:`);
  console.log(`TEST_ENGINES=${socket} npm test`);
});

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.once(signal, () => {
    server.close(() => fs.rmSync(folder, { recursive: true, force: true }));
    for (const connection of connections) connection.end();
  });
}

/** A connection has one engine, which goes with it. Each request and each answer is a line of JSON. */
async function serve(connection) {
  connections.add(connection);
  const requests = createInterface(connection);
  connection.on('close', () => requests.close());
  let daemon;
  const actions = {
    prepare: async (flags) => (daemon ??= await prepareDaemon(flags, user)),
    start: () => daemon.start(),
    stop: () => daemon.stop(),
    remove: () => daemon.remove(),
  };
  try {
    for await (const request of requests) {
      const { action, flags } = JSON.parse(request);
      const answer = await actions[action](flags).catch((error) => ({ error: error.message }));
      connection.write(`${JSON.stringify(answer ?? {})}\n`);
    }
  } catch (error) {
    console.error(`A test run was cut off: ${error.message}`);
  }
  connection.destroy();
  connections.delete(connection);
  await daemon?.remove();
}
