import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Vitest's global set-up. Drills run in several workers, so each notes its kills in one file, which a long run prints. */
export default function tally() {
  if (process.env.ISOLATE_TEST_LONG !== '1') return undefined;
  const folder = fs.mkdtempSync(join(tmpdir(), 'isolate-test-tally-'));
  process.env.DRILL_TALLY = join(folder, 'kills');
  fs.writeFileSync(process.env.DRILL_TALLY, '');
  return () => {
    const kills = fs.readFileSync(process.env.DRILL_TALLY, 'utf8').split('\n').filter(Boolean);
    const drills = {};
    for (const [victim, drill] of kills.map((line) => line.split('\t'))) {
      drills[drill] ??= { command: 0, group: 0, postgres: 0 };
      drills[drill][victim]++;
    }
    if (kills.length > 0) console.table(drills);
    if (kills.length > 0) console.log(`${kills.length} kills, after each of which the checks passed.`);
    fs.rmSync(folder, { recursive: true });
  };
}
