/** Every accident has one of these words, so nearly all calls pass before a parser or a record is loaded. */
const gitWords = /\bgit\b.*\b(stash|branch|push|checkout|switch|worktree|update-ref|reset|restore|clean)\b/s;
const otherWords = /kill|fuser|node_modules/;

/** Claude Code's answer to a `PreToolUse` event: a denial, or nothing. Whatever goes wrong in here, it is nothing. */
export async function guard(text: string): Promise<string> {
  try {
    const event = JSON.parse(text);
    const subject = `${event.tool_input.command ?? event.tool_input.file_path}`;
    if (!gitWords.test(subject) && !otherWords.test(subject) && !`${event.cwd}`.includes('node_modules')) return '';

    const reason = await (await import('./judge.js')).judge(event);
    if (reason === undefined) return '';
    const decision = { hookEventName: 'PreToolUse', permissionDecision: 'deny', permissionDecisionReason: reason };
    return JSON.stringify({ hookSpecificOutput: decision });
  } catch {
    return '';
  }
}
