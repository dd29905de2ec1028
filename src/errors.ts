import { dirname } from 'node:path';

/** Every way an operation can fail, with the exit status of the command: 1 failed, 2 bad usage, 3 refused. */
const exitStatuses = {
  usage: 2,
  invalid_name: 2,
  invalid_profile: 2,
  invalid_file: 2,
  not_a_repository: 2,
  task_not_found: 2,
  unknown_ref: 2,
  unsaved_work: 3,
  in_the_way: 3,
  fenced: 3,
  task_not_ready: 1,
  step_failed: 1,
  command_not_found: 1,
  git_failed: 1,
  too_many_tasks: 1,
  ports_exhausted: 1,
  port_in_use: 1,
  process_failed: 1,
  postgres_missing: 1,
  postgres_failed: 1,
  redis_failed: 1,
  docker_unavailable: 1,
  container_failed: 1,
  state_unreadable: 1,
  state_too_new: 1,
  disk_full: 1,
  not_writable: 1,
  unexpected: 1,
} as const;

export type ErrorCode = keyof typeof exitStatuses;

export class IsolateError extends Error {
  override readonly name = 'IsolateError';
  readonly code: ErrorCode;
  /** The next step, often a command to paste. */
  readonly hint: string;

  constructor(code: ErrorCode, message: string, hint: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
    this.hint = hint;
  }

  get exitStatus(): number {
    return exitStatuses[this.code];
  }
}

/** The `code` that Node and Postgres put on their errors. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || (codeOf(error) ?? error.name) : String(error);
}

/** The file that one of Node's errors is about. Of a copy or a move, that is the target. */
export function pathOf(error: unknown): string | undefined {
  const { dest, path } = Object(error) as { dest?: unknown; path?: unknown };
  const file = dest ?? path;
  return file === undefined ? undefined : String(file);
}

export function diskFull(cause: unknown, folder: string | undefined): IsolateError {
  const message = `${folder ? `The disk that holds ${folder}` : 'A disk'} is full: ${messageOf(cause)}`;
  return new IsolateError('disk_full', message, 'Free some space there, then run the command again.', { cause });
}

/** Gives any failure a code and a next step. */
export function explain(error: unknown): IsolateError {
  const message = messageOf(error);
  const [code = '', path] = [codeOf(error), pathOf(error)];
  if (/no space left on device|disk quota exceeded/i.test(message) && code !== 'disk_full') {
    return diskFull(error, path && dirname(path));
  }
  if (['EACCES', 'EPERM', 'EROFS'].includes(code)) {
    const hint =
      code === 'EROFS'
        ? 'Mount that disk for writing, or let your sandbox write there, then run the command again.'
        : 'Fix the permissions of that path, then run the command again.';
    return new IsolateError('not_writable', message, hint, { cause: error });
  }
  if (error instanceof IsolateError) return error;
  if (message.includes('uv_cwd')) {
    const hint = 'Go to the main checkout with `cd`, then run the command again.';
    return new IsolateError('usage', 'The current folder no longer exists.', hint, { cause: error });
  }
  return new IsolateError('unexpected', message, 'Run the command again. If it fails the same way, report a bug.', {
    cause: error,
  });
}

/** A failure of the moment, which says nothing against the task that met it. */
export class TemporaryError extends IsolateError {}

/** Gives undefined if the action fails with one of these codes, and throws any other error. */
export function tolerating<T>(codes: string[], action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (codes.includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** For `catch`: gives undefined for an error of that code, and throws any other. */
export const ignoring =
  (code: string) =>
  (error: unknown): undefined => {
    if (codeOf(error) !== code) throw error;
  };
