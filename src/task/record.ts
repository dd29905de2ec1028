import * as z from 'zod/mini';
import { profileSchema } from '../profile/schema.js';

const strings = z.record(z.string(), z.string());

const worktree = z.object({
  path: z.string(),
  /** The folder that it was made in, which goes with the last task. One that it has been moved to is the user's. */
  root: z.string(),
  /** Its folder under git's `worktrees/`. The name holds the task's id, which proves that it is ours. */
  admin: z.string(),
  branch: z.string(),
  /** Whether we made the branch, and so may delete it. */
  ownsBranch: z.boolean(),
  /** The commit that the task began at, and the ref which that came from. */
  start: z.string(),
  base: z.nullable(z.string()),
  /** Whether the branch follows `base`, a remote branch of its name. */
  tracks: z.boolean(),
  /** Whether that remote branch had commits, when the task began, which the default branch lacked. */
  startedAhead: z.optional(z.boolean()),
  /** `checkedOut`: its files have been at `path`. `complete`: its submodules are in, and git's hook has run. */
  phase: z.enum(['planned', 'checkedOut', 'complete']),
  /** The disk that held the folder. The state folder's is known by that, when a reboot has changed its number. */
  disk: z.optional(z.object({ device: z.number(), isStateDisk: z.boolean() })),
  /** The saved task that the folder is made from. */
  restores: z.optional(z.string()),
  /** We remove only our `own` folder. Another tool made an `adopted` one, and an `abandoned` one has lost its repository. */
  ownership: z.enum(['own', 'adopted', 'abandoned']),
  /** Names the file in git's folder that marks an adopted worktree as the task's. */
  mark: z.optional(z.string()),
  /** Whether it holds untrusted code, and so gets its files and nothing more. */
  untrusted: z.optional(z.boolean()),
  /** The newest commit of its pull request that it has had. */
  pullRequestHead: z.optional(z.string()),
  /** Our lines in the repository's `info/exclude`. */
  excludes: z.array(z.string()),
});

const ports = z.object({
  first: z.number(),
  last: z.number(),
  named: z.record(z.string(), z.number()),
});

/** The built-in cluster of that id, or a server of the user's. */
export const serverSchema = z.union([z.object({ cluster: z.string() }), z.object({ url: z.string() })]);

const databases = z.object({
  server: serverSchema,
  /** The server's URL with the task's user and password, and no database. */
  url: z.string(),
  /** Begins the name of each database, and is the name of the task's role, if it has one. */
  prefix: z.string(),
  ownsRole: z.boolean(),
  /** Every key that the task ever had a database for. */
  keys: z.array(z.string()),
});

/** What we know of one env file, as a hash of each key's value. */
export const envCopySchema = z.object({
  /** Its original in the main checkout, when that was last merged in. */
  base: z.optional(strings),
  /** The values that we put in place of others. */
  given: strings,
  /** Those that we put in its block, if it has one. */
  block: z.optional(strings),
  /** Whether it began as a link, and so not as a copy of its original. */
  wasLink: z.optional(z.boolean()),
});

/** The hash of a small file's contents, and a stamp of its size and times that saves reading it. */
const fileVersion = z.object({ stamp: z.string(), contents: z.optional(z.string()) });

/** The file that a copy comes from, as the last `up` saw it. */
const original = z.extend(fileVersion, {
  /** From the top of the main checkout. */
  from: z.string(),
  /** The copy as we made it. Env files have records of their own. */
  copy: z.optional(fileVersion),
});

/** A port of one of the task's servers. References, secrets, relays and the task's range all follow from these. */
const endpoint = z.object({
  /** The profile's key for it, with which its references begin. */
  root: z.string(),
  /** Which of several servers under that key, as in `${compose.<service>.<innerPort>}`. */
  service: z.optional(z.string()),
  /** The server's usual port, and the task's port that leads there, which it lacks while the range has no room. */
  innerPort: z.number(),
  port: z.optional(z.number()),
  password: z.optional(z.string()),
});

/** A program on the machine, or an image on the task's Docker engine. */
const service = z.union([z.object({ program: z.string() }), z.object({ image: z.string() })]);

