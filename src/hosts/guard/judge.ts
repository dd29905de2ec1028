import * as z from 'zod/mini';
import { callsIn } from './calls.js';
import { forcesIn } from './forces.js';
import { killsIn } from './kills.js';
import { stashStepsIn } from './stash-steps.js';
import { linkedFileAmong, writesOf } from './writes.js';

const eventSchema = z.object({
  cwd: z.string(),
  tool_name: z.string(),
  tool_input: z.object({ command: z.optional(z.string()), file_path: z.optional(z.string()) }),
});

/** Why a tool call must not run. What it means to do is read first, and the tasks only if that could be an accident. */
export async function judge(event: unknown): Promise<string | undefined> {
  const { cwd, tool_name: tool, tool_input: input } = eventSchema.parse(event);
  const calls = /^(Bash|Monitor)$/.test(tool) ? callsIn(input.command ?? '', cwd) : [];
  const edited = /^(Edit|MultiEdit|Write)$/.test(tool) ? [{ cwd, path: input.file_path }] : [];
  const intent = {
    linkedFile: linkedFileAmong([...edited, ...calls.flatMap(writesOf)]),
    stashSteps: stashStepsIn(calls),
    forces: calls.flatMap(forcesIn),
    kills: calls.flatMap(killsIn),
  };
  const { linkedFile, ...lists } = intent;
  if (!linkedFile && Object.values(lists).every((list) => list.length === 0)) return undefined;
  return (await import('./accidents.js')).accidentIn(cwd, intent);
}
