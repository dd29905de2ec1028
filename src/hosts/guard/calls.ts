import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { type Command, forEachChild, parse, type Redirection, type SyntaxNode, type Word, type WordPart } from 'unbash';
import { unwrap } from './wrappers.js';

/** Stands for the part of a word that only running the script would tell. No real argument can hold it. */
export const unknown = '\0';

/** One program that a script runs. */
export interface Call {
  program: string;
  args: string[];
  cwd: string;
  /** The files that its output is redirected to. */
  outputs: string[];
  /** The pipelines whose output becomes its arguments, by substitution or through `xargs`. */
  feeds: Call[][];
}

interface Value {
  text: string;
  feeds: Call[][];
}

interface Shell {
  cwd: string;
  /** Where `cd -` and `popd` lead. */
  previous: string;
  pushed: string[];
  variables: Map<string, Value>;
  functions: Map<string, SyntaxNode>;
  /** The earlier stages of the pipeline. */
  input: Call[];
  calls: Call[];
}

/** The programs that a script runs, in order. Text that is only quoted, printed or commented out is none of them. */
export function callsIn(script: string, cwd: string): Call[] {
  const variables = new Map([['HOME', { text: homedir(), feeds: [] }]]);
  const shell: Shell = { cwd, previous: unknown, pushed: [], variables, functions: new Map(), input: [], calls: [] };
  visit(parse(script), shell);
  return shell.calls;
}

/** Follows a node in a copy of the shell, and gives the calls that it made. */
function inSubshell(node: SyntaxNode, shell: Shell, input = shell.input): Call[] {
  const before = shell.calls.length;
  visit(node, { ...shell, variables: new Map(shell.variables), input });
  return shell.calls.slice(before);
}

function visit(node: SyntaxNode, shell: Shell): void {
  if (node.type === 'Command') run(node, shell);
  else if (node.type === 'Word') evaluate(node, shell);
  else if (node.type === 'Subshell') inSubshell(node.body, shell);
  else if (node.type === 'Function') shell.functions.set(node.name.value, node.body);
  else if (node.type === 'Pipeline' && node.commands.length > 1) {
    const input: Call[] = [];
    for (const stage of node.commands) input.push(...inSubshell(stage, shell, [...input]));
  } else if (node.type === 'For') {
    for (const value of (node.wordlist ?? []).map((word) => evaluate(word, shell))) {
      shell.variables.set(node.name.value, value);
      visit(node.body, shell);
    }
  } else if (node.type === 'Redirected') {
    shell.calls.push({ program: '', args: [], cwd: shell.cwd, outputs: outputsOf(node.redirects, shell), feeds: [] });
    visit(node.command, shell);
  } else forEachChild(node, (child) => visit(child, shell));
}

function run(command: Command, shell: Shell): void {
  for (const node of [...command.prefix, ...command.args]) {
    if (node.type !== 'Assignment' || node.value.type !== 'Word') continue;
    const value = evaluate(node.value, shell);
    // An assignment in front of a program is that program's alone.
    if (!command.name || command.args.includes(node)) shell.variables.set(node.name, value);
  }
  const values = [command.name, ...command.args].flatMap((word) =>
    word?.type === 'Word' ? evaluate(word, shell) : [],
  );
  const { program, args, readsInput } = unwrap(values.map(({ text }) => text));
  const feeds = [...values.flatMap((value) => value.feeds), ...(readsInput ? [shell.input] : [])];
  shell.calls.push({ program, args, cwd: shell.cwd, outputs: outputsOf(command.redirects, shell), feeds });

  const operand = args.find((arg) => !/^-./.test(arg));
  const body = shell.functions.get(program);
  if (body) visit(body, { ...shell, functions: new Map() });
  else if (/^(cd|pushd|popd)$/.test(program)) changeFolder(shell, program, operand);
  else if (program === 'read' && operand) shell.variables.set(operand, { text: unknown, feeds: [shell.input] });
  else if (program === 'eval') visit(parse(args.join(' ')), shell);
  else if (/^(ba|da|z)?sh$/.test(program)) {
    const flag = args.findIndex((arg) => /^-[a-z]*c[a-z]*$/.test(arg));
    if (flag >= 0) inSubshell(parse(args[flag + 1] ?? ''), shell);
  }
}

function changeFolder(shell: Shell, program: string, operand = homedir()): void {
  const { cwd, previous, pushed } = shell;
  const target = program === 'popd' ? (pushed[0] ?? unknown) : operand === '-' ? previous : operand;
  if (program !== 'cd') shell.pushed = program === 'pushd' ? [cwd, ...pushed] : pushed.slice(1);
  shell.previous = cwd;
  shell.cwd = resolve(cwd, target);
}

function outputsOf(redirects: readonly Redirection[], shell: Shell): string[] {
  return redirects.flatMap((redirect) =>
    redirect.type === 'Redirect' && redirect.target && /^&?>[>|]?$/.test(redirect.operator)
      ? evaluate(redirect.target, shell).text
      : [],
  );
}

function evaluate(node: Word | WordPart, shell: Shell): Value {
  const value = substitute(node, shell);
  const isUnderHome = node.type === 'Word' && /^~(\/|$)/.test(node.text);
  return isUnderHome ? { ...value, text: homedir() + value.text.slice(1) } : value;
}

function substitute(node: Word | WordPart, shell: Shell): Value {
  if ((node.type === 'Word' || node.type === 'DoubleQuoted') && node.parts) {
    const values = node.parts.map((part) => evaluate(part, shell));
    return { text: values.map(({ text }) => text).join(''), feeds: values.flatMap(({ feeds }) => feeds) };
  }
  if (node.type === 'CommandExpansion' || node.type === 'ProcessSubstitution') {
    return { text: unknown, feeds: node.script ? [inSubshell(node.script, shell)] : [] };
  }
  if ('value' in node) return { text: node.value, feeds: [] };
  // Git's own `stash@{1}` has braces that the shell leaves alone.
  if (node.type === 'BraceExpansion' && !/,|\.\./.test(node.text)) return { text: node.text, feeds: [] };
  const name = /^\$\{?(\w+)\}?$/.exec(node.text)?.[1] ?? '';
  return shell.variables.get(name) ?? { text: name === 'PWD' ? shell.cwd : unknown, feeds: [] };
}
