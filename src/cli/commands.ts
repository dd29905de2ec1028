import { addAdopt } from './commands/adopt.js';
import { addCompletions } from './commands/completions.js';
import { addDb } from './commands/db.js';
import { addDoctor } from './commands/doctor.js';
import { addDown } from './commands/down.js';
import { addEnv } from './commands/env.js';
import { addExec } from './commands/exec.js';
import { addForward } from './commands/forward.js';
import { addGc } from './commands/gc.js';
import { addHook } from './commands/hook.js';
import { addInit } from './commands/init.js';
import { addIntegrate } from './commands/integrate.js';
import { addList } from './commands/list.js';
import { addLogs } from './commands/logs.js';
import { addOverlap } from './commands/overlap.js';
import { addPath } from './commands/path.js';
import { addProcesses } from './commands/processes.js';
import { addRecover } from './commands/recover.js';
import { addShutdown } from './commands/shutdown.js';
import { addStatus } from './commands/status.js';
import { addUp } from './commands/up.js';
import { addWarm } from './commands/warm.js';
import type { AddCommand } from './program.js';

/** In the order of the help. */
export const commands: AddCommand[] = [
  addInit,
  addUp,
  addAdopt,
  addExec,
  addPath,
  addEnv,
  addProcesses,
  addLogs,
  addForward,
  addList,
  addStatus,
  addOverlap,
  addDoctor,
  addDb,
  addDown,
  addRecover,
  addGc,
  addWarm,
  addIntegrate,
  addHook,
  addShutdown,
  addCompletions,
];
