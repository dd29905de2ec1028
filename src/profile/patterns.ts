type Fault = { cause: string; suggestion: string };

/** Patterns escape punctuation with a backslash. Any other is how Windows writes a path, and would match nothing. */
export function backslashFault(path: string): Fault | undefined {
  if (!/\\(?![ !#()[\]{}])/.test(path)) return undefined;
  return { cause: `\`${path}\` has a backslash.`, suggestion: 'Write paths with "/".' };
}

/** What git would take as part of a file's name, though it was not meant so. */
export function patternFault(pattern: string): Fault | undefined {
  if (/^["'“”„‘’].*["'“”‘’]$/.test(pattern)) {
    return { cause: `\`${pattern}\` is in quotes, which count as part of the name.`, suggestion: 'Remove them.' };
  }
  if (/\s#(\s|$)/.test(pattern)) {
    const cause = `\`${pattern}\` ends in a comment, which counts as part of the name.`;
    return { cause, suggestion: 'Put the comment on a line of its own.' };
  }
  return backslashFault(pattern);
}
