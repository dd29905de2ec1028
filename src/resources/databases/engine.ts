import { IsolateError } from '../../errors.js';
import type { OnWait, Progress } from '../../progress.js';
import type { Cluster } from '../../task/clusters.js';
import type { Finding } from '../../task/finding.js';
import type { DatabasesRecord, ServerRecord, TaskRecord } from '../../task/record.js';
import type { DownContext, ProjectContext } from '../../task/resource.js';
import type { BuildMetadata, DatabaseEntry, Label } from './label.js';
import type { Migrations } from './migrations/appended.js';
import type { Contents, Written } from './migrations/contents.js';

// What a kind of database server must offer. All else in this folder works through these, and holds no SQL.

export interface DatabaseEngine {
  serves(server: ServerRecord): boolean;
  /** Names the server, the login and the databases of a task. A task stays on the server that it began on. */
  plan(task: DatabasesDraft, progress: Progress): Promise<DatabasesRecord>;
  /** Spells out each part of a URL that the profile has under `setting`, or refuses it. */
  completeUrl(text: string, setting: string): string;
  /** Starts a built-in server that is down. */
  start(server: ServerRecord, progress: Progress): Promise<void>;
  /** `mayRestart` lets an idle built-in server take this version's settings. */
  connect(server: ServerRecord, progress: Progress, mayRestart?: boolean): Promise<DatabaseServer>;
  /** Loads the code that `connect` and `release` need. */
  preload(): Promise<unknown>;
  /** Removes a task's share of a built-in server. `dropOwn` is for one that holds others' databases too. */
  release(context: DownContext, databases: DatabasesRecord, dropOwn: () => Promise<string[]>): Promise<string[]>;
  processOf(cluster: Cluster): Promise<{ pid: number } | undefined>;
  check(project: ProjectContext): Promise<Finding[]>;
  collect(): Promise<void>;
  /** Gives the number of built-in servers that were running. */
  shutDown(): Promise<number>;
}

export type DatabasesDraft = Pick<TaskRecord, 'id' | 'name' | 'slug' | 'repo' | 'profile' | 'hostEnv' | 'databases'>;

/** A database to copy, and the role that owns what is in it. */
export interface Source {
  name: string;
  role: string;
  bytes: number;
  /** Whether it may have sessions, which must end before it can be copied. */
  inUse?: boolean;
}

/** A database that a step works on, and the role that it connects as. */
export interface Target {
  name: string;
  role: string;
  url: string;
}

/** Holds locks on the server, which end with it. */
export interface Connection {
  url: string;
  isOpen: boolean;
  lock(name: string): Promise<void>;
  withLock<T>(name: string, work: () => Promise<T>, onWait?: OnWait): Promise<T>;
  withSharedLock<T>(name: string, work: () => Promise<T>, onWait?: OnWait): Promise<T>;
  ifUnlocked<T>(name: string, work: () => Promise<T>): Promise<T | undefined>;
  breakLock(name: string): Promise<void>;
  /** Whether it keeps Node from exiting. */
  holdProcess(holds: boolean): void;
  close(): Promise<void>;
}

/** A server, reached as the user who creates databases on it. Disposing closes `admin`. */
export interface DatabaseServer extends AsyncDisposable {
  record: ServerRecord;
  admin: Connection;
  version: number;
  user: string;
  isSuperuser: boolean;
  createsRoles: boolean;
  /** Whether it serves one task alone, which then works as its administrator and needs no role. */
  isPrivate: boolean;

  list(prefix?: string): Promise<DatabaseEntry[]>;
  find(name: string): Promise<DatabaseEntry | undefined>;
  sizeOf(name: string): Promise<number>;
  /** One that only `owner` can open: an empty one, or a copy in which all is the owner's. */
  create(name: string, owner: string, source?: Source): Promise<void>;
  /** Fills an empty one from a database of the user's. Gives the names of the settings that we may not make. */
  import(url: string, target: Target): Promise<string[]>;
  /** The statement with which a superuser lets us make these settings. */
  grantFor(settings: string): string;
  label(name: string, label: Label | { isolateTemplate: string; bytes: number; history: BuildMetadata }): Promise<void>;
  /** Shuts everyone out, so that it can be copied at any time. A template is also taken from its role. */
  seal(name: string, template?: { role: string }): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  /** Gives `draft` the name of a database, which becomes `retired`. That is kept if it gets a label, and otherwise dropped. */
  swap(names: { draft: string; name: string; retired: string }, label?: object): Promise<void>;
  /** The caller has proved that the database is ours. */
  drop(name: string): Promise<void>;
  /** Writes out what has been made, so that no later command waits for it. */
  flush(): Promise<void>;
  /** Fails unless so many more connections fit. */
  requireRoom(wanted?: number): Promise<void>;
  /** The database of each connection from one of these ports, other than those that `role` is meant to have. */
  sessionsFrom(ports: number[], own: string[], role: string): Promise<Map<number, string>>;

  /** Creates a role, or gives the one that is there this password. */
  putRole(role: string, password: string): Promise<void>;
  ensureRole(role: string, password: string): Promise<void>;
  /** With all that it owns. Says whether it could go. */
  dropRole(role: string, options?: { mayStay: boolean }): Promise<boolean>;
  /** Renames databases, and with `login` their role, all at once. */
  handOver(names: [from: string, to: string][], login?: { from: string; to: string; password: string }): Promise<void>;

  /** Loads what it takes to run `migrate` and `seed`. */
  steps(): Promise<StepTools>;
}

export type NameFilter = (database: string) => boolean;
export type ReadText = (text: string, origin: string) => void;
export type BuildSteps<T> = { prepare(): Promise<void>; run(asSuperuser: boolean): Promise<T> };

export interface StepTools {
  /** Runs steps on a new database, and starts again when they fail for a cause that it can remove. */
  build<T>(target: Target, steps: BuildSteps<T>): Promise<T>;
  asSuperuser<T>(target: Target, work: () => Promise<T>): Promise<T>;
  inspect(name: string, migrations: Migrations, table?: string): Promise<Contents>;
  /** Gives a way to ask whether anyone has connected since to a database that `counts`. */
  watchConnections(counts: NameFilter): Promise<() => Promise<boolean>>;
  /** Gives a way to add what the server has said since to a step's failure. */
  watchErrors(name: string): (failure: IsolateError, output: string) => Promise<IsolateError>;
  /** Marks this moment, for the next two. */
  now(): Promise<string>;
  readWritten(name: string, since: string, read: ReadText): Promise<void>;
  addedTo(name: string, label: Label | undefined): Promise<Written>;
}

export const canGrantSuperuser = (server: Pick<DatabaseServer, 'isSuperuser' | 'user'>, { role }: Target): boolean =>
  server.isSuperuser && role !== server.user;

/** A step failed for want of something that the server did not give it. */
export class Refusal extends IsolateError {
  readonly wants: 'extension' | 'role' | 'superuser';
  /** The role that it could not create, because there is one of that name. */
  readonly takenRole: string | undefined;

  constructor(wants: Refusal['wants'], message: string, hint: string, takenRole?: string) {
    super('step_failed', message, hint);
    this.wants = wants;
    this.takenRole = takenRole;
  }
}
