// Runs the suites in suites/. Each is a module whose default export takes what `prepare` gives.
import { readdirSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { basename, join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { apps } from './apps.js';
import { startPostgres } from './postgres.js';
import { compare } from './report.js';
import { databaseSizes } from './schema.js';
import { scratchFolder } from './scratch.js';
import { sideBySide } from './side-by-side.js';
import { installTools, pnpmMajors } from './tools.js';

const suites = readdirSync(join(import.meta.dirname, 'suites')).map((file) => basename(file, '.js'));

const command = new Command('npm run bench --')
  .argument('[suite...]', `any of ${suites.join(', ')} (default: all)`)
  .option('--samples <count>', 'timed rounds, after one that warms the caches', parseCount, 7)
  .addOption(new Option('--pnpm <major>', 'only this pnpm').choices(pnpmMajors))
  .addOption(new Option('--database <size>', 'only this database').choices(Object.keys(databaseSizes)))
  .addOption(new Option('--app <manager>', 'only this app of the suite `apps`').choices(Object.keys(apps)))
  .option('--postgres <folder>', "the folder of Postgres's programs (default: the machine's)")
  .option('--against <commit>', 'also measure that commit, in turns with this checkout')
  .parse();
const options = command.opts();
const unknown = command.args.find((name) => !suites.includes(name));
if (unknown) command.error(`There is no suite named ${unknown}. Choose from: ${suites.join(', ')}.`);

const cells = (options.pnpm ? [options.pnpm] : pnpmMajors).flatMap((pnpm) =>
  (options.database ? [options.database] : Object.keys(databaseSizes)).map((database) => ({ pnpm, database })),
);
// For a suite whose figures depend on neither pnpm nor the database: the cell that is quickest to set up.
const cell = { pnpm: cells.at(-1).pnpm, database: cells[0].database };

// A failed command's error holds its output several times over.
process.on('uncaughtException', (error) => command.error(error.stack));

const bench = await prepare();
const baseline = options.against && (await prepare(options.against));
console.log(`${availableParallelism()} cores of ${cpus()[0].model}; ${options.samples} samples`);
console.log([`Node ${process.versions.node}`, bench.postgres.version, ...bench.tools.versions].join('; '));

for (const name of command.args.length > 0 ? command.args : suites) {
  const { default: suite } = await import(`./suites/${name}.js`);
  if (baseline) {
    const [ours, theirs] = await sideBySide(
      () => suite(bench),
      () => suite(baseline),
    );
    for (const [index, table] of ours.entries()) compare(table, theirs[index], options.against);
  } else await suite(bench);
}

async function prepare(commit) {
  const tools = await installTools(commit);
  const postgres = await startPostgres(scratchFolder('isolate-bench-postgres-'), options.postgres);
  const chosen = options.app ? [apps[options.app]] : Object.values(apps);
  return { samples: options.samples, apps: chosen, cells, cell, tools, postgres };
}

function parseCount(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}
