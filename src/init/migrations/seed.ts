import { posix } from 'node:path';
import type { Draft } from '../draft.js';
import type { Project } from '../project.js';
import { inFolder, runScript, textOf, unquote } from '../scripts.js';
import { callsOf, runOf, toolRun } from './calls.js';
import { folderNamedBy, type Migrations, type Step, viewOf } from './package-view.js';
import { prismaCli, prismaConfig } from './tools.js';

const seedScript = /^((db|prisma|knex)[:-])?seeds?([:-](run|db))?$/;
const outsideService = /\bfetch\(|["'][^"'\n]*\b(stripe|axios|aws-sdk|resend|openai|clerk|supabase|firebase|twilio)\b/i;

/** The seed step, unless its code cannot be found or seems to reach beyond the database. */
export function findSeed(draft: Draft, project: Project, { pkg, tool }: Migrations): Step | undefined {
  const view = viewOf(project, pkg);
  const { files, read, inputs } = view;
  const calls = callsOf(pkg);
  const call = calls.find(({ script, isPart }) => !isPart && seedScript.test(script));
  const prismaSeed =
    tool === 'Prisma' ? (pkg.prisma.seed ?? /\bseed\s*:\s*(["'`])(.*?)\1/.exec(prismaConfig(view))?.[2]) : undefined;
  const run = call ? runOf(pkg, call) : prismaSeed && toolRun(pkg, `${prismaCli(pkg)} db seed`);
  if (!run) {
    const scripts = [...new Set(calls.map(({ script }) => script))].filter(
      (script) => /(^|:)seeds?(:|$)/.test(script) && !/create|make|generate|new|undo|revert/.test(script),
    );
    if (scripts.length > 0) {
      const choices = scripts.map((script) => `\`${inFolder(pkg, runScript(pkg, script))}\``).join(' or ');
      draft.leave(`Databases are not seeded. If they should be, add ${choices} as \`seed\` under \`databases.main\`.`);
    }
    return undefined;
  }

  const folder = call && folderNamedBy(view, call.command);
  if (folder) return { run, inputs: inputs(folder) };
  const line = call && !/^prisma7? /.test(textOf(call.command)) ? textOf(call.command) : (prismaSeed ?? '');
  const named = line.split(/\s+/).map((word) => posix.normalize(unquote(word)));
  const sources = files.filter((file) => named.includes(file) || /(^|\/)seed(s|ers)\//.test(file));
  if (sources.length > 0 && !sources.some((file) => outsideService.test(read(file)))) {
    const paths = new Set(sources.map((file) => /^(.*\/)?seed(s|ers)(?=\/)/.exec(file)?.[0] ?? file));
    return { run, inputs: inputs(...paths) };
  }
  const doubt = sources.length > 0 ? 'seems to call an outside service' : 'runs code that was not found';
  draft.leave(`The seed ${doubt}. To run it for tasks, add \`seed: ${run}\` under \`databases.main\`.`);
  return undefined;
}
