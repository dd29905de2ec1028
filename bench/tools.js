import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { findProgram } from '../scripts/programs.js';
import { condaProgram } from '../test/support/tool-cache.js';
import { managers } from './managers.js';
import { cache, scratchFolder, writeFiles } from './scratch.js';

export const pnpmMajors = ['10', '12'];
const peerVersion = '0.6.1';

const checkout = join(import.meta.dirname, '..');

/** Installs the tarball of this checkout or of `commit` as a user would, and the tools that it is measured with and against. */
export async function installTools(commit) {
  console.error('Installing isolate and the peer');
  const folder = scratchFolder('isolate-bench-package-');
  const cwd = commit === undefined ? checkout : await sourceOf(commit);
  const { stdout } = await execa({ cwd })`npm pack --silent --pack-destination ${folder}`;
  await install(folder, `./${stdout.split('\n').at(-1)}`);
  const peer = await cachedTool('@tokenbooks/wt', peerVersion);

  /** Gives a package manager's version, and a PATH that finds it, `isolate` and `wt`. */
  async function withManager(name) {
    const manager = await cachedTool(...managers[name].source);
    const node = hasNodeFor(name) ? [] : [dirname(await condaProgram('nodejs=24', 'node'))];
    const path = [...[folder, peer.folder, manager.folder].map(programsIn), ...node, process.env.PATH].join(':');
    return { path, version: `${manager.version}${node.length > 0 ? ' on Node 24' : ''}` };
  }

  return {
    /** The project that has `worktree-isolation` as a dependency. */
    folder,
    withManager,
    isolate: join(programsIn(folder), 'isolate'),
    registry: (await execa`npm config get registry`).stdout.replace(/\/$/, ''),
    versions: [(await execa`git --version`).stdout, peer.version],
  };
}

const hasNodeFor = (manager) => Number.parseInt(process.versions.node, 10) >= (managers[manager].needsNode ?? 0);

/** A manager that needs a later Node gets conda-forge's. */
export const canRun = (manager) => hasNodeFor(manager) || Boolean(findProgram('micromamba'));

async function sourceOf(commit) {
  const folder = scratchFolder('isolate-bench-source-');
  await execa({ cwd: checkout })`git archive --end-of-options ${commit}`.pipe`tar -x -C ${folder}`;
  await execa({ cwd: folder })`npm ci --include=dev --ignore-scripts --prefer-offline --no-audit --no-fund`;
  return folder;
}

const programsIn = (folder) => join(folder, 'node_modules/.bin');

async function cachedTool(name, range) {
  const folder = join(cache, 'tools', `${name}-${range}`);
  // npm writes its lockfile last.
  if (!existsSync(join(folder, 'package-lock.json'))) await install(folder, `${name}@${range}`);
  const { version } = JSON.parse(readFileSync(join(folder, 'node_modules', name, 'package.json'), 'utf8'));
  return { folder, version: `${name} ${version}` };
}

async function install(folder, spec) {
  // pnpm 12 and bun put their native program in place from an install script.
  writeFiles(folder, { 'package.json': { private: true, allowScripts: { pnpm: true, bun: true } } });
  await execa({ cwd: folder })`npm install --prefer-offline --no-audit --no-fund ${spec}`;
}