const dockerRecord = z.object({
  /** The engine's address. A task stays on its engine, whichever context is current later. */
  host: z.string(),
  /** Begins the name of all that the task has on the engine. It ends with the task's id. */
  project: z.string(),
  /** Set before the first thing is made there. Until then, teardown needs no engine. */
  used: z.optional(z.boolean()),
  /** The image of the task's container, and the pnpm store that it mounts. */
  image: z.optional(z.string()),
  store: z.optional(z.string()),
  /** The compose services that are meant to keep running: those with a port or a health check. */
  serving: z.array(z.string()),
  /** What the compose stack shares with the rest of the machine, in words. */
  shared: z.array(z.string()),
});

const stepResult = z.object({
  /** A hash of each thing that the result depends on. It is current while all of these are the same. */
  key: strings,
  /** The profile's patterns, and the hash of what they matched. */
  inputs: z.array(z.string()),
  contents: z.string(),
  /** The paths that an install is known to read. */
  files: z.optional(z.array(z.string())),
  outputs: z.array(z.string()),
  /** For an install whose folders were seen to be private, the hash of when they were made. */
  birth: z.optional(z.string()),
  /** New each time that it runs. */
  runId: z.string(),
});
const stepResults = z.record(z.string(), stepResult);

export const recordSchema = z.object({
  id: z.string(),
  name: z.string(),
  slug: z.string(),
  createdAt: z.string(),
  state: z.enum(['creating', 'ready', 'failed', 'removing']),
  /** How far teardown has come. */
  teardown: z.optional(z.object({ hasRunSteps: z.boolean(), isSaved: z.boolean() })),
  failure: z.optional(z.object({ code: z.string(), message: z.string(), hint: z.string() })),
  repo: z.object({ id: z.string(), name: z.string(), slug: z.string(), path: z.string() }),

  profile: profileSchema,
  profileFile: z.nullable(z.string()),
  hostEnv: strings,
  /** Its `host` when the profile has none. Logins and stored links depend on that, so it is the default of its day. */
  defaultHost: z.string(),

  worktree,
  ports,
  endpoints: z.array(endpoint),
  /** The servers that we run for the task alone, by their keys in the profile. */
  services: z.record(z.string(), service),
  databases: z.optional(databases),
  docker: z.optional(dockerRecord),
  /** It has a tmux session, on the server with this socket. Null until that server has answered. */
  tmux: z.optional(z.object({ socket: z.nullable(z.string()) })),
  /** Each env file that we wrote, with the hash of our text. Null once someone else has edited it. */
  envFiles: z.record(z.string(), z.nullable(z.string())),
  /** Every key that we have put in the block of an env file. Any other in there was typed by hand. */
  blockKeys: z.optional(z.array(z.string())),
  envCopies: z.optional(z.record(z.string(), envCopySchema)),
  /** By the path of each copy in the task. */
  originals: z.optional(z.record(z.string(), original)),
  /** What outranks the connections and paths in tracked env files, which we never change. It may hold references. */
  blocked: strings,
  /** When its installs and setup steps ran, in milliseconds. */
  runs: z.optional(z.array(z.object({ kind: z.enum(['install', 'setup']), from: z.number(), to: z.number() }))),
  /** The files, or folders of them, that a person had written to before a step did. */
  edited: z.optional(z.array(z.string())),
  /** The ids of the saves from before steps that have yet to be compared with what the steps left. */
  stepSaves: z.optional(z.array(z.string())),
  /** Installs and `setup` steps are under an id of their place in the profile, and `migrate` under its database's key. */
  steps: z.object({ install: stepResults, setup: stepResults, migrate: stepResults }),
});

/** All that a task owns. Each resource is named here before it exists, and stays until it is gone. */
export type TaskRecord = z.output<typeof recordSchema>;
export type EnvCopy = z.output<typeof envCopySchema>;
export type Original = z.output<typeof original>;
export type StepResult = z.output<typeof stepResult>;
export type Endpoint = z.output<typeof endpoint>;
export type ServiceRecord = z.output<typeof service>;
export type DockerRecord = z.output<typeof dockerRecord>;
export type WorktreeRecord = z.output<typeof worktree>;
export type PortsRecord = z.output<typeof ports>;
export type DatabasesRecord = z.output<typeof databases>;
export type ServerRecord = z.output<typeof serverSchema>;

/** A folder in which a profile's commands run: a task's, a spare's, or any other. Only a task is ever saved. */
export type Checkout = Omit<TaskRecord, 'state' | 'createdAt' | 'worktree'> & {
  worktree: Pick<WorktreeRecord, 'path' | 'branch'>;
};

export const isTask = (checkout: Checkout): checkout is TaskRecord => 'state' in checkout;
