import { fstatSync, readFileSync } from 'node:fs';
import { guard } from '../hosts/guard/guard.js';

// The guard runs before each tool call of an agent, so it does without the rest of the command line.
const isGuard = process.argv.slice(2).join(' ') === 'hook guard' && !fstatSync(0).isCharacterDevice();
if (isGuard) void guard(readFileSync(0, 'utf8')).then((answer) => answer && console.log(answer));
else void import('./main.js');
