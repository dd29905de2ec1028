import { basename, dirname } from 'node:path';
import * as z from 'zod/mini';
import { earlyValues, referencePattern } from '../profile/references.js';
import { declaredInstalls, defaultHost, profileSchema } from '../profile/schema.js';
import { composeEndpoint } from '../profile/services.js';
import { resolveUserPath } from '../system/files.js';
import { hash } from '../system/hash.js';
import type { StepResult } from './record.js';

// The one migration. It only reads: each file takes format 2 in one step when it is next saved, so a crash loses nothing.

const strings = z.record(z.string(), z.string());
const oldStep = z.object({ key: z.string(), inputs: z.array(z.string()), contents: z.string() });
const oldTask = z.looseObject({
  id: z.string(),
  name: z.string(),
  slug: z.string(),
  cleared: z.optional(z.boolean()),
  repo: z.object({ id: z.string(), name: z.string(), slug: z.string(), path: z.string() }),
  profile: profileSchema,
  hostEnv: strings,
  worktree: z.looseObject({
    path: z.string(),
    device: z.optional(z.number()),
    isOnStateDisk: z.optional(z.boolean()),
    furnished: z.optional(z.boolean()),
    adopted: z.optional(z.string()),
  }),
  ports: z.looseObject({ services: z.optional(z.record(z.string(), z.number())) }),
  postgres: z.optional(z.looseObject({})),
  redis: z.optional(z.unknown()),
  docker: z.optional(z.looseObject({ image: z.optional(z.string()), published: z.array(z.string()) })),
  done: z.record(z.string(), oldStep),
});
type OldTask = z.output<typeof oldTask>;

const oldDefaultHost = '${task.slug}.${repo.slug}.localhost';

/** Gives what versions 0.1 and 0.2 stored at `path` the shape of format 2. Most kinds of file have it already. */
export function fromFormat1(path: string, data: unknown): unknown {
  const kind = basename(dirname(path));
  if (kind === 'tasks') return taskFrom(oldTask.parse(data));
  const { wish, strangers, ...rest } = z.looseObject({}).parse(data);
  if (basename(path) === 'trust.json') return { ...rest, untrustedCommits: strangers };
  if (kind !== 'spares') return data;
  // A checkout's packages may be links into a store, so it is only good for discarding.
  return { ...rest, spec: wish, key: '', install: undefined };
}

function taskFrom(old: OldTask): unknown {
  const { id, worktree, ports, done, postgres, profile } = old;
  const { device, furnished, adopted } = worktree;
  const stepsOf = (prefix: string, key: (hash: string) => object): object =>
    Object.fromEntries(
      Object.entries(done)
        .filter(([name]) => name.startsWith(prefix))
        .map(([name, step]) => [name.slice(prefix.length), { ...step, key: key(step.key), outputs: [], runId: '' }]),
    );
  const slots = new Set([...Object.keys(ports.services ?? {}), ...(old.docker?.published ?? [])]);
  return {
    ...old,
    teardown: old.state === 'removing' ? { hasRunSteps: 'teardown' in done, isSaved: old.cleared === true } : undefined,
    defaultHost: profile.host === oldDefaultHost ? oldDefaultHost : defaultHost,
    worktree: {
      root: dirname(worktree.path),
      ...worktree,
      phase: device === undefined ? 'planned' : furnished ? 'complete' : 'checkedOut',
      disk: device === undefined ? undefined : { device, isStateDisk: worktree.isOnStateDisk === true },
      ownership: adopted === undefined ? 'own' : adopted === id ? 'abandoned' : 'adopted',
      mark: adopted,
    },
    endpoints: [...slots].map((slot) => ({
      ...(composeEndpoint(slot) ?? { root: 'redis', innerPort: 6379 }),
      port: ports.services?.[slot],
    })),
    services: old.redis ? { redis: old.redis } : {},
    databases: postgres,
    steps: {
      install: done.dependencies ? { [hash(['.', 0], 8)]: installFrom(old, done.dependencies) } : {},
      setup: stepsOf('setup ', (step) => ({ step, after: hash(''), outputs: hash([]) })),
      migrate: stepsOf('databases.', (step) => ({ step })),
    },
  };
}

const usualInstalls = [
  ...['npm ci', 'npm install --no-package-lock', 'yarn install', 'yarn install --immutable', 'bun install --no-save'],
  ...['pnpm', 'yarn', 'bun'].flatMap((name) => [`${name} install --frozen-lockfile`, `${name} install --no-lockfile`]),
];
const pnpmOptions = [
  '',
  ' --config.confirmModulesPurge=false',
  ' --config.confirmModulesPurge=false --ignore-workspace',
];
const packageFolders = ['node_modules', 'node_modules/.pnpm', 'node_modules/.package-lock.json'];

/**
 * An upgrade alone must replace no package. The old key is one hash, so its parts are found again by trying each command
 * and each set of folders that it can have had. If none fits, Node or the store has changed, and the install runs again.
 */
function installFrom(old: OldTask, { key, inputs, contents }: z.output<typeof oldStep>): StepResult {
  const { profile, repo, docker } = old;
  const [spec = {}] = declaredInstalls(profile);
  const values = earlyValues(old);
  const store = spec.store?.replace(referencePattern, (_, name: string) => values[name] ?? '');
  const setting = (name: string, value: string): object => ({
    [`npm_config_${name}`]: value,
    [`pnpm_config_${name}`]: value,
  });
  const inStore = store ? setting('store_dir', resolveUserPath(repo.path, store)) : {};
  const platform = profile.container ? docker?.image : process.versions.modules;
  const settings = [{ ...inStore, ...(spec.import === 'copy' && setting('package_import_method', 'copy')) }, platform];
  const commands = (spec.install ? [spec.install] : usualInstalls).flatMap((run) =>
    pnpmOptions.map((options) => run + options),
  );
  for (let present = 7; present >= 0; present--) {
    const installed = packageFolders.map((_, bit) => Boolean(present & (1 << bit)));
    const command = commands.find((run) => hash([run, contents, settings, installed]) === key);
    if (command === undefined) continue;
    const outputs = packageFolders.filter((_, bit) => installed[bit]);
    const parts = { command: hash(command), platform: hash([inStore, platform]) };
    return { key: parts, inputs, contents, outputs, runId: '' };
  }
  return { key: { step: '' }, inputs, contents, outputs: [], runId: '' };
}
