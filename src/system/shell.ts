/** zsh takes `=name` for the path of that program, in an assignment after a colon too. */
export const zshExpands = (value: string): boolean => /(^|:)=/.test(value);

/** One word of a POSIX shell that stands for exactly this text. */
export function quoteForShell(value: string): string {
  return /^[\w./:@%+,=-]+$/.test(value) && !zshExpands(value) ? value : `'${value.replaceAll("'", "'\\''")}'`;
}
