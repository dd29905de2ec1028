// The preloaded script shares this file, so it imports nothing.

/** Gives undefined on any failure. For what may go at any moment or be another user's, such as an entry of /proc. */
export function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

export const succeeds = (action: () => unknown): boolean => attempt(() => [action()]) !== undefined;

/** Undefined for text that is not JSON of that shape. A byte-order mark is ignored. */
export const tryJson = <T>(text: string | null | undefined, schema: { parse(value: unknown): T }): T | undefined =>
  attempt(() => schema.parse(JSON.parse(text?.trim() ?? '')));
