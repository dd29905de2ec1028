import { addDown } from './commands/down.js';
import { addEnv } from './commands/env.js';
import { addExec } from './commands/exec.js';
import { addList } from './commands/list.js';
import { addPath } from './commands/path.js';
import { addRecover } from './commands/recover.js';
import { addShutdown } from './commands/shutdown.js';
import { addStatus } from './commands/status.js';
import { addUp } from './commands/up.js';
import type { AddCommand } from './program.js';

/** In the order of the help. */
export const commands: AddCommand[] = [
  addUp,
  addExec,
  addPath,
  addEnv,
  addList,
  addStatus,
  addDown,
  addRecover,
  addShutdown,
];
