import { join } from 'node:path';
import { socketVariable } from './vitest/protocol.js';

export interface IsolateOptions {
  /** A key under `databases` in the profile. Default: `test`, or else the main one. */
  database?: string;
  /** Who gets a database of its own. Default: `file`, or `worker` where Vitest's own `isolate` is off. */
  per?: 'file' | 'worker';
}

/** The parts of Vitest that we use, spelled out so that the plugin's type fits each version of it. */
interface Context {
  project: { config: { root: string; isolate?: boolean; env: Record<string, string | undefined> } };
  vitest: { onClose(close: () => Promise<void>): void; onTestsRerun(rerun: () => void): void };
}

interface TestConfig {
  setupFiles?: string | string[];
  sequence?: object;
}

export interface IsolatePlugin {
  name: string;
  config(config: object): void;
  configureVitest(context: Context): Promise<void>;
}

/** Gives each test file, or each worker, a fresh database and its `DATABASE_URL`: `plugins: [isolate()]`. */
export function isolate({ database, per }: IsolateOptions = {}): IsolatePlugin {
  if (per !== undefined && per !== 'file' && per !== 'worker') throw new TypeError('`per` must be "file" or "worker".');
  return {
    name: 'worktree-isolation',

    config(config: { test?: TestConfig }) {
      const { test } = config;
      // Ours must have finished before the project's own, which may open a connection.
      const setupFiles = [join(import.meta.dirname, 'vitest-setup.js'), ...[test?.setupFiles ?? []].flat()];
      config.test = { ...test, setupFiles, sequence: { ...test?.sequence, setupFiles: 'list' } };
    },

    async configureVitest({ project: { config }, vitest }) {
      const { openDesk } = await import('./vitest/desk.js');
      // Files that share their modules share the app's connections too.
      const desk = await openDesk({
        cwd: config.root,
        database,
        per: per ?? (config.isolate === false ? 'worker' : 'file'),
      });
      config.env = { ...config.env, [socketVariable]: desk.path };
      vitest.onTestsRerun(desk.startOver);
      vitest.onClose(desk.close);
    },
  };
}
