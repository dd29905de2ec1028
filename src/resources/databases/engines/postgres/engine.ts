import type { DatabaseEngine } from '../../engine.js';
import { postmasterOf } from './built-in/running.js';
import { ensureRunning } from './built-in/wake.js';
import { completeUrl } from './complete-url.js';

export const postgres: DatabaseEngine = {
  serves: (server) => 'cluster' in server || server.url.startsWith('postgres'),
  plan: async (...args) => (await import('./plan.js')).planPostgres(...args),
  completeUrl,
  start: ensureRunning,
  processOf: postmasterOf,
  connect: async (...args) => (await import('./connect.js')).connect(...args),
  preload: () => Promise.all([import('./connect.js'), import('./release.js')]),
  release: async (...args) => (await import('./release.js')).releasePostgres(...args),
  check: async (project) => (await import('./check.js')).checkPostgres(project),
  collect: async () => (await import('./release.js')).releaseUnusedServers(),
  shutDown: async () => (await import('./release.js')).shutDownServers(),
};
