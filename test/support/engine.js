// A real Docker engine for the tests and the benchmark. It is plain JavaScript, which the benchmark can import.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { execa } from 'execa';
import { findProgram } from '../../scripts/programs.js';
import { engineFolder, prepareDaemon } from './engine-daemon.js';
import { isRoot } from './namespaces.js';
import { condaProgram, lockInCache } from './tool-cache.js';

/** Names an engine of yours to use, such as unix:///var/run/docker.sock. It is never stopped or filled up. */
const given = process.env.TEST_DOCKER_HOST;
/** Names the socket on which `scripts/serve-engines.js` starts engines for an ordinary user. */
const served = process.env.TEST_ENGINES;

const pluginFolders = ['/usr/local/lib', '/usr/local/libexec', '/usr/lib', '/usr/libexec'];
const installedCompose = () =>
  pluginFolders.map((folder) => join(folder, 'docker/cli-plugins/docker-compose')).find(fs.existsSync);

/** Why there can be no engine here, or undefined. */
export function whyNoEngine() {
  const needed = ['docker', 'busybox', 'docker-registry', ...(given ? [] : ['dockerd', 'iptables', 'ip'])];
  const missing = needed.filter((program) => !findProgram(program));
  if (!installedCompose() && !findProgram('micromamba')) missing.push("Docker's Compose plugin, or micromamba");
  if (missing.length > 0) return `this machine lacks ${missing.join(', ')}`;
  return given || served || isRoot ? undefined : 'starting one needs root: run `sudo node scripts/serve-engines.js`';
}

/** Has root's `serve-engines.js` do for this user what `prepareDaemon` does for root. */
async function servedDaemon(flags) {
  const connection = connect(served);
  await once(connection, 'connect');
  const answers = createInterface(connection)[Symbol.asyncIterator]();
  async function ask(action) {
    connection.write(`${JSON.stringify({ action, flags })}\n`);
    const { value = '{ "error": "serve-engines.js has ended." }' } = await answers.next();
    const answer = JSON.parse(value);
    if (answer.error) throw new Error(answer.error);
    return answer;
  }
  return {
    ...(await ask('prepare')),
    start: () => ask('start'),
    stop: () => ask('stop'),
    remove: () => ask('remove').finally(() => connection.end()),
  };
}

/** Tests on one engine would see each other's containers, so they take turns at it. */
async function turnAtGivenEngine() {
  const lock = await lockInCache('given-engine');
  const folder = engineFolder();
  function remove() {
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    fs.closeSync(lock);
  }
  return { host: given, folder, through: [], remove };
}

/** The names of all containers, networks and volumes, and the tags of all images. */
async function inventoryOf(host) {
  const { protocol, hostname, port } = new URL(host);
  const address = protocol === 'unix:' ? { socketPath: host.slice('unix://'.length) } : { hostname, port };
  async function ask(path) {
    const [response] = await once(http.get({ ...address, path, agent: false }), 'response');
    return json(response);
  }
  const paths = ['/containers/json?all=true', '/networks', '/volumes', '/images/json'];
  const [containers, networks, { Volumes: volumes }, images] = await Promise.all(paths.map(ask));
  return {
    containers: containers.map(({ Names }) => String(Names).slice(1)).sort(),
    networks: networks.map(({ Name }) => Name).sort(),
    volumes: (volumes ?? []).map(({ Name }) => Name).sort(),
    images: images.flatMap(({ RepoTags }) => (RepoTags?.length ? RepoTags : '<none>:<none>')).sort(),
  };
}

/** Gives a running engine. Whatever uses it runs `through` the command that enters its network, with its `env`. */
export async function startEngine({ flags = [] } = {}) {
  // Debian 12 has only Compose 1.
  const plugin = installedCompose() ?? (await condaProgram('docker-compose'));
  const daemon = await (given ? turnAtGivenEngine() : isRoot ? prepareDaemon(flags) : servedDaemon(flags));
  const env = { DOCKER_HOST: daemon.host, DOCKER_CONTEXT: '', DOCKER_CONFIG: join(daemon.folder, 'client') };
  fs.mkdirSync(join(env.DOCKER_CONFIG, 'cli-plugins'), { recursive: true });
  fs.symlinkSync(plugin, join(env.DOCKER_CONFIG, 'cli-plugins/docker-compose'));
  const docker = async (args, options) => (await execa('docker', args, { env, ...options })).stdout;

  const inventory = () => inventoryOf(daemon.host);

  await daemon.start?.();
  return { ...daemon, env, docker, inventory };
}
