// One small app for each package manager. Between them they have the traits that make real applications slow to set up.
import {
  fastify,
  husky,
  monorepo,
  nextAndPrisma,
  ownPostinstall,
  sqlMigrations,
  submodule,
  turboAndVite,
} from './traits.js';

const server = [fastify('.'), sqlMigrations];
// As in real projects, a later pnpm runs only the install scripts that are approved, and takes releases that are a day old.
const pnpmSettings = {
  manifests: {
    'pnpm-workspace.yaml': { allowBuilds: { esbuild: true }, strictDepBuilds: false, minimumReleaseAge: 1440 },
  },
};
// With addresses in its lockfile, npm installs from its cache alone.
const npmrc = { manifests: { '.npmrc': 'audit=false\nprefer-offline=true\nomit-lockfile-registry-resolved=false\n' } };
const yarnrc = { manifests: { '.yarnrc.yml': 'nodeLinker: node-modules\nenableScripts: true\n' } };
// Yarn 1 alone refuses a package that asks for a later Node.
const anyEngine = { manifests: { '.yarnrc': 'ignore-engines true\n' } };

const table = {
  npm: ['Fastify, husky, an .npmrc', server, husky(), npmrc],
  'pnpm-9': ['Fastify, a postinstall', server, ownPostinstall],
  'pnpm-10': [
    'turbo, two libraries, Vite, Fastify, husky',
    monorepo('pnpm exec turbo run build'),
    turboAndVite,
    sqlMigrations,
    husky(),
    pnpmSettings,
  ],
  'pnpm-11': ['Fastify, husky, a submodule', server, husky(), submodule, pnpmSettings],
  'pnpm-12': ['Next, Prisma', nextAndPrisma, pnpmSettings],
  'yarn-1': ['Fastify, a postinstall, a submodule', server, ownPostinstall, submodule, anyEngine],
  'yarn-4': [
    'two libraries, Fastify, husky',
    monorepo('yarn workspaces foreach --all --topological run build'),
    sqlMigrations,
    husky('postinstall'),
    yarnrc,
  ],
  bun: ['Fastify, husky', server, husky()],
};

export const apps = Object.fromEntries(
  Object.entries(table).map(([manager, [title, ...traits]]) => {
    const manifests = { 'package.json': { name: `shop-${manager}`, private: true, type: 'module' } };
    const base = { title: `${manager}: ${title}`, manager, manifests, fileCount: 1000, database: 'small' };
    return [manager, traits.flat().reduce(merge, base)];
  }),
);

/** Joins lists, and merges objects at any depth. */
function merge(first, second) {
  if (typeof first !== 'object') return second;
  if (Array.isArray(first)) return [...first, ...second];
  return {
    ...first,
    ...Object.fromEntries(Object.entries(second).map(([key, value]) => [key, merge(first[key], value)])),
  };
}
