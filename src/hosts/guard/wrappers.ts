import { basename } from 'node:path';

/** Programs that run the rest of their arguments, each with those of its options that take a value. */
const wrappers = new Map([
  ['sudo', /^-[ugCDhpRTU]$/],
  ['env', /^-[uC]$/],
  ['nice', /^-n$/],
  ['timeout', /^-[sk]$/],
  ['xargs', /^-[adEILnPs]$/],
  ['npx', /^(-p|--package)$/],
  ...['command', 'builtin', 'exec', 'nohup', 'setsid', 'time', 'bunx', 'pnpx'].map((name) => [name, /^$/] as const),
]);

/** The program that a command comes down to. `readsInput` says that `xargs` adds to its arguments. */
export function unwrap(words: string[], readsInput = false): { program: string; args: string[]; readsInput: boolean } {
  const [first = '', ...args] = words;
  const program = basename(first).replace(/@.*/, '');
  const isRunner = /^(npm|pnpm|yarn)$/.test(program) && /^(exec|dlx)$/.test(args[0] ?? '');
  if (/^(pnpm|yarn)$/.test(program) && /^(kill-port|fkill)$/.test(args[0] ?? '')) return unwrap(args, readsInput);
  const takesValue = wrappers.get(isRunner ? 'npx' : program);
  const onlyLooksUp = program === 'command' && /^-[vV]$/.test(args[0] ?? '');
  if (!takesValue || onlyLooksUp) return { program, args, readsInput };

  let at = isRunner ? 1 : 0;
  while (/^-|^\w+=/.test(args[at] ?? '')) at += takesValue.test(args[at] ?? '') ? 2 : 1;
  return unwrap(args.slice(program === 'timeout' ? at + 1 : at), readsInput || program === 'xargs');
}
