import fc from 'fast-check';

export const joined = (piece, constraints = {}) => fc.array(piece, constraints).map((pieces) => pieces.join(''));

/** Each means something to a shell, a reader of env files, a URL or `String.replace`. */
const special = fc.constantFrom(
  ...` \t\n\r'"\`\\$#!*?~&|;<>(){}[]=:%@/,.-+^`,
  ...['\\n', '\\\n', '$&', '$1', '$HOME', '${HOME}', '${task.name}', '$(echo ran)', '`echo ran`', '%41', ' #'],
  ...['\nEND\n', '\nA=b\n', '\u00a0', '\u2028', '\ufeff'],
  ...['\n# >>> isolate: these lines are rewritten by `isolate up`\n', '\n# <<< isolate\n', '# >>> isolate'],
);

/** Any text that a variable can hold. */
export const text = joined(
  fc.oneof(
    { weight: 5, arbitrary: special },
    { weight: 4, arbitrary: fc.constantFrom('a', 'B', '7', '_', 'word', 'é', '日本', '🙂') },
    { weight: 1, arbitrary: fc.string({ unit: 'binary-ascii', maxLength: 1 }).filter((one) => one !== '\0') },
  ),
  { maxLength: 6 },
);
