import { warm } from '../../index.js';
import type { Cli } from '../program.js';
import { renderSpares } from '../render.js';

export function addWarm(cli: Cli): void {
  cli.command('warm', 'fill the spares now, and wait until they are ready', ['warm']).action(async () => {
    cli.terminal.result(await warm(cli.options()), ({ spares }) => renderSpares(spares));
  });
}
