import { forEachChild, parse, type SyntaxNode } from 'unbash';
import { quoteForShell } from '../system/shell.js';
import type { Package } from './project.js';

/** One simple command of a script. Words keep their quotes, so joining them gives shell text again. */
export interface Command {
  /** Assignments, and wrappers like `cross-env` and `dotenv -e .env --`. */
  prefix: string[];
  /** The program and its arguments. */
  words: string[];
  /** The script whose text ends the command, which is where added arguments land. */
  script: string;
}

const assignment = /^[A-Za-z_]\w*=/;
const pinsResource =
  /^\w*PORT=["']?\d|^\w+=["']?postgres(ql)?:\/\/|^(PG|POSTGRES_|DB_|DATABASE_)(HOST|NAME|DB|DATABASE)=/;
const managers = ['npm', 'pnpm', 'yarn', 'bun'];

/** The commands that a script runs, with calls of the package's other scripts followed. */
export function commandsOf(pkg: Package, script: string, callers: string[] = []): Command[] {
  if (!Object.hasOwn(pkg.scripts, script) || callers.includes(script)) return [];
  const follow = (called: string): Command[] => commandsOf(pkg, called, [...callers, script]);

  const expand = (all: string[]): Command[] => {
    const { prefix, words } = unwrap(all);
    const [program = '', ...args] = words;
    let inner: Command[] = [];
    if (program === 'concurrently') {
      inner = args.flatMap((arg) => split(unquote(arg).replace(/^(npm|pnpm|yarn|bun):/, '$1 run ')).flatMap(expand));
    } else if (['npm-run-all', 'run-p', 'run-s'].includes(program)) {
      inner = args.flatMap((arg) => scriptsMatching(pkg, unquote(arg)).flatMap(follow));
    } else if (managers.includes(program)) {
      const [called = '', ...rest] = args[0] === 'run' ? args.slice(1) : args;
      if (scriptsMatching(pkg, called).length === 0 && program !== 'bun' && args[0] !== 'run' && /^\w/.test(called)) {
        // `pnpm next dev` runs a program of the package.
        if (program !== 'npm' && called !== 'workspace') inner = expand(args);
      } else {
        inner = scriptsMatching(pkg, called).flatMap(follow);
        const last = rest.length > 0 ? inner.pop() : undefined;
        if (last) inner.push(...expand([...last.prefix, ...last.words, ...rest.slice(rest[0] === '--' ? 1 : 0)]));
        inner = inner.map((command) => ({ ...command, script: called }));
      }
    }
    if (inner.length === 0) return [{ prefix, words, script }];
    return inner.map((command) => ({ ...command, prefix: [...prefix, ...command.prefix] }));
  };
  return split(pkg.scripts[script] ?? '').flatMap(expand);
}

/** The program and its arguments, to match patterns against. */
export function textOf(command: Command): string {
  return command.words.join(' ');
}

/** Whether the command gives itself a port or a database, which would win over the task's. */
export function overridesTask(command: Command): boolean {
  return command.prefix.some((word) => pinsResource.test(word));
}

/** The command as text for the profile, less what would override the task's values or leak a secret. */
export function spell(command: Command, ...extra: string[]): string {
  const words = [...command.prefix.filter((word) => !pinsResource.test(word)), ...command.words];
  const kept = words.filter((word, index) => !holdsSecret(word, words[index + 1], words[index - 1]));
  const needless = kept[0] === 'cross-env' && !assignment.test(kept[1] ?? '');
  return [...kept.slice(needless ? 1 : 0), ...extra].join(' ');
}

export function runScript(pkg: Package, script: string, ...args: string[]): string {
  const separator = pkg.manager === 'npm' && args.length > 0 ? ['--'] : [];
  return [pkg.manager, 'run', quoteForShell(script), ...separator, ...args].join(' ');
}

export function inFolder(pkg: Package, line: string): string {
  return pkg.folder === '.' ? line : `cd ${quoteForShell(pkg.folder.replace(/^-/, './-'))} && ${line}`;
}

export function unquote(word: string): string {
  return word.replace(/^(["'])(.*)\1$/s, '$2');
}

/** The value of `--flag value` or `--flag=value`. */
export function optionOf(command: Command, ...flags: string[]): string | undefined {
  const words = command.words.flatMap((word) => (word.startsWith('-') ? word.split(/=(.*)/s, 2) : [word]));
  const index = words.findLastIndex((word) => flags.includes(word));
  return index === -1 ? undefined : unquote(words[index + 1] ?? '');
}

/** The words of each simple command as the script spells them, less the redirections of its output. */
function split(text: string): string[][] {
  const commands: string[][] = [];
  const wordsOf = (node: SyntaxNode): string[] => {
    if (node.type !== 'Redirect') return [text.slice(node.pos, node.end)];
    return node.operator === '<' && node.target ? ['<', node.target.text] : [];
  };
  const visit = (node: SyntaxNode): void => {
    if (node.type !== 'Command') forEachChild(node, visit);
    else commands.push([...node.prefix, node.name ?? [], ...node.suffix].flat().flatMap(wordsOf));
  };
  visit(parse(text));
  return commands.filter((words) => words.length > 0);
}

function unwrap(all: string[]): Pick<Command, 'prefix' | 'words'> {
  const words = [...all];
  const prefix: string[] = [];
  for (;;) {
    const [first = '', second] = words;
    const isPlainNpx = ['npx', 'bunx'].includes(first) && !second?.startsWith('-');
    if (assignment.test(first) || first === 'cross-env' || first === 'env' || isPlainNpx) {
      prefix.push(...words.splice(0, 1));
    } else if (['dotenv', 'dotenvx', 'env-cmd', 'doppler', 'infisical', 'op'].includes(first)) {
      let end = words.indexOf('--') + 1;
      if (end === 0) for (end = 1; words[end]?.startsWith('-'); ) end += /^-[efv]$/.test(words[end] ?? '') ? 2 : 1;
      prefix.push(...words.splice(0, end));
    } else if (managers.includes(first) && second === 'exec') {
      prefix.push(...words.splice(0, words[2] === '--' ? 3 : 2));
    } else {
      return { prefix, words };
    }
  }
}

/** `dev:*` stands for several scripts in `concurrently` and `npm-run-all`. */
function scriptsMatching(pkg: Package, pattern: string): string[] {
  const start = pattern.replace(/\*+$/, '');
  return Object.keys(pkg.scripts).filter((name) => (start === pattern ? name === pattern : name.startsWith(start)));
}

export const namesSecret = (key: string): boolean =>
  /secret|passw|(token|credentials?|apikey)$|(^|[_-])(key|pass|salt|dsn)$/i.test(key);

/** Whether a word of a command is part of `API_KEY=x`, `--token x` or a URL with a password. */
function holdsSecret(word: string, next = '', previous = ''): boolean {
  const [name = '', value] = word.split('=');
  const takesSecret = (flag: string, argument: string): boolean =>
    /^--[\w-]+$/.test(flag) && namesSecret(flag) && /^[^-]/.test(argument);
  return (
    /:\/\/[^/\s]*:[^/\s]*@/.test(word) ||
    (value !== undefined && namesSecret(name) && !/^"?\$/.test(value)) ||
    takesSecret(word, next) ||
    takesSecret(previous, word)
  );
}
