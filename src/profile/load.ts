import { join } from 'node:path';
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { IsolateError, messageOf } from '../errors.js';
import { limits } from '../limits.js';
import { entryAt, readText } from '../system/files.js';
import { firstIssue, meaningProblems, type Problem, shapeProblem } from './problems.js';
import { processProblems } from './processes.js';
import { type KeyPath, referencesIn, textsIn, type Values } from './references.js';
import { type Profile, profileName, profileSchema } from './schema.js';
import { firstSlip, isUnderEnv, oddSpace } from './typing.js';

export interface LoadedProfile {
  profile: Profile;
  /** Null when there is none, and every default applies. */
  file: string | null;
  /** The values of the `hostEnv` references, which later commands may run without. */
  hostEnv: Values;
}

/** Loads the profile of the first checkout that has one. */
export function loadProfile(checkouts: string[], environment: Values): LoadedProfile {
  for (const checkout of checkouts) {
    const file = join(checkout, profileName);
    const text = readText(file);
    if (text !== undefined) return parseProfile(text, file, environment);
    // Passing over it would give a task with no database of its own, and no word why.
    const misnamed = join(checkout, 'isolation.yml');
    if (entryAt(misnamed))
      throw new IsolateError('invalid_profile', `${misnamed} is not read.`, `Rename it to ${profileName}.`);
  }
  return { profile: profileSchema.parse({}), file: null, hostEnv: {} };
}

function parseYaml(text: string): { document: Document; lines: string[]; lineCounter: LineCounter } {
  const lineCounter = new LineCounter();
  const lines = text.split(/\r\n?|\n/);
  const options = { lineCounter, prettyErrors: false, merge: true, uniqueKeys: false, logLevel: 'error' } as const;
  return { document: parseDocument(lines.join('\n'), options), lines, lineCounter };
}

/** Begins the message of a fault that shows only once the profile is used: `file:line: `. */
export function locationOf(file: string | null, path: KeyPath): string {
  const text = file && readText(file);
  if (!text) return '';
  const { document, lineCounter } = parseYaml(text);
  return `${file}:${lineCounter.linePos(offsetOf(document, path)).line}: `;
}

export function parseProfile(text: string, file: string, environment: Values): LoadedProfile {
  const { document, lines, lineCounter } = parseYaml(text);
  const refusal = (offset: number, cause: string, suggestion: string): IsolateError => {
    const { line } = lineCounter.linePos(offset);
    // Text pasted from a web page or a chat looks right, and its odd spaces are the real fault.
    const hasOddSpace = oddSpace.test(lines[line - 1] ?? '') && !cause.includes('no-break');
    const hint = hasOddSpace ? 'That line holds a no-break or invisible space. Type its spaces again.' : suggestion;
    return new IsolateError('invalid_profile', `${file}:${line}: ${cause}`, hint);
  };
  const refuse = ({ path, cause, suggestion }: Problem): IsolateError =>
    refusal(offsetOf(document, path), cause, suggestion);

  // A password that begins with "!" is an unknown tag to YAML, which only warns, and reads it as empty.
  const tag = document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (tag) throw refusal(tag.pos[0], 'YAML takes a value that begins with "!" for a tag.', 'Put it in quotes.');
  const [syntax] = document.errors;
  const yamlHint = 'Fix the YAML there. Indent with spaces, and quote a value that holds ": ", "#" or "{".';
  if (syntax) throw refusal(syntax.pos[0], `${syntax.message}.`, yamlHint);
  const slip = firstSlip(document);
  if (slip) throw refusal(slip.node.range?.[0] ?? 0, slip.cause, slip.suggestion);

  let data: unknown;
  try {
    data = dataOf(document);
  } catch (error) {
    const hint = `Define each anchor before its alias, and use it at most ${limits.aliases} times. Quote a value that begins with "*".`;
    throw refusal(0, `${messageOf(error)}.`, hint);
  }
  const parsed = profileSchema.safeParse(data ?? {}, { reportInput: true });
  if (!parsed.success) throw refuse(shapeProblem(firstIssue(parsed.error.issues)));
  const problem = meaningProblems(parsed.data).next().value ?? processProblems(parsed.data).next().value;
  if (problem) throw refuse(problem);

  const hostEnv: Values = {};
  for (const [path, value] of textsIn(parsed.data)) {
    for (const name of referencesIn(value).filter((name) => name.startsWith('hostEnv.'))) {
      const key = name.slice('hostEnv.'.length);
      const found = environment[key];
      if (found === undefined) {
        throw refuse({ path, cause: `The variable ${key} is not set.`, suggestion: `Export ${key}, then try again.` });
      }
      hostEnv[key] = found;
    }
  }
  return { profile: parsed.data, file, hostEnv };
}

function dataOf(document: Document): unknown {
  visit(document, {
    Pair(_, pair, ancestors) {
      if (!isScalar(pair.value)) return;
      // A variable keeps its spelling: 1.10 and 007 are not the numbers 1.1 and 7.
      if (isUnderEnv(ancestors)) pair.value.value = pair.value.source ?? '';
      // A key with nothing under it has its defaults.
      else if (pair.value.value === null) pair.value.value = undefined;
    },
  });
  return document.toJS({ maxAliasCount: limits.aliases + 1 });
}

/** Where the deepest part of the path that the file spells out begins. */
function offsetOf(document: Document, path: KeyPath): number {
  if (path.length === 0) return 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => String(key) === String(path.at(-1)))?.key
    : document.getIn(path, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, path.slice(0, -1));
}
