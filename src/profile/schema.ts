import * as z from 'zod/mini';

export const profileName = 'isolation.yaml';

const text = z.string().check(z.minLength(1, 'cannot be empty'));
const list = <Item extends z.ZodMiniType>(item: Item) => z.prefault(z.array(item), []);
const about = <Schema extends z.ZodMiniType>(description: string, schema: Schema): Schema =>
  schema.check(z.describe(description));

const matching = (pattern: RegExp, message: string) => z.string().check(z.regex(pattern, message));

const label = matching(/^[A-Za-z][\w-]{0,39}$/, 'must be a letter, then letters, digits, "_" or "-"');
const variableName = matching(/^[A-Za-z_]\w*$/, 'must be letters, digits and "_", with no digit first');
const databaseKey = matching(
  /^[a-z][a-z0-9_]{0,19}$/,
  'must be up to 20 lowercase letters, digits or "_", with a letter first',
);
const innerPath = text.check(z.regex(/^(?![/~])(?!(.*\/)?\.\.(\/|$))/, 'must be a path inside the checkout'));

const variables = z.prefault(
  z.record(variableName, z.pipe(z.union([z.string(), z.number(), z.boolean()]), z.transform(String))),
  {},
);

/** An object that may be written as its one main field alone. */
function withShorthand<Full extends z.ZodMiniType>(short: typeof text, field: string, full: Full) {
  const expand = z.transform((value: string): z.output<Full> => full.parse({ [field]: value }));
  return z.union([z.pipe(short, expand), full]);
}

const patterns = z.array(text).check(z.minLength(1, 'needs at least one pattern'));
const outputs = about('Files and folders that it makes. It runs again when one is missing.', z.optional(patterns));

const stepFields = {
  run: about('A shell command.', text),
  inputs: about('Files and patterns. The result is reused until their contents change.', z.optional(patterns)),
};
const step = withShorthand(text, 'run', z.strictObject(stepFields));
const setupOutputs = about('All that it makes. With `inputs`, they are cached for new tasks.', z.optional(patterns));
const setupStep = withShorthand(text, 'run', z.strictObject({ ...stepFields, outputs: setupOutputs }));

const worktree = z.strictObject({
  root: about('Where tasks live, from the main checkout.', z.prefault(text, '../${repo.name}.worktrees')),
  base: about(
    "What new branches start from: fresh (origin's default branch), head or a ref.",
    z.prefault(text, 'fresh'),
  ),
  branch: about("The name of a task's branch.", z.prefault(text, '${task.name}')),
  include: about('Ignored files and folders to copy, on top of .worktreeinclude.', z.optional(z.array(text))),
});

const install = z.strictObject({
  install: about('The install command. Default: a frozen install that fits the lockfile.', z.optional(text)),
  cwd: about('Where it runs, from the top of the task.', z.optional(innerPath)),
  inputs: about('More files and patterns whose change runs it again.', z.optional(patterns)),
  outputs,
  store: about("pnpm's store. Default: its own shared one.", z.optional(text)),
  import: about(
    'copy, the default: private clones or copies from the store. auto: allows shared hard links.',
    z.optional(z.enum(['auto', 'copy'])),
  ),
});

const postgres = z.strictObject({
  server: about(
    'shared: the built-in server. task: a built-in server for each task. Or the URL of a server of yours.',
    z.prefault(text, 'shared'),
  ),
  image: about('A Docker image that runs the built-in server, in place of `bin`.', z.optional(text)),
  bin: about('The folder of the Postgres programs that run the built-in server.', z.optional(text)),
});

const database = z.strictObject({
  from: about('The URL of a database to start as a copy of. It is only read.', z.optional(text)),
  migrate: about('Builds the schema.', z.optional(step)),
  seed: about('Fills a new database.', z.optional(step)),
});

const envFile = withShorthand(innerPath, 'path', z.strictObject({ path: innerPath, env: variables }));

const portNumber = z.int().check(z.gte(1, 'must be a port number'), z.lte(65_535, 'must be a port number'));

