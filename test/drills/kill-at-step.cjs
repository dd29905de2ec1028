// Preloaded into one command. It counts what the command does to the world outside, and kills at one of those steps.
const { ChildProcess } = require('node:child_process');
const fs = require('node:fs');
const { ClientRequest } = require('node:http');
const { Socket } = require('node:net');
const { join } = require('node:path');

const { step: chosen, victim, inWorker, report, home } = JSON.parse(process.env.DRILL);
const target = victim === 'group' ? -process.pid : process.pid;
const kill = process.kill.bind(process);
let steps = 0;
let previous;

/** Whether this is the step to kill at. If so, it goes in the report. */
function isChosen(description) {
  // Node's `rm` may call its `unlink`.
  if (description === previous) return false;
  previous = description;
  if (++steps !== chosen && !(typeof chosen === 'string' && description.includes(chosen))) return false;
  fs.writeFileSync(
    report,
    JSON.stringify({ description, pids: victim === 'postgres' ? postmasters() : [process.pid] }),
  );
  return true;
}

function step(description) {
  if (!isChosen(description)) return;
  if (victim === 'postgres') postmasters().forEach(killFamily);
  else kill(target, 'SIGKILL');
}

function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** The built-in servers of the scratch home. One that runs has its data folder as its working folder. */
function postmasters() {
  const records = fs.readdirSync(join(home, 'postgres')).filter((file) => file.endsWith('.json'));
  return records.flatMap((file) => {
    const data = join(JSON.parse(fs.readFileSync(join(home, 'postgres', file), 'utf8')).folder, 'data');
    const pid = attempt(() => Number.parseInt(fs.readFileSync(join(data, 'postmaster.pid'), 'utf8'), 10));
    return attempt(() => fs.readlinkSync(`/proc/${pid}/cwd`)) === data ? pid : [];
  });
}

/** Frozen first, the postmaster can neither start a backend nor tell the others to leave in good order. */
function killFamily(postmaster) {
  kill(postmaster, 'SIGSTOP');
  const parentOf = (pid) => attempt(() => /^PPid:\s+(\d+)/m.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
  const backends = fs.readdirSync('/proc').filter((pid) => parentOf(pid) === String(postmaster));
  for (const pid of [...backends, postmaster]) attempt(() => kill(Number(pid), 'SIGKILL'));
}

function wrap(owner, method, around) {
  const original = owner[method];
  owner[method] = function (...args) {
    return around(() => original.apply(this, args), this, ...args);
  };
}

/** A statement that has been sent goes on in the server after its client has died. */
function countStatements() {
  const change = /^Q.{4}\s*((create|drop|alter|comment|reassign|checkpoint)\b[^'\0]{0,90})/is;
  wrap(Socket.prototype, 'write', (write, _, data) => {
    const result = write();
    const statement = Buffer.isBuffer(data) && change.exec(data.toString('latin1'));
    if (statement) step(`after sending ${statement[1]}`);
    return result;
  });
}

/** So does a request to a Docker engine. */
function countRequests() {
  wrap(ClientRequest.prototype, 'end', (end, request) => {
    if (request.method !== 'GET') request.once('finish', () => step(`after sending ${request.method} ${request.path}`));
    return end();
  });
}

function countFileChanges() {
  const changes = {
    rename: (_, to) => `rename to ${to}`,
    symlink: (_, path) => `link ${path}`,
    unlink: (path) => fs.lstatSync(path, { throwIfNoEntry: false }) && `remove ${path}`,
    rm: (path) => !/lock/.test(path) && fs.existsSync(path) && `remove ${path}`,
  };
  for (const [name, describe] of Object.entries(changes)) {
    const count = (change, _, ...args) => {
      const description = describe(...args);
      // Whether the compiled code is written again depends on the runs before, and would shift the count.
      if (description && !description.includes(join(home, 'compiled'))) step(`before ${description}`);
      return change();
    };
    wrap(fs, `${name}Sync`, count);
    wrap(fs.promises, name, count);
  }
}

// To die at one of these is the same as to die before the next change.
const readsOnly =
  / (rev-parse|rev-list|for-each-ref|show-ref|status|ls-files|ls-tree|cat-file|log|diff\S*|merge-base|check-\S+|worktree list|config --type|--version)\b/;
const changesRefs = /^git .* (worktree add|update-ref|branch -D) /;

/** Each program is two steps: the moment before it, and one while it runs. For git, that is when it holds its locks. */
function countPrograms() {
  wrap(ChildProcess.prototype, 'spawn', (spawn, child, { args, envPairs }) => {
    const command = args.join(' ');
    if (readsOnly.test(command)) return spawn();
    step(`before ${command}`);
    if (!changesRefs.test(command)) {
      const result = spawn();
      step(`during ${command}`);
      return result;
    }
    if (isChosen(`during ${command}`)) {
      args.splice(1, 0, '-c', `core.hooksPath=${join(__dirname, 'hooks')}`);
      envPairs.push(`DRILL_VICTIM=${target}`);
      child.on('exit', () => kill(target, 'SIGKILL'));
    }
    return spawn();
  });
  wrap(process, 'kill', (send, _, pid, signal) => {
    if (signal !== 0) step(`before ${signal} to ${pid}`);
    return send();
  });
}

if (!inWorker || process.argv[2] === inWorker) {
  delete process.env.DRILL;
  delete process.env.NODE_OPTIONS;
  countStatements();
  if (victim === 'postgres') {
    // What the command has reported as done must survive a crash that comes straight after.
    process.on('exit', () => step('as the command ends'));
  } else {
    countFileChanges();
    countPrograms();
    countRequests();
  }
  require('node:module').syncBuiltinESMExports();
}
