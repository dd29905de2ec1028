import * as z from 'zod/mini';
import { randomId } from '../../../../../system/hash.js';
import { type BuildSteps, canGrantSuperuser, Refusal, type Target } from '../../../engine.js';
import { dropRole, roleMark } from '../roles.js';
import { inDatabase, type Server } from '../server.js';
import { identifier } from '../session.js';
import { ownServerHint } from './refusals.js';

const firstOwnOid = 16_384;

/**
 * Prepares a new database and runs steps on it. When they fail for a cause that we can remove, it starts again:
 * with a superuser's rights, or without the role that an earlier build left on the task's own server.
 */
export async function buildWithRights<T>(server: Server, target: Target, { prepare, run }: BuildSteps<T>): Promise<T> {
  const newest = server.isPrivate ? await newestRole(server) : 0;
  for (let grantsSuperuser = false; ; ) {
    await prepare();
    try {
      return await (grantsSuperuser ? asSuperuser(server, target, () => run(true)) : run(false));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.wants === 'superuser' && !grantsSuperuser && canGrantSuperuser(server, target)) {
        grantsSuperuser = true;
        server.progress.notice('That step needs a superuser, so it starts again with temporary superuser rights.');
      } else if (!(await renameOldRole(server, error.takenRole, newest))) throw error;
    }
  }
}

/** Makes the role a superuser for the length of `work`, which may not leave a role behind. */
export function asSuperuser<T>(server: Server, { name, role }: Target, work: () => Promise<T>): Promise<T> {
  const { admin, progress } = server;
  const grantSuperuser = async (): Promise<T> => {
    const isBuiltIn = 'cluster' in server.record;
    const newest = isBuiltIn ? firstOwnOid - 1 : await newestRole(server);
    await admin.run(`ALTER ROLE ${identifier(role)} SUPERUSER`);
    const [outcome] = await Promise.allSettled([work()]);
    await admin.run(`ALTER ROLE ${identifier(role)} NOSUPERUSER`);
    await takeOverSuperuserObjects(server, name);

    const strays = await admin.column(
      z.string(),
      `SELECT rolname FROM pg_roles WHERE oid > $1 AND shobj_description(oid, 'pg_authid') IS DISTINCT FROM $2`,
      [newest, roleMark],
    );
    // On the user's server, someone else may have created it in the same moment.
    if (isBuiltIn) for (const stray of strays) await dropRole(server, stray);
    if (strays.length > 0) {
      const fate = isBuiltIn ? 'was dropped again' : 'is still there';
      throw new Refusal('role', `A step created the role ${strays.join(', ')}, which ${fate}.`, ownServerHint);
    }
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  };
  // One at a time, so that we know who created a role.
  const onWait = progress.waitingFor("another step that has a superuser's rights");
  return admin.withLock('isolate superuser', grantSuperuser, onWait);
}

/** Only a superuser may own these, so they could not pass from a template's role to a task's. */
function takeOverSuperuserObjects(server: Server, name: string): Promise<void> {
  return inDatabase(server, name, async (session) => {
    const objects = await session.column(
      z.string(),
      `SELECT format('EVENT TRIGGER %I', evtname) FROM pg_event_trigger
       UNION ALL SELECT format('FOREIGN DATA WRAPPER %I', fdwname) FROM pg_foreign_data_wrapper`,
    );
    for (const object of objects) await session.run(`ALTER ${object} OWNER TO CURRENT_USER`);
  });
}

async function newestRole({ admin }: Server): Promise<number> {
  return (await admin.column(z.number(), 'SELECT max(oid) FROM pg_roles'))[0] ?? 0;
}

/**
 * Renames a role of an earlier build, so that a migration can create it again, and with it the roles that the failed
 * attempt made. It cannot be dropped while snapshots name it. One that this command made for another database stays.
 */
async function renameOldRole(server: Server, role: string | undefined, newest: number): Promise<boolean> {
  if (!server.isPrivate || role === undefined) return false;
  const { admin, progress } = server;
  const leftOver = 'SELECT FROM pg_roles WHERE rolname = $1 AND oid BETWEEN $2 AND $3';
  if (!(await admin.any(leftOver, [role, firstOwnOid, server.newestRole]))) return false;
  const attempted = await admin.column(z.string(), 'SELECT rolname FROM pg_roles WHERE oid > $1', [newest]);
  for (const name of [role, ...attempted]) {
    await admin.run(`ALTER ROLE ${identifier(name)} RENAME TO ${identifier(`replaced_${randomId(10)}`)}`);
  }
  progress.notice(`The role ${role} was left from an earlier build, so it was renamed and the step starts again.`);
  return true;
}
