/** Past one of these, a command refuses. docs/limits.md has the same table. */
export const limits = {
  /** The profile, `.worktreeinclude`, an env file, or any other file that a person saved and we read. */
  fileBytes: 1024 * 1024,
  /** In one list or map of the profile. */
  entries: 1000,
  /** One command or value of the profile. Linux passes no more than 128 KB to a program in one piece. */
  valueCharacters: 30_000,
  /** Uses of one YAML anchor, with those that other aliases multiply. */
  aliases: 100,
  includePatterns: 5000,
  includedFiles: 50_000,
  includedBytes: 10 * 1024 ** 3,
  nameCharacters: 200,
  /** Between the slashes of a branch's name. Git makes a file of it, with `.lock` added. */
  branchPartBytes: 250,
  snapshotCharacters: 100,
  /** Of all repositories under one `ISOLATE_HOME`. */
  tasks: 1000,
} as const;

/** A count or a size as messages spell it. */
export const spellCount = (count: number): string => count.toLocaleString('en-US');

export function spellBytes(bytes: number): string {
  const [unit, size] = bytes >= 1024 ** 3 ? ['GB', 1024 ** 3] : ['MB', 1024 ** 2];
  return `${Math.ceil((bytes / size) * 10) / 10} ${unit}`;
}
