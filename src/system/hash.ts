// It is slow to load, and `path` and `env` seldom need it.
const crypto = () => process.getBuiltinModule('node:crypto');

/** A key for bytes, text or anything that JSON can spell. */
export function hash(value: unknown, length = 20): string {
  const data = typeof value === 'string' || value instanceof Uint8Array ? value : JSON.stringify(value);
  return crypto().createHash('sha256').update(data).digest('hex').slice(0, length);
}

/** Hex digits only, so it needs no quoting in a URL, an env file or a name. */
export function randomId(length: number): string {
  return crypto().randomBytes(length).toString('hex').slice(0, length);
}
