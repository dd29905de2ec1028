/** One word of a POSIX shell that stands for exactly this text. */
export function quoteForShell(value: string): string {
  return /^[\w./:@%+,=-]+$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`;
}
