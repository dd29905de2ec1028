import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { runProgram } from '../../../../system/program.js';
import { detectProject } from './managers.js';

/** The store that pnpm uses for this checkout on the machine, or would use if it were installed. */
export async function pnpmStore(checkout: string): Promise<string | undefined> {
  if (detectProject(checkout)?.manager !== 'pnpm') return undefined;
  const { stdout } = await runProgram('pnpm', ['store', 'path'], { cwd: checkout });
  const versioned = stdout.trim().split('\n').at(-1) ?? '';
  if (isAbsolute(versioned)) return dirname(versioned);
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library' : '.local/share');
  return join(process.env.PNPM_HOME || join(process.env.XDG_DATA_HOME || usual, 'pnpm'), 'store');
}
