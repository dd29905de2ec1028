import { createRequire } from 'node:module';
import { expect } from 'vitest';
import { about } from './repository.js';
import { sandbox } from './sandbox.js';

/** Node loads it once for each worker, where it stays compiled. */
const library = () => createRequire(import.meta.url)('../../dist/index.cjs');

/** The library's function and options for a command that is nothing more than that call. */
function callFor(args) {
  const line = args.join(' ');
  if (line === 'list') return ['list', {}];
  if (line === 'down --all --force') return ['down', { all: true, force: true }];
  if (args.some((word) => !/^\w\S*$/.test(word))) return undefined;
  if (/^(up|status)( \S+)?$/.test(line)) return [args[0], { name: args[1] }];
  if (/^down \S+$/.test(line)) return ['down', { names: [args[1]] }];
  if (/^db reset \S+$/.test(line)) return ['resetDatabase', { name: args[2] }];
  return undefined;
}

/**
 * A sandbox whose `json` gives a plain `up`, `down`, `status`, `list` or `db reset` to the built library in this process,
 * which costs far less than to start the command. Calls with flags or variables, and calls made at once, go to the command.
 */
export function librarySandbox(variables = {}) {
  const box = sandbox(variables);
  let underWay = 0;

  async function inLibrary(cwd, [operation, options]) {
    try {
      return [0, JSON.stringify(await box.inProcess(() => library()[operation]({ cwd, ...options })))];
    } catch (error) {
      if (!(error instanceof library().IsolateError)) throw error;
      const { exitStatus, code, message, hint } = error;
      return [exitStatus, JSON.stringify({ error: { code, message, hint } })];
    }
  }

  async function json(cwd, args, { status = 0, ...options } = {}) {
    underWay++;
    try {
      // By now, all the calls of one `Promise.all` are counted.
      await Promise.resolve();
      const needsProcess = underWay > 1 || Object.keys(options).length > 0 || box.env.NODE_OPTIONS;
      const call = !needsProcess && callFor(args);
      if (!call) return await box.json(cwd, args, { status, ...options });
      const [exitStatus, document] = await inLibrary(cwd, call);
      expect(exitStatus, `isolate ${args.join(' ')}\n${document}`).toBe(status);
      return JSON.parse(document);
    } finally {
      underWay--;
    }
  }
  return { ...box, json };
}

/** As `shop`, in such a sandbox. */
export async function libraryShop(files = {}, options = {}) {
  const box = librarySandbox();
  return { ...box, ...about(box, await box.repo(files, options)) };
}
