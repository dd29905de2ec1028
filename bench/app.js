import { hash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { migrations } from './schema.js';
import { cache, writeFiles } from './scratch.js';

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
export function manifestsWith(packages) {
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

/** The app's files and `others`, filled up to `count` with components. */
export function appFiles(database, count, others) {
  const files = {
    ...migrations(database),
    '.gitignore': 'node_modules\n.next\n.env\n.env.local\n.worktrees\n.worktree-registry.json\n',
    'db/migrate.js': readFileSync(join(import.meta.dirname, '../example/migrate.js'), 'utf8'),
    'app/layout.tsx': 'export default ({ children }) => <html lang="en"><body>{children}</body></html>;\n',
    'app/page.tsx': 'export default () => <h1>Shop</h1>;\n',
    ...others,
  };
  for (let index = Object.keys(files).length; index < count; index++) {
    files[`components/group-${Math.floor(index / 30)}/item-${index}.tsx`] = component(index);
  }
  return files;
}

/** Resolves the dependencies once, so that every pnpm and every later run installs the same versions. */
export async function lockfile(packages, resolveIn) {
  const folder = join(cache, `app-${hash('sha1', JSON.stringify(packages))}`);
  if (!existsSync(join(folder, 'pnpm-lock.yaml'))) {
    writeFiles(folder, packages);
    await resolveIn(folder);
  }
  return readFileSync(join(folder, 'pnpm-lock.yaml'), 'utf8');
}

function component(index) {
  const lines = Array.from({ length: 40 }, (_, line) => `      <li>Line ${line} of item ${index}</li>\n`);
  return `export function Item${index}() {\n  return (\n    <ul>\n${lines.join('')}    </ul>\n  );\n}\n`;
}
