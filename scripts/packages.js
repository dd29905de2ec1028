// The programs that the demo and the tests need. One is installed only when `program` is not found.
// `apt` and `brew` name its packages, and `services` what Debian would otherwise start at each boot.
export const packages = [
  { program: 'initdb', apt: ['postgresql'], brew: ['postgresql@17'], demo: true },
  { program: 'ps', apt: ['procps'], demo: true },
  { program: 'redis-server', apt: ['redis-server'], brew: ['redis'], services: ['redis-server'] },
  { program: 'fish', apt: ['fish'], brew: ['fish'] },
  { program: 'zsh', apt: ['zsh'], brew: ['zsh'] },
  { program: 'tmux', apt: ['tmux'], brew: ['tmux'] },
  { program: 'chromium', apt: ['chromium'] },
];
