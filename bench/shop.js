// The large app, which has many packages and nothing to build. `isolate` and the peer are both set up for it.
import { migrations, sqlRunner } from './schema.js';

const manifests = {
  'package.json': {
    name: 'shop',
    private: true,
    type: 'module',
    dependencies: {
      next: '^15',
      react: '^19',
      'react-dom': '^19',
      'drizzle-orm': '^0.44',
      pg: '^8',
      'date-fns': '^4',
      'lucide-react': '^0.540',
      recharts: '^2',
      zod: '^4',
    },
    devDependencies: {
      '@types/node': '^20',
      '@types/react': '^19',
      'drizzle-kit': '^0.31',
      eslint: '^9',
      'eslint-config-next': '^15',
      typescript: '^5',
      vitest: '^3',
    },
  },
  // Both versions of pnpm then skip unapproved build scripts, and take only releases that are a day old.
  'pnpm-workspace.yaml': 'strictDepBuilds: false\nminimumReleaseAge: 1440\n',
};

/** The app alone, or in a workspace with libraries that each have tools of their own and use the one before. */
function manifestsWith(packages) {
  if (packages === 1) return manifests;
  const libraries = Array.from({ length: packages - 1 }, (_, index) => [
    `packages/lib-${index}/package.json`,
    {
      name: `lib-${index}`,
      version: '1.0.0',
      dependencies: { react: '^19', zod: '^4', ...(index > 0 && { [`lib-${index - 1}`]: 'workspace:*' }) },
      devDependencies: { eslint: '^9', typescript: '^5', vitest: '^3' },
    },
  ]);
  const workspace = `${manifests['pnpm-workspace.yaml']}packages: [packages/*]\n`;
  return { ...manifests, ...Object.fromEntries(libraries), 'pnpm-workspace.yaml': workspace };
}

const profile = {
  ports: ['web'],
  databases: { main: { migrate: { run: 'node db/migrate.js', inputs: ['db/**'] } } },
  env: { PORT: '${ports.web}', DATABASE_URL: '${databases.main.url}' },
  spares: 0,
};

const peerConfig = {
  baseDatabaseName: 'shop',
  services: [{ name: 'web', defaultPort: 3000 }],
  envFiles: [
    {
      source: '.env',
      patches: [
        { var: 'DATABASE_URL', type: 'database' },
        { var: 'PORT', type: 'port', service: 'web' },
      ],
    },
  ],
  postSetup: ['pnpm install --frozen-lockfile'],
};

/** `changes.profile` and `changes.files` add to the app's own, or replace them. `changes.manifests` replaces them all. */
export const shop = ({ pnpm, database, fileCount = 3000, packages = 1, ...changes }) => ({
  title: `pnpm ${pnpm}, ${database} database`,
  manager: `pnpm-${pnpm}`,
  // Every pnpm then installs the same versions.
  lockedBy: 'pnpm-10',
  manifests: changes.manifests ?? manifestsWith(packages),
  files: {
    ...migrations(database),
    ...sqlRunner,
    'app/layout.tsx': 'export default ({ children }) => <html lang="en"><body>{children}</body></html>;\n',
    'app/page.tsx': 'export default () => <h1>Shop</h1>;\n',
    'wt.config.json': peerConfig,
    ...changes.files,
  },
  fileCount,
  database,
  migrate: 'node db/migrate.js',
  profile: { ...profile, ...changes.profile },
});
