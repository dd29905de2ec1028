// A real Docker engine for the tests and the benchmark. It is plain JavaScript, which the benchmark can import.
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { waitForLock } from 'fs-native-extensions';
import { findProgram } from '../../scripts/programs.js';

/** Names an engine of yours to use, such as unix:///var/run/docker.sock. It is never stopped or filled up. */
const given = process.env.TEST_DOCKER_HOST;

const pluginFolders = ['/usr/local/lib', '/usr/local/libexec', '/usr/lib', '/usr/libexec'];
const installedCompose = () =>
  pluginFolders.map((folder) => join(folder, 'docker/cli-plugins/docker-compose')).find(fs.existsSync);

/** Why there can be no engine here, or undefined. */
export function whyNoEngine() {
  const needed = ['docker', 'busybox', 'docker-registry', ...(given ? [] : ['dockerd', 'iptables', 'ip'])];
  const missing = needed.filter((program) => !findProgram(program));
  if (!installedCompose() && !findProgram('micromamba')) missing.push("Docker's Compose plugin, or micromamba");
  if (missing.length > 0) return `this machine lacks ${missing.join(', ')}`;
  return given || process.getuid() === 0 ? undefined : 'starting one needs root, and TEST_DOCKER_HOST names none';
}

/** Debian 12 has only Compose 1, so without a plugin on the machine, conda-forge's is installed once. */
async function composePlugin() {
  if (installedCompose()) return installedCompose();
  const cache = join(tmpdir(), `isolate-test-tools-${process.getuid()}`);
  const prefix = join(cache, 'docker-compose');
  fs.mkdirSync(cache, { recursive: true, mode: 0o700 });
  const lock = fs.openSync(`${prefix}.lock`, 'a');
  try {
    await waitForLock(lock);
    if (!fs.existsSync(join(prefix, 'ready'))) {
      fs.rmSync(prefix, { recursive: true, force: true });
      await execa`micromamba create --yes --quiet --prefix ${prefix} --override-channels -c conda-forge docker-compose`;
      fs.writeFileSync(join(prefix, 'ready'), '');
    }
  } finally {
    fs.closeSync(lock);
  }
  return join(prefix, 'bin/docker-compose');
}

/**
 * The engine has its own mounts and processes, so that all of it ends with this shell, and sees neither the machine's
 * containerd nor its settings. It runs until its input ends, which it does when whoever started it dies.
 */
const daemonScript = `
mount -t tmpfs run /run
[ ! -d /etc/docker ] || mount -t tmpfs settings /etc/docker
dockerd --host "$DOCKER_HOST" --data-root "$0/data" --exec-opt native.cgroupdriver=cgroupfs "$@" 2>> "$0/log" &
cat
kill $!
wait`;

/**
 * Starts an engine in a network namespace of its own, where it touches no route or firewall of the machine.
 * Its ports appear only there, so whatever uses it runs `through` the command that enters it, with its `env`.
 */
export async function startEngine({ flags = [] } = {}) {
  const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'isolate-test-engine-')));
  const host = given ?? `unix://${join(folder, 'docker.sock')}`;
  const env = { DOCKER_HOST: host, DOCKER_CONTEXT: '', DOCKER_CONFIG: join(folder, 'client') };
  fs.mkdirSync(join(env.DOCKER_CONFIG, 'cli-plugins'), { recursive: true });
  fs.symlinkSync(await composePlugin(), join(env.DOCKER_CONFIG, 'cli-plugins/docker-compose'));
  const docker = async (args, options) => (await execa('docker', args, { env, ...options })).stdout;
  const withAdminTools = { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, ...env };
  const lasting = { env: withAdminTools, reject: false, cleanup: false, detached: true };

  const holder = given ? undefined : execa('unshare', ['--net', 'sh', '-c', 'ip link set lo up; echo; cat'], lasting);
  if (holder) await Promise.race([once(holder.stdout, 'data'), holder.then(({ stderr }) => Promise.reject(stderr))]);
  const through = holder ? ['nsenter', `--net=/proc/${holder.pid}/ns/net`] : [];
  let daemon;

  async function start() {
    if (daemon) return;
    const apart = ['unshare', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
    daemon = execa(through[0], [through[1], ...apart, 'sh', '-c', daemonScript, folder, ...flags], lasting);
    const deadline = Date.now() + 90_000;
    while (!(await docker(['version']).catch(() => ''))) {
      if (Date.now() > deadline) throw new Error(`The engine did not start:\n${fs.readFileSync(join(folder, 'log'))}`);
      await setTimeout(100);
    }
  }

  async function stop() {
    daemon?.stdin.end();
    await daemon;
    daemon = undefined;
  }

  async function remove() {
    await stop();
    holder?.stdin.end();
    await holder;
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }

  /** The names of all containers, networks and volumes, and the tags of all images. */
  async function inventory() {
    const list = async (format, ...args) => (await docker([...args, '--format', format])).split('\n').filter(Boolean);
    const [containers, networks, volumes, images] = await Promise.all([
      list('{{.Names}}', 'ps', '--all'),
      list('{{.Name}}', 'network', 'ls'),
      list('{{.Name}}', 'volume', 'ls'),
      list('{{.Repository}}:{{.Tag}}', 'images'),
    ]).then((lists) => lists.map((names) => names.sort()));
    return { containers, networks, volumes, images };
  }

  if (!given) await start();
  return { host, env, through, folder, docker, inventory, remove, isOwn: !given, ...(!given && { start, stop }) };
}
