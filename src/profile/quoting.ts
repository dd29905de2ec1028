type Context =
  | 'plain'
  | 'single'
  | 'double'
  | 'backtick'
  | 'arithmetic'
  | 'comment'
  | 'heredoc word'
  | 'heredoc'
  | 'literal heredoc';

/** The quoting in force at each character of a shell command. An escaped character has none. */
export function contextsOf(command: string): (Context | undefined)[] {
  const contexts: (Context | undefined)[] = [];
  const open: Context[] = [];
  const heredocs: { end: string; literal: boolean }[] = [];
  for (let at = 0; at < command.length; at++) {
    const context = open.at(-1) ?? 'plain';
    const character = command[at];
    const startsWith = (prefix: string): boolean => command.startsWith(prefix, at);
    contexts[at] = context;

    if (context === 'heredoc' || context === 'literal heredoc') {
      if (command[at - 1] === '\n' && /.*/.exec(command.slice(at))?.[0].trim() === heredocs[0]?.end) {
        heredocs.shift();
        open.pop();
        continue;
      }
    }
    if (context === 'literal heredoc') continue;
    if (context === 'single') {
      if (character === "'") open.pop();
    } else if (context === 'comment') {
      if (command[at + 1] === '\n') open.pop();
    } else if (character === '\\') at++;
    else if (character === '`') context === 'backtick' ? open.pop() : open.push('backtick');
    else if (startsWith('$(')) {
      open.push(startsWith('$((') ? 'arithmetic' : 'plain');
      at++;
    } else if (context === 'double') {
      if (character === '"') open.pop();
    } else if (context === 'heredoc') continue;
    else if (character === '(') open.push(context === 'arithmetic' ? context : 'plain');
    else if (character === ')') open.pop();
    else if (context === 'arithmetic') continue;
    else if (character === "'") open.push('single');
    else if (character === '"') open.push('double');
    else if (character === '#' && /[\s;&|(]/.test(command[at - 1] ?? ' ') && command[at + 1] !== '\n') {
      open.push('comment');
    } else if (character === '\n' && heredocs[0]) open.push(heredocs[0].literal ? 'literal heredoc' : 'heredoc');
    else if (startsWith('<<')) {
      const [opening = '<<', quote, end] = /^<<-?\s*(['"\\]?)([\w.-]+)(?:\1|(?<=\\\S+))/.exec(command.slice(at)) ?? [];
      if (end) heredocs.push({ end, literal: quote !== '' });
      for (let rest = opening.length - 1; rest > 0; rest--) contexts[++at] = 'heredoc word';
    }
  }
  return contexts;
}
