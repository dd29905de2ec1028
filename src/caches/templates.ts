import { rmSync } from 'node:fs';
import * as z from 'zod/mini';
import { codeOf } from '../errors.js';
import type { Progress } from '../progress.js';
import {
  commentOn,
  createDatabase,
  disconnect,
  dropDatabase,
  findDatabase,
  type Source,
  sizeOf,
} from '../resources/postgres/databases.js';
import { dropRole } from '../resources/postgres/release.js';
import { putRole } from '../resources/postgres/roles.js';
import { identifier, type Server, withServer } from '../resources/postgres/server.js';
import { urlFor } from '../resources/postgres/urls.js';
import { serverSchema } from '../state/record.js';
import { readRepoEntry, repoFolder } from '../state/repo.js';
import { readState, writeState } from '../state/store.js';
import { namesIn } from '../system/files.js';
import { hash, randomId } from '../system/hash.js';

/** A step whose result is cached: a migration, or a seed on top of one. */
export interface Layer {
  /** Covers all that decides the result, the layers below included. */
  key: string;
  below: Layer | undefined;
  /** Runs the step against the database of this name and URL. If it throws, nothing is cached. */
  build(name: string, url: string): Promise<void>;
}

const recordSchema = z.object({ name: z.string(), server: serverSchema });
const readyPattern = /^isolate template of (\d+) bytes$/;

/** The templates of one repository on one server. */
export class Templates {
  readonly #server: Server;
  readonly #repoId: string;

  constructor(server: Server, repoId: string) {
    this.#server = server;
    this.#repoId = repoId;
  }

  /** Lends the layer's template to `use`, building it first if nobody has. */
  use<T>(layer: Layer, use: (source: Source) => Promise<T>): Promise<T> {
    const name = this.#nameOf(layer);
    return this.#server.admin.withLock(name, async () => use((await this.#ready(name)) ?? (await this.#build(layer))));
  }

  async has(layer: Layer): Promise<boolean> {
    return (await this.#ready(this.#nameOf(layer))) !== undefined;
  }

  #nameOf({ key }: Layer): string {
    const { version, user, record } = this.#server;
    return `isolate_template_${readRepoEntry(this.#repoId)?.scope}_${hash([key, version, user, record])}`;
  }

  /** A role of the template's name owns what is in it, so that a copy can pass to its task in one statement. */
  #roleOf(name: string): string {
    return this.#server.createsRoles ? name : this.#server.user;
  }

  async #ready(name: string): Promise<Source | undefined> {
    const bytes = readyPattern.exec((await findDatabase(this.#server, name))?.comment ?? '')?.[1];
    return bytes === undefined ? undefined : { name, role: this.#roleOf(name), bytes: Number(bytes) };
  }

  async #build(layer: Layer): Promise<Source> {
    const server = this.#server;
    const name = this.#nameOf(layer);
    const role = this.#roleOf(name);
    writeState(recordPath(this.#repoId, name), { name, server: server.record });
    await dropDatabase(server, name);
    // A new password shuts out the migration of an earlier attempt, should that still be running.
    const login = server.createsRoles ? { user: role, password: randomId(32) } : undefined;
    if (login) await putRole(server, role, login.password);
    try {
      const create = (source?: Source): Promise<void> => createDatabase(server, name, role, source);
      await (layer.below ? this.use(layer.below, create) : create());
      await layer.build(name, urlFor(server.admin.url, { ...login, database: name }));
    } catch (error) {
      // The first failure is the news. What cannot go now keeps its record, and goes later.
      await dropTemplate(server, this.#repoId, name).catch(() => {});
      throw error;
    }
    // Any session in a template blocks copying it. And the role must not own it, or it would pass to the first task.
    await server.admin.run(
      `ALTER DATABASE ${identifier(name)} ALLOW_CONNECTIONS false;
       ALTER DATABASE ${identifier(name)} OWNER TO CURRENT_USER;
       ${login ? `ALTER ROLE ${identifier(role)} NOLOGIN` : ''}`,
    );
    await disconnect(server, name);
    const bytes = await sizeOf(server, name);
    await commentOn(server, name, `isolate template of ${bytes} bytes`);
    return { name, role, bytes };
  }
}

const recordPath = (repoId: string, name: string): string => repoFolder(repoId, 'templates', `${name}.json`);

async function dropTemplate(server: Server, repoId: string, name: string): Promise<void> {
  await dropDatabase(server, name);
  await dropRole(server, name);
  rmSync(recordPath(repoId, name), { force: true });
}

/** Drops all of a repository's templates, on whichever servers they are. */
export async function dropTemplates(repoId: string, progress: Progress): Promise<void> {
  for (const file of namesIn(repoFolder(repoId, 'templates')).filter((name) => name.endsWith('.json'))) {
    const record = readState(repoFolder(repoId, 'templates', file), recordSchema);
    if (!record) continue;
    try {
      await withServer(record.server, progress, (server) =>
        server.admin.withLock(record.name, () => dropTemplate(server, repoId, record.name)),
      );
    } catch (error) {
      // A built-in server that is gone, or cannot run, takes its templates along when it is removed.
      if (codeOf(error) !== 'postgres_missing') throw error;
      rmSync(recordPath(repoId, record.name), { force: true });
    }
  }
}
