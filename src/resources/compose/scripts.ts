import { join } from 'node:path';
import { readText } from '../../system/files.js';

const scriptWithFile =
  /"([^"]+)"\s*:\s*"(?:\\.|[^"\\])*?docker[ -]compose(?: +(?:--env-file|--profile|-p|--project-\w+)[ =]\S+)* +(?:-f|--file)[ =]/g;

/** The top package's scripts that name a file to Compose, which then ignores `COMPOSE_FILE` and the task's copy. */
export function scriptsNamingFiles(checkout: string): string[] {
  return [...(readText(join(checkout, 'package.json')) ?? '').matchAll(scriptWithFile)].map(([, name = '']) => name);
}
