import { createReadStream } from 'node:fs';
import { text } from 'node:stream/consumers';
import { IsolateError } from '../../../../../errors.js';
import { entryAt } from '../../../../../system/files.js';
import { redact } from '../../../../../system/secrets.js';
import { Refusal, type StepTools } from '../../../engine.js';
import { clusterOf, logFile } from '../built-in/running.js';
import type { Server } from '../server.js';
import { ServerFull } from '../session.js';

export const ownServerHint =
  'Roles belong to a whole server, and this one is shared. Set `postgres.server: task` in the profile, then tear the task down and make it again.';

/** How node-postgres, postgres.js and psql begin an error of the server's. */
const printedError = /(?:^error|PostgresError|ERROR): +(.{1,1000})/gm;
// Tools that print the error as JSON put a backslash before each quote.
const missingExtension = /extension \\?"([^"\\]+)\\?" is not available|extension control file .*\/([^/]+)\.control/;
const takenRole = /role \\?"([^"\\]+)\\?" already exists/;
const aboutRoles =
  /permission denied to (create|drop|grant|rename) role|must have (createrole|admin option)|must be superuser to create \w*\s?(super)?users|role \\?"[^"]+" (already exists|does not exist)(?!, skipping)/i;
const aboutConnections = /too many clients already|remaining connection slots are reserved/;
const aboutSuperusers = /permission denied (to|for language) |must be superuser|only superuser/i;

/** Diagnoses a failure with what a built-in server logs about a database from now on. Some tools keep errors to themselves. */
export function watchErrors(server: Server, database: string): ReturnType<StepTools['watchErrors']> {
  const path = 'cluster' in server.record ? logFile(clusterOf(server.record.cluster)) : undefined;
  const start = path === undefined ? undefined : entryAt(path)?.size;
  return async (failure, output) => {
    const log = path && start !== undefined ? await text(createReadStream(path, { start })).catch(() => '') : '';
    const errors = log.split('\n').flatMap((line) => line.split(` ${database}: ERROR:  `)[1] ?? []);
    const lastLogged = errors.at(-1);
    return diagnose(server, failure, output, lastLogged && redact(lastLogged));
  };
}

/** Adds what the server said to a step's failure, and where a setting would cure it, names that. */
export function diagnose(server: Server, failure: IsolateError, output: string, logged?: string): IsolateError {
  // Tools go on after errors that they expect, so the last one is the cause.
  const last = logged ?? [...output.matchAll(printedError)].at(-1)?.[1];
  const evidence = `${last ?? ''}\n${output}`;
  const isNews = last !== undefined && !failure.message.includes(last);
  const message = isNews ? `${failure.message}\nPostgres said: ${last}` : failure.message;
  const isBuiltIn = 'cluster' in server.record;

  if (aboutConnections.test(evidence)) return new ServerFull(`${message}\nPostgres had no connection left for it.`);
  const [, named, filed] = missingExtension.exec(evidence) ?? [];
  if (named ?? filed) {
    const setting = isBuiltIn ? '`postgres.bin` or `postgres.image`' : '`postgres.server`';
    const hint = `This Postgres lacks the extension ${named ?? filed}. Install it, or set ${setting} in the profile to one that has it, then tear the task down and make it again.`;
    return new Refusal('extension', message, hint);
  }
  if (aboutRoles.test(evidence)) {
    return new Refusal('role', message, server.isPrivate ? failure.hint : ownServerHint, takenRole.exec(evidence)?.[1]);
  }
  if (aboutSuperusers.test(evidence) && !server.isSuperuser) {
    const hint = `That needs a superuser, and ${server.user} is none. Set \`postgres.server: task\` or \`shared\` in the profile, then tear the task down and make it again.`;
    return new Refusal('superuser', message, hint);
  }
  if (aboutSuperusers.test(evidence)) return new Refusal('superuser', message, failure.hint);
  return isNews ? new IsolateError(failure.code, message, failure.hint) : failure;
}
