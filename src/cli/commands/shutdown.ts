import { shutdown } from '../../index.js';
import type { Cli } from '../program.js';
import { count } from '../render.js';

export function addShutdown(cli: Cli): void {
  cli.command('shutdown', 'stop every process that isolate runs; data stays', ['shutdown']).action(async () => {
    cli.terminal.result(
      await shutdown(cli.options()),
      ({ processes, servers }) =>
        `Stopped ${count(processes, 'process', 'processes')} and ${count(servers, 'Postgres server')}.`,
    );
  });
}
