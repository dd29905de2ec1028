// The code generators whose inputs and outputs can be read from their command or their configuration.
import { posix } from 'node:path';
import { escapePath } from 'tinyglobby';
import { withoutCommentLines } from './code.js';
import type { Draft } from './draft.js';
import { callsOf, runOf } from './migrations/calls.js';
import { type PackageView, setting, viewOf } from './migrations/package-view.js';
import { prismaFiles } from './migrations/prisma-client.js';
import type { Package, Project } from './project.js';
import { type Command, commandsOf, optionOf, textOf, unquote } from './scripts.js';

/** Patterns from the top of the checkout. */
export interface Generated {
  inputs: string[];
  outputs: string[];
}

/** Paths from the package's folder. One is undefined where it could not be told. */
type Paths = { reads: (string | undefined)[]; writes: (string | undefined)[] };

const generators: Record<string, (command: Command, view: PackageView) => Paths> = {
  'graphql-codegen': graphqlCodegen,
  'gql-gen': graphqlCodegen,
  'openapi-typescript': (command) => ({
    reads: [command.words.map(unquote).find((word) => /\.(ya?ml|json)$/.test(word))],
    writes: [optionOf(command, '-o', '--output')],
  }),
  'openapi-ts'(command, { files, read }) {
    const file = files.find((name) => /^openapi-ts\.config\.[cm]?[jt]s$/.test(name));
    const config = withoutCommentLines(read(file));
    return {
      reads: [optionOf(command, '-i', '--input') ?? setting(config, 'input'), ...(file ? [file] : [])],
      writes: [optionOf(command, '-o', '--output') ?? setting(config, 'output')],
    };
  },
};

function graphqlCodegen(command: Command, { files, read }: PackageView): Paths {
  const file =
    optionOf(command, '-c', '--config') ?? files.find((name) => /^codegen\.(ya?ml|json|c?[jt]s)$/.test(name));
  const config = withoutCommentLines(read(file));
  const [, generates = ''] = config.split(/\bgenerates["']?\s*:/);
  // A key with a slash or an ending is a path. Under `schema` and `documents` are one text, or a list of them.
  const writes = [...generates.matchAll(/(?:^|[{,])\s*["']?([\w.@-]*[./][\w./@-]*)["']?\s*:/gm)].map(
    ([, path]) => path,
  );
  const lists = config.matchAll(/\b(?:schema|documents)["']?\s*:\s*(\[[^\]]*\]|["'][^"']*["']|(?:-.*\n?\s*)+|.*)/g);
  const reads = [...lists].flatMap(([, list = '']) => list.match(/(?:\{[\w,]+\}|[^\s"'[\],])+/g) ?? []);
  return { reads: [file, ...reads.filter((word) => word !== '-')], writes };
}

/** Undefined unless all that it reads is in the project, and git has nothing of what it writes. */
function generatedBy(project: Project, pkg: Package, command: Command): Generated | undefined {
  const view = viewOf(project, pkg);
  const [program = ''] = command.words;
  if (command.words.some((word) => /^(--watch|-w|--check)$/.test(word))) return undefined;
  if (/^prisma7? generate\b/.test(textOf(command))) {
    const { inputs, outputs } = prismaFiles(view);
    return outputs && { inputs, outputs };
  }
  if (!Object.hasOwn(generators, program)) return undefined;
  const { reads = [], writes = [] } = generators[program]?.(command, view) ?? {};
  const inputs = reads.map((path = '') => {
    const [, not = '', pattern = ''] = /^(!?)(.*)$/.exec(path) ?? [];
    return /[*{]/.test(pattern) || not ? [not + posix.join(escapePath(pkg.folder), pattern)] : view.inputs(path);
  });
  const outputs = view.outputs(...writes);
  const isKnown = outputs && inputs.length > 0 && inputs.every((patterns) => patterns.length > 0);
  return isKnown && !reads.some((path) => path?.includes('://')) ? { inputs: inputs.flat(), outputs } : undefined;
}

/** What these commands of some packages read and make together, if each is a known generator. */
export function generatedByAll(project: Project, commands: [Package, Command][]): Generated | undefined {
  const all = commands.flatMap(([pkg, command]) => generatedBy(project, pkg, command) ?? []);
  if (all.length < commands.length) return undefined;
  return { inputs: all.flatMap(({ inputs }) => inputs), outputs: all.flatMap(({ outputs }) => outputs) };
}

/** A step's own outputs are none of its inputs, or it would be stale as soon as it has run. */
export function withoutOwnOutputs({ inputs, outputs }: Generated): Generated {
  const tops = inputs.filter((input) => /^[^!].*\*|^\*/.test(input)).map((input) => input.replace(/[^/]*[*{].*/, ''));
  const inner = outputs.filter((path) => !path.includes('node_modules') && tops.some((top) => path.startsWith(top)));
  return { inputs: [...new Set([...inputs, ...inner.map((path) => `!${path}`)])], outputs: [...new Set(outputs)] };
}

/** `runOtherwise` names the scripts of a package that a task runs anyway. Prisma's step comes with its database. */
export function draftGenerators(draft: Draft, project: Project, pkg: Package, runOtherwise: string[]): void {
  const scripts = ['install', 'prepare', ...runOtherwise].flatMap((name) => [`pre${name}`, name, `post${name}`]);
  const seen = new Set(scripts.flatMap((script) => commandsOf(pkg, script)).map(textOf));
  for (const call of callsOf(pkg)) {
    const [text, [program = '']] = [textOf(call.command), call.command.words];
    const generated =
      seen.has(text) || program.startsWith('prisma') ? undefined : generatedBy(project, pkg, call.command);
    if (!generated) continue;
    seen.add(text);
    const step = { run: runOf(pkg, call), ...withoutOwnOutputs(generated) };
    draft.append('setup', step, `${program} writes ${step.outputs.join(', ')}, which git does not have.`);
  }
}
