import { IsolateError } from '../../errors.js';
import { forward } from '../../index.js';
import type { Cli } from '../program.js';

export function addForward(cli: Cli): void {
  cli
    .command('forward', 'lend fixed ports to one task, for callbacks and webhooks, until you interrupt it', [
      'forward feature-auth 3000:web',
      'forward 3000:web 4000:api',
    ])
    .usage('[options] [task] <port>:<name>...')
    .argument('[task]', 'default: the task you are in')
    .argument('[port:name...]', "a fixed port, and the name of the task's port that it leads to")
    .action(async (first, rest) => {
      // No task has a colon in its name.
      const [name, pairs] = first?.includes(':') ? [undefined, [first, ...rest]] : [first, rest];
      if (pairs.length === 0 || !pairs.every((pair) => /^\d+:[^:]+$/.test(pair))) {
        const hint = 'Write each as <port>:<name>, like 3000:web.';
        throw new IsolateError('usage', `No ports to lend were understood in "${[first, ...rest].join(' ')}".`, hint);
      }
      const ports = Object.fromEntries(pairs.map((pair) => pair.split(':')));
      const { name: task, forwards, closed, close } = await forward({ ...cli.options(), name, ports });
      for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, close);
      cli.terminal.result({ name: task, forwards }, () =>
        forwards.map(({ from, name, to }) => `localhost:${from} leads to ${name} of ${task}, on ${to}`).join('\n'),
      );
      await closed;
    });
}
