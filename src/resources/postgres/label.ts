import * as z from 'zod/mini';
import type { PostgresRecord, TaskRecord } from '../../state/record.js';
import { commentOn, type DatabaseEntry } from './databases.js';
import type { Server } from './server.js';

const labelSchema = z.object({
  /** The id of the task that owns the database. */
  isolate: z.string(),
  /** The command and the files that made its schema. */
  migrated: z.optional(z.object({ key: z.string(), files: z.array(z.tuple([z.string(), z.string()])) })),
  seeded: z.optional(z.string()),
});

/** Kept as the database's comment, so that it changes hands in the same step as the data. */
export type Label = z.output<typeof labelSchema>;

export function labelOf({ comment }: DatabaseEntry): Label | undefined {
  try {
    return labelSchema.parse(JSON.parse(comment ?? ''));
  } catch {
    return undefined;
  }
}

export function putLabel(server: Server, name: string, label: Label): Promise<void> {
  return commentOn(server, name, JSON.stringify(label));
}

/** A name proves nothing. The task's role does, and where tasks share the user's role, our label. */
export function belongsTo(task: TaskRecord, { prefix, ownsRole }: PostgresRecord, entry: DatabaseEntry): boolean {
  if (ownsRole) return entry.owner === prefix;
  // A draft has no label yet, and nobody else has been told its name.
  return labelOf(entry)?.isolate === task.id || entry.name.startsWith(`${prefix}__new_`);
}
