import { expect } from 'vitest';

/** Runs a hook as Claude Code does, with its event on stdin. */
export const runHook = (box, name, event, { cwd = box.root, env = {} } = {}) =>
  box.isolate(cwd, ['hook', name], { input: JSON.stringify({ session_id: 'test', ...event }), env });

/** Gives the folder that the create hook prints. */
export async function create(box, cwd, name, env = {}) {
  const { exitCode, stdout, stderr } = await runHook(box, 'create', { cwd, name }, { env: { HOME: box.root, ...env } });
  expect(exitCode, stderr).toBe(0);
  return stdout;
}

export const remove = (box, path) => runHook(box, 'remove', { cwd: box.root, worktree_path: path });

/** Why the guard denies a tool call, or undefined when it stays silent. The call itself is never run. */
export async function denial(box, cwd, input, tool = 'Bash') {
  const tool_input = typeof input === 'string' ? { command: input } : input;
  const { exitCode, stdout, stderr } = await runHook(box, 'guard', { cwd, tool_name: tool, tool_input });
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
  if (stdout === '') return undefined;
  const { hookSpecificOutput: answer } = JSON.parse(stdout);
  expect(answer).toMatchObject({ hookEventName: 'PreToolUse', permissionDecision: 'deny' });
  return answer.permissionDecisionReason;
}
