// The package managers: the npm package that each comes from, and the commands that a person would type.
const pnpm = (major) => ({
  source: ['pnpm', major],
  lockfile: 'pnpm-lock.yaml',
  lock: 'pnpm install --lockfile-only --ignore-scripts',
  install: 'pnpm install --frozen-lockfile',
  copyFlag: '--package-import-method=copy',
});

/** `copyFlag` makes an install private. Those without one copy their packages anyway. */
export const managers = {
  npm: {
    source: ['npm', '11'],
    lockfile: 'package-lock.json',
    lock: 'npm install --package-lock-only --ignore-scripts',
    install: 'npm ci',
  },
  'pnpm-9': pnpm('9'),
  'pnpm-10': pnpm('10'),
  'pnpm-11': { ...pnpm('11'), needsNode: 22 },
  'pnpm-12': pnpm('12'),
  'yarn-1': {
    source: ['yarn', '1'],
    lockfile: 'yarn.lock',
    lock: 'yarn install --ignore-scripts',
    install: 'yarn install --frozen-lockfile',
  },
  'yarn-4': {
    source: ['@yarnpkg/cli-dist', '4'],
    lockfile: 'yarn.lock',
    lock: 'yarn install --mode=update-lockfile',
    install: 'yarn install --immutable',
  },
  bun: {
    source: ['bun', '1'],
    lockfile: 'bun.lock',
    lock: 'bun install --lockfile-only --ignore-scripts',
    install: 'bun install --frozen-lockfile',
    copyFlag: '--backend=copyfile',
  },
};
