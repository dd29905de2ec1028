import * as z from 'zod/mini';

/** The variable that tells workers where to ask for a database. */
export const socketVariable = 'ISOLATE_VITEST_SOCKET';

/** The one line that a worker is sent. */
export const answerSchema = z.union([
  z.object({ env: z.record(z.string(), z.string()) }),
  z.object({ error: z.string() }),
]);

export type Answer = z.output<typeof answerSchema>;
