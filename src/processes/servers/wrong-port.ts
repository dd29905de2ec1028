import { join } from 'node:path';
import { parse } from 'dotenv';
import { envText } from '../../resources/env/files.js';
import type { TaskRecord } from '../../state/record.js';

/** What to do about a server that listens on `ports` and not on the one that the task calls `portName`. */
export function wrongPortHint(task: TaskRecord, portName: string, ports: number[]): string {
  const reference = `\${ports.${portName}}`;
  for (const path of Object.keys(task.envFiles)) {
    const variables = Object.entries(parse(envText(join(task.worktree.path, path)) ?? ''));
    const [key, port] = variables.find(([name, value]) => name !== 'PORT' && ports.includes(Number(value))) ?? [];
    if (key)
      return `${path} sets ${key} to ${port}. Add \`${key}: ${reference}\` under \`env\` in the profile, and run \`isolate up\`.`;
  }
  return `Make it listen on PORT, or pass ${reference} to its command. Vite needs --port, and turbo passes PORT on only with --env-mode=loose.`;
}
