// Preloaded into one command, which it kills with SIGKILL at the KILL_AT-th thing it does to the world outside.
const childProcess = require('node:child_process');
const fs = require('node:fs');
const { Socket } = require('node:net');

let remaining = Number(process.env.KILL_AT);
delete process.env.KILL_AT;
delete process.env.NODE_OPTIONS;

function step(description) {
  if (--remaining !== 0) return;
  fs.writeSync(2, `killed at: ${description}\n`);
  process.kill(process.pid, 'SIGKILL');
}

function before(owner, method, describe) {
  const original = owner[method];
  owner[method] = function (...args) {
    const description = describe(...args);
    if (description) step(description);
    return original.apply(this, args);
  };
}

// To die before one of these is the same as to die before the next change.
const readsOnly =
  / (rev-parse|rev-list|for-each-ref|show-ref|status|ls-files|ls-tree|cat-file|log|diff\S*|merge-base|check-\S+|worktree list|--version)\b/;

before(childProcess.ChildProcess.prototype, 'spawn', ({ args }) => !readsOnly.test(args.join(' ')) && args.join(' '));
for (const [owner, suffix] of [
  [fs, 'Sync'],
  [fs.promises, ''],
]) {
  before(owner, `rename${suffix}`, (_, to) => `rename to ${to}`);
  before(owner, `rm${suffix}`, (path) => !/lock/.test(path) && fs.existsSync(path) && `remove ${path}`);
}

// A statement that has been sent goes on in the server after its client has died.
const write = Socket.prototype.write;
Socket.prototype.write = function (data, ...rest) {
  const result = write.call(this, data, ...rest);
  const statement = Buffer.isBuffer(data) && /(create|drop|alter) (database|role) \S+/i.exec(data.toString());
  if (statement) step(statement[0]);
  return result;
};

require('node:module').syncBuiltinESMExports();
