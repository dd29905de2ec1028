import { join } from 'node:path';
import { execa } from 'execa';
import { write } from './sandbox.js';
import { installOnce } from './tool-cache.js';

/** Packages that only a few tests need and that are too heavy for devDependencies. */
const pinned = {
  pnpm10: { pnpm: '10.34.11' },
  pnpm12: { pnpm: '12.31.0' },
  yarn: { yarn: '1.22.22' },
  bun: { bun: '1.5.0' },
  nextEnv: { '@next/env': '16.5.3' },
  vite: { vite: '8.4.6' },
};

/**
 * Installs a tool once for all test files and runs, and gives the folder that holds its `node_modules`.
 * `which` is a name from the list above, or exact versions like `{ prisma: '6.19.0' }`.
 */
export async function toolFolder(which) {
  const dependencies = typeof which === 'string' ? pinned[which] : which;
  const name = Object.entries(dependencies).flat().join('-').replaceAll('/', '+');
  return installOnce(name, async (folder) => {
    // pnpm 12 and bun put their native program in place from an install script.
    const allowScripts = Object.fromEntries(Object.keys(dependencies).map((key) => [key, true]));
    write(folder, { 'package.json': { private: true, dependencies, allowScripts } });
    await execa('npm', ['install', '--prefix', folder, '--no-audit', '--no-fund', '--no-package-lock']);
  });
}

/** The folder of a tool's commands. */
export const toolBin = async (which) => join(await toolFolder(which), 'node_modules/.bin');

/** A `PATH` on which the given tools come first: `sandbox({ PATH: await pathWith('pnpm12') })`. */
export const pathWith = async (...tools) => [...(await Promise.all(tools.map(toolBin))), process.env.PATH].join(':');
