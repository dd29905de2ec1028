import { fstatSync, readFileSync } from 'node:fs';
import { guard } from '../hosts/guard/guard.js';

// The guard runs before each tool call of an agent, so it does without the rest of the command line.
if (process.argv.slice(2).join(' ') === 'hook guard' && !fstatSync(0).isCharacterDevice()) void runGuard();
else void import('./main.js');

async function runGuard(): Promise<void> {
  const answer = await guard(readFileSync(0, 'utf8'));
  if (answer) console.log(answer);
}
