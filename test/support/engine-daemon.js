// The part of a test engine that only root can do.
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { inNetworkOf, userNamespace } from './namespaces.js';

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

export const engineFolder = () => fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'isolate-test-engine-')));

/**
 * Prepares an engine for `user`, in a network namespace of its own, where it touches no route or firewall of the machine.
 * Its ports appear only there, so whatever uses it runs `through` the command that enters it.
 */
export async function prepareDaemon(flags, user = { uid: 0, gid: 0 }) {
  const folder = engineFolder();
  fs.chownSync(folder, user.uid, user.gid);
  const socket = join(folder, 'docker.sock');
  const host = `unix://${socket}`;
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, DOCKER_HOST: host, DOCKER_CONTEXT: '' };
  const lasting = { env, cwd: folder, reject: false, cleanup: false, detached: true };

  // An ordinary user may enter only a namespace of their own making.
  const network = [...(user.uid === 0 ? [] : userNamespace), '--net', 'sh', '-ec', 'ip link set lo up; echo; cat'];
  const holder = execa('unshare', network, { ...lasting, ...user });
  const refused = holder.then(({ stderr }) => Promise.reject(new Error(`The engine got no network: ${stderr}`)));
  await Promise.race([once(holder.stdout, 'data'), refused]);
  let daemon;

  async function start() {
    if (daemon) return;
    const [enter, ...apart] = [...inNetworkOf(holder.pid), 'unshare', '--mount', '--pid', '--fork', '--kill-child'];
    const shell = ['sh', '-c', daemonScript, folder, `--group=${user.gid}`, ...flags];
    daemon = execa(enter, [...apart, '--mount-proc', ...shell], lasting);
    const deadline = Date.now() + 90_000;
    while (!fs.existsSync(socket) || (await execa('docker', ['version'], { env, reject: false })).failed) {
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
    holder.stdin.end();
    await holder;
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }

  return { host, folder, through: inNetworkOf(holder.pid, user.uid === 0), start, stop, remove };
}
