import type { ErrorCode } from './errors.js';
import type { OnProgress } from './progress.js';

export interface Options {
  /** Any folder of the repository. Default: the current one. */
  cwd?: string;
  onProgress?: OnProgress;
}

export interface TaskOptions extends Options {
  /** Default: the task that contains `cwd`. */
  name?: string;
}

export type TaskState = 'creating' | 'ready' | 'untrusted' | 'failed' | 'missing' | 'removing';

export interface ProcessInfo {
  state: 'running' | 'stopped';
  url: string | null;
  /** Why it is stopped, when nobody asked it to. */
  failure?: string;
}

/** A task without its secrets. */
export interface TaskSummary {
  name: string;
  /** The main checkout. */
  repo: string;
  path: string;
  /** Null on a detached HEAD. */
  branch: string | null;
  /** What the branch was cut from. Null for one that already existed. */
  base: string | null;
  state: TaskState;
  createdAt: string;
  ports: Record<string, number>;
  portRange: { first: number; last: number };
  urls: Record<string, string>;
  databases: Record<string, { name: string }>;
  processes: Record<string, ProcessInfo>;
  /** Why the task is `failed`. */
  failure?: { code: ErrorCode | (string & {}); message: string; hint: string };
}

export interface ServiceInfo {
  /** `unknown` when its Docker engine does not answer. */
  state: 'running' | 'unhealthy' | 'stopped' | 'unknown';
  /** Each of its ports, with the loopback port that reaches it: `{ 1025: 20019 }`. */
  ports: Record<string, number>;
}

export interface TaskInfo extends TaskSummary {
  /** `container`, each service under its key, and each compose service. */
  services: Record<string, ServiceInfo>;
  databases: Record<string, { name: string; url: string }>;
  env: Record<string, string>;
  /** What is behind the task's files: `files`, `dependencies`, `setup`, `databases.<key>` or `processes.<name>`. */
  stale: string[];
  /** What the caller should know about this run. */
  notices: string[];
}

/** Disposing tears the task down. Whatever it still holds is saved for `recover`. */
export interface Task extends TaskInfo, AsyncDisposable {}

/** What a torn-down task left for `recover`. */
export interface SavedTask {
  id: string;
  name: string;
  branch: string | null;
  savedAt: string;
  /** Null for work, which stays until it is recovered or discarded. */
  expiresAt: string | null;
  /** The uncommitted work. */
  work: string[];
  ignoredFiles: string[];
  /** The size of its files. Nothing is measured in a dry run. */
  bytes: number;
  /** The refs that hold its commits. */
  refs: string[];
}

export interface RemovedTask {
  name: string;
  path: string;
  branch: string | null;
  /** Whether the folder stays, with the tool that made it. */
  adopted: boolean;
  branchDeleted: boolean;
  databases: string[];
  /** Its container, services and compose services, which went with their data. */
  services: string[];
  volumes: string[];
  /** How many processes were ended. */
  processes: number;
  saved: SavedTask | null;
}

export interface CommandResult {
  /** 128 plus the signal's number when a signal ended it. */
  exitCode: number;
  /** Empty unless the output was captured. */
  stdout: string;
  stderr: string;
}

/** What is prepared for the next tasks. */
export interface Spares {
  checkouts: number;
  databases: number;
  /** What they take on disk, leaving out files that share their bytes with pnpm's store. */
  bytes: number;
}