const devServer = withShorthand(
  text,
  'run',
  z.strictObject({
    run: about('A shell command that keeps running.', text),
    cwd: about('Where it runs, from the top of the task.', z.optional(innerPath)),
    env: variables,
    port: about('One of `ports`. Sets PORT, and the process is ready once it listens there.', z.optional(label)),
    fixedPort: about(
      'The port that a Node server has in its code. It listens on `port` instead.',
      z.optional(portNumber),
    ),
    ready: about(
      'An HTTP path that must answer before the process is ready.',
      z.optional(text.check(z.regex(/^\//, 'must begin with "/"'))),
    ),
    autostart: about('false: it is started only when it is named or needed.', z.optional(z.boolean())),
    needs: about('Processes that must be ready first.', list(label)),
    timeout: about(
      'How many seconds it may take to be ready.',
      z.prefault(z.number().check(z.gt(0, 'must be above 0')), 120),
    ),
  }),
);

const sharedEntry = z.union([
  portNumber,
  matching(/^([A-Za-z_]\w*|([\w.-]+|\[[\da-f:]+\]):\d{1,5})$/i, 'must be a variable, a port or host:port'),
]);

const redis = z.strictObject({ image: z.optional(text), password: z.optional(z.boolean()) });

const container = z.strictObject({
  image: about('The image to run. It needs /bin/sh.', z.optional(text)),
  build: about('A Dockerfile, in place of `image`.', z.optional(innerPath)),
  context: about("The folder that `build` may copy from. Default: the Dockerfile's.", z.optional(innerPath)),
  ports: about("The port inside that each of the task's ports reaches.", z.prefault(z.record(label, portNumber), {})),
});

const serviceName = matching(/^\w[\w.-]*$/, 'must be the name of a compose service');

const compose = z.strictObject({
  files: about(
    "The project's compose files, or ready-made ones like isolate:mail. Default: those that Compose would find.",
    z.optional(z.array(text).check(z.minLength(1, 'needs at least one file'))),
  ),
  services: about('Which to run for each task.', z.array(serviceName).check(z.minLength(1, 'needs a service'))),
});

/** Next before 16.5 trusts only one level under `localhost`, and from 16.2 blocks hot reloading for any other host. */
export const defaultHost = '${task.slug}-${repo.slug}.localhost';

export const profileSchema = z.strictObject({
  worktree: z.prefault(worktree, {}),
  ports: about("Named slots in the task's port range.", z.prefault(z.array(label), ['web'])),
  host: about("The host in the task's URLs.", z.prefault(text, defaultHost)),
  dependencies: about(
    'One install, or a list. false turns it off.',
    z.prefault(z.union([z.boolean(), install, z.array(install)]), true),
  ),
  postgres: z.prefault(postgres, {}),
  databases: about("The task's databases.", z.prefault(z.record(databaseKey, z.prefault(database, {})), {})),
  redis: about("A Redis of the task's own.", z.optional(z.union([z.boolean(), redis]))),
  container: about('Where the install, steps, processes and `exec` run.', z.optional(container)),
  compose: about('A compose stack for each task.', z.optional(compose)),
  env: about("The task's variables.", variables),
  envFiles: about("The files that get the task's variables.", z.prefault(z.array(envFile), ['.env.local'])),
  shared: about('Variables, ports and addresses that tasks may use unchanged.', list(sharedEntry)),
  setup: about('Steps that run after the install.', list(setupStep)),
  teardown: about('Steps that run before the task is removed.', list(step)),
  processes: about('Dev servers, for `start`.', z.prefault(z.record(label, devServer), {})),
  doctor: z.optional(
    z.strictObject({ accept: about('Findings that are no fault, as `doctor` names them.', list(text)) }),
  ),
  spares: about(
    'How many checkouts and sets of databases to prepare ahead of time. Default: 1 to 5, by the recent demand.',
    z.optional(z.int().check(z.gte(0, 'must be from 0 to 9'), z.lte(9, 'must be from 0 to 9'))),
  ),
});

/** Parsing a parsed profile gives it back unchanged, which lets a task's record hold one. */
export type Profile = z.output<typeof profileSchema>;
export type DevServer = z.output<typeof devServer>;
export type Step = z.output<typeof step>;
export type InstallSpec = z.output<typeof install>;

/** The keys that give a task a server of its own, with `host`, `port`, `password` and `url` as references. */
export const serviceSettings: Record<string, (profile: Profile) => boolean | { password?: boolean } | undefined> = {
  redis: (profile) => profile.redis,
};

/** `dependencies` as a list, however it was written. */
export function declaredInstalls({ dependencies }: Pick<Profile, 'dependencies'>): InstallSpec[] {
  if (typeof dependencies === 'boolean') return dependencies ? [{}] : [];
  return [dependencies].flat();
}
