import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import { IsolateError } from '../errors.js';
import { passwordsOf } from '../resources/env/values.js';
import type { Job } from '../state/job.js';
import { taskFolder } from '../state/tasks.js';
import { redact } from '../system/secrets.js';
import { type Command, launchOf } from './launch.js';

const tailLines = 20;
const logLimit = 10_000_000;

/** Runs a command of the profile to its end, with its output in the step's log. */
export function runStep({ task, progress }: Job, name: string, command: Omit<Command, 'role'>): Promise<void> {
  return progress.step(name, async (output) => {
    const { file, args, cwd, env } = launchOf(task, { ...command, role: 'step' });
    const log = taskFolder(task, 'logs', `${name.replace(/\W+/g, '-')}.log`);
    mkdirSync(dirname(log), { recursive: true, mode: 0o700 });
    const logFile = openSync(log, 'w', 0o600);
    const passwords = passwordsOf(task, command.viewpoint);
    const tail: string[] = [];
    let logged = 0;

    const child = execa(file, args, { cwd, env, extendEnv: false, stdin: 'ignore', buffer: false, reject: false });
    const readers = [child.stdout, child.stderr].map((input) =>
      createInterface({ input }).on('line', (raw) => {
        const line = redact(stripVTControlCharacters(raw), passwords);
        if (logged < logLimit) logged += attempt(() => writeSync(logFile, `${line}\n`));
        if (line.trim() !== '' && tail.push(line.slice(0, 1000)) > tailLines) tail.shift();
        output(line);
      }),
    );
    // A step may leave a daemon behind that keeps the pipes open, and we must not wait for that.
    await Promise.race([child, once(child, 'exit').then(() => setTimeout(500, undefined, { ref: false }))]);
    for (const reader of readers) reader.close();
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
    const { exitCode, signal } = await child;
    closeSync(logFile);
    if (exitCode === 0) return;

    const ending = signal ? `was ended by ${signal}` : `failed with status ${exitCode}`;
    const cause = exitCode === 127 ? 'Install the program that is missing' : 'Fix the cause';
    throw new IsolateError(
      'step_failed',
      [`${name} (${redact(String(command.run).trim())}) ${ending}.`, ...tail].join('\n'),
      `${cause}, then resume with \`isolate up ${task.name}\`. The step's log is ${log}.`,
    );
  });
}

/** A log that cannot be written must not take the step down with it. */
function attempt(write: () => number): number {
  try {
    return write();
  } catch {
    return logLimit;
  }
}
