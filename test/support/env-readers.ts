import { join } from 'node:path';
import { parse } from 'dotenv';
import { read } from './sandbox.js';
import { toolFolder } from './tools.js';

export const printEnv = ['-p', 'JSON.stringify(process.env)'];

/** Runs a program that ends by printing its environment as JSON. */
export async function envOf(box, cwd, file, args, options = {}) {
  return JSON.parse((await box.run(cwd, file, args, { reject: true, ...options })).stdout);
}

/** What each of the programs that read env files makes of a folder's `.env.local`. */
export async function readByAll(box, cwd) {
  const next = join(await toolFolder('nextEnv'), 'node_modules/@next/env');
  const vite = join(await toolFolder('vite'), 'node_modules/vite/dist/node/index.js');
  const node = (...args) => envOf(box, cwd, 'node', args);
  const source = 'set -a; . ./.env.local; exec node "$@"';
  return {
    dotenv: parse(read(cwd, '.env.local')),
    next: await node('-p', 'JSON.stringify(require(process.argv[1]).loadEnvConfig(".", true).combinedEnv)', next),
    vite: await node('-e', `import('${vite}').then((v) => console.log(JSON.stringify(v.loadEnv('dev', '.', ''))))`),
    node: await node('--env-file=.env.local', ...printEnv),
    sh: await envOf(box, cwd, 'sh', ['-c', source, 'sh', ...printEnv]),
    bash: await envOf(box, cwd, 'bash', ['--norc', '-c', source, 'bash', ...printEnv]),
    zsh: await envOf(box, cwd, 'zsh', ['-fc', source, 'zsh', ...printEnv]),
  };
}
