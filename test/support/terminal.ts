import { command } from './sandbox.js';

const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/** Runs `isolate` at a real terminal, made by util-linux's `script`. All that it shows arrives on `stdout`. */
export function atTerminal(box, cwd, args, options = {}) {
  const line = `stty cols 120 rows 40; exec ${[process.execPath, command, ...args].map(quote).join(' ')}`;
  // Without colours, the same text arrives wherever the tests are run from.
  const env = { TERM: 'xterm', SHELL: '/bin/sh', NO_COLOR: '1', ...options.env };
  return box.run(cwd, 'script', ['--quiet', '--return', '--command', line, '/dev/null'], { ...options, env });
}

/** Resolves once a stream has carried the pattern. */
export function shown(stream, pattern) {
  let text = '';
  return new Promise((resolve, reject) => {
    stream.on('data', (chunk) => {
      text += chunk;
      if (pattern.test(text)) resolve(text);
    });
    stream.on('end', () => reject(new Error(`The output ended without ${pattern}:\n${text}`)));
  });
}
