import { join } from 'node:path';

/** The words that run this very copy of the command, whatever is on PATH. Every chunk lies beside it. */
export const ownCommand = [process.execPath, join(import.meta.dirname, 'isolate.cjs')] as const;
