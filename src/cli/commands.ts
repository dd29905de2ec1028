import { addDb } from './commands/db.js';
import { addDown } from './commands/down.js';
import { addExec } from './commands/exec.js';
import { addHosts } from './commands/hosts.js';
import { addInit } from './commands/init.js';
import { addInspect } from './commands/inspect.js';
import { addMachine } from './commands/machine.js';
import { addServers } from './commands/servers.js';
import { addUp } from './commands/up.js';

/** In the order of the help. */
export const commands = [addInit, addUp, addExec, addServers, addInspect, addDb, addDown, addHosts, addMachine];
