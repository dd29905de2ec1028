/** `timeout` is in seconds. A first task may have to install everything and build its databases. */
export const ourHooks = [
  { event: 'WorktreeCreate', hook: 'create', timeout: 1800 },
  { event: 'WorktreeRemove', hook: 'remove', timeout: 600 },
  { event: 'SessionStart', hook: 'session-start', timeout: 60 },
  { event: 'SubagentStart', hook: 'context', timeout: 60 },
  { event: 'PostToolUse', matcher: 'EnterWorktree', hook: 'context', timeout: 60 },
  { event: 'PreToolUse', matcher: 'Bash|Monitor|Edit|MultiEdit|Write', hook: 'guard', timeout: 10 },
];

const call = `hook (${ourHooks.map(({ hook }) => hook).join('|')})`;

/** Whether `integrate` could have written the command: our program, by name or by path, and nothing else. */
export const isOurs = ({ command = '' }: { command?: string }): boolean =>
  new RegExp(String.raw`^((/[^\s;&|$<>()]*/)?isolate(\.cjs)?|'/([^']|'\\'')*/isolate(\.cjs)?') ${call}$`).test(command);

/** Whether the command runs one of our hooks, perhaps in the user's own way, as in `mise exec -- isolate hook guard`. */
export const callsUs = ({ command = '' }: { command?: string }): boolean =>
  new RegExp(String.raw`\bisolate(\.cjs)?['"]? ${call}\b`).test(command);
