import { dirname } from 'node:path';
import type { Fingerprint } from '../../system/inputs.js';

type Files = Fingerprint['files'];

/** Files that a tool rewrites with each new migration, or that no tool runs. */
const bookkeeping = /(^|\/)(meta\/[^/]+\.json|migration_lock\.toml|atlas\.sum|[^/]+\.(prisma|md)|\.gitkeep)$/;

/** The files among which a migration has its place: those of its folder that are numbered like it, or not. */
function seriesOf(path: string): string {
  const numbered = /^(.*?\/)??[Vv]?\d/.exec(path);
  return numbered ? `${numbered[1] ?? ''}#` : dirname(path);
}

/** Tools sort by character or by number, and a file is surely last only when it is last both ways. */
const sortsAfter = (path: string, other: string): boolean =>
  path > other && path.localeCompare(other, 'en', { numeric: true }) > 0;

/** Whether migration files were only added, after all the others, so that migrating in place is like starting over. */
export function isAppended(before: Files, after: Files): boolean {
  const migrations = (files: Files): Map<string, string> => new Map(files.filter(([path]) => !bookkeeping.test(path)));
  const [old, now] = [migrations(before), migrations(after)];
  if ([...old].some(([path, hash]) => now.get(path) !== hash)) return false;
  const added = [...now.keys()].filter((path) => !old.has(path));
  if (added.length === 0) return false;

  const earlier = [...old.keys()];
  return added.every((path) => {
    const series = earlier.filter((other) => seriesOf(other) === seriesOf(path));
    return (series.length > 0 ? series : earlier).every((other) => sortsAfter(path, other));
  });
}
