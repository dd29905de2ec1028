import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto';
import { identifier, literal, type Server } from './server.js';

export async function roleExists({ admin }: Server, role: string): Promise<boolean> {
  return (await admin.run('SELECT 1 FROM pg_roles WHERE rolname = $1', [role])).length > 0;
}

/** Creates a role that can log in and create databases, or gives the one that is there this password. */
export async function putRole(server: Server, role: string, password: string): Promise<void> {
  const name = identifier(role);
  const login = `LOGIN PASSWORD ${literal(verifierFor(password))}`;
  if (await roleExists(server, role)) {
    await server.admin.run(`ALTER ROLE ${name} ${login}`);
    return;
  }
  // Short of a superuser, only a member of a role may give it databases, drop them and end its sessions.
  const membership = server.isSuperuser ? '' : `GRANT ${name} TO CURRENT_USER`;
  await server.admin.run(`CREATE ROLE ${name} CREATEDB ${login}; ${membership}`);
}

/** The form in which Postgres stores a password (RFC 5803). Sending it keeps the password out of the server's log. */
function verifierFor(password: string): string {
  const salt = randomBytes(16);
  const salted = pbkdf2Sync(password, salt, 4096, 32, 'sha256');
  const key = (name: string): Buffer => createHmac('sha256', salted).update(name).digest();
  const stored = createHash('sha256').update(key('Client Key')).digest('base64');
  return `SCRAM-SHA-256$4096:${salt.toString('base64')}$${stored}:${key('Server Key').toString('base64')}`;
}
