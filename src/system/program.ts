import { execFile } from 'node:child_process';
import { ownEnvironment, type Variables } from './environment.js';

export interface ProgramOptions {
  cwd?: string;
  /** The whole environment. */
  env?: Variables;
  input?: string;
  uid?: number;
  gid?: number;
}

export interface ProgramResult {
  /** -1 when the program could not start or died by a signal. */
  status: number;
  stdout: string;
  stderr: string;
}

/** Asks a short-lived tool a question. This is on every command's path, where loading execa would show. */
export function runProgram(file: string, args: string[], options: ProgramOptions = {}): Promise<ProgramResult> {
  const { input, env = ownEnvironment(), ...rest } = options;
  return new Promise((resolve) => {
    const child = execFile(file, args, { ...rest, env, maxBuffer: Infinity }, (error, stdout, stderr) => {
      if (!error) resolve({ status: 0, stdout, stderr });
      else if (typeof error.code === 'number') resolve({ status: error.code, stdout, stderr });
      else resolve({ status: -1, stdout, stderr: stderr || error.message });
    });
    // A program that exits before it has read everything says so with its status.
    child.stdin?.on('error', () => {}).end(input);
  });
}
