import { posix } from 'node:path';
import { escapePath } from 'tinyglobby';
import { withoutCommentLines } from '../code.js';
import { sideline } from '../project.js';
import { type PackageView, setting } from './package-view.js';

/** From 7.10 Prisma prefers a name of its own, which leaves the usual one to Prisma 8. */
export function prismaConfigFile({ files }: PackageView): string | undefined {
  const named = (stem: string): string | undefined =>
    files.find((file) => new RegExp(`^(${stem}\\.config|\\.config/${stem})\\.[cm]?[jt]s$`).test(file));
  return named('prisma7') ?? named('prisma');
}

export const prismaSchema = ({ files, read }: PackageView): string | undefined =>
  files.find((file) => file.endsWith('.prisma') && !sideline.test(file) && /^\s*datasource\s/m.test(read(file)));

/** What `prisma generate` reads, and what it writes if that is known of every generator. */
export function prismaFiles(view: PackageView): { inputs: string[]; outputs?: string[] } {
  const { pkg, files, read } = view;
  const [schema = '', config] = [prismaSchema(view), prismaConfigFile(view)];
  const home = posix.dirname(schema);
  const models = files.filter((file) => file.endsWith('.prisma') && (home === '.' || file.startsWith(`${home}/`)));
  const made = models.flatMap((file) =>
    [...withoutCommentLines(read(file)).matchAll(/^\s*generator\s[^}]*/gm)].map(([block]) => {
      const output = setting(block, 'output');
      if (output) return view.outputs(posix.isAbsolute(output) ? output : posix.join(posix.dirname(file), output));
      const isUsual = setting(block, 'provider') === 'prisma-client-js' && !/\boutput\s*=/.test(block);
      return isUsual ? usualOutput(view) : undefined;
    }),
  );
  const outputs = made.length > 0 && made.every((paths) => paths !== undefined) ? made.flat() : undefined;

  // A schema that is a folder gains files. The client holds a copy of it, which is no input.
  const isFolder =
    models.length > 1 || /(?<!\.prisma)$/.test(setting(read(config), 'schema') ?? pkg.prisma.schema ?? schema);
  const top = posix.join(pkg.folder, home);
  const inside = (outputs ?? []).filter(
    (path) => !path.includes('node_modules') && !posix.relative(top, path).startsWith('..'),
  );
  const whole = [posix.join(escapePath(top), '**/*.prisma'), ...inside.map((path) => `!${path}`)];
  return { inputs: [...(isFolder && outputs ? whole : view.inputs(...models)), ...view.inputs(config)], outputs };
}

/** The client goes beside `@prisma/client`, whose place depends on how packages are laid out. */
function usualOutput({ pkg, read }: PackageView): string[] | undefined {
  const top = pkg.hasOwnLockfile ? pkg.folder : '.';
  const readAtTop = (file: string): string => read(posix.relative(pkg.folder, posix.join(top, file)));
  const settings = ['.npmrc', 'pnpm-workspace.yaml', '.yarnrc.yml', 'bunfig.toml'].map(readAtTop).join('\n');
  const linker = /^\s*(?:node-?)?linker\W+([\w-]+)/im.exec(settings)?.[1];
  const isFlat =
    linker === undefined
      ? pkg.manager === 'npm' ||
        (pkg.manager === 'bun' && !readAtTop('package.json').includes('"workspaces"')) ||
        (pkg.manager === 'yarn' && !readAtTop('yarn.lock').includes('__metadata') && !readAtTop('.yarnrc.yml'))
      : /^(hoisted|node-modules)$/.test(linker);
  if (!isFlat && pkg.manager !== 'pnpm') return undefined;
  const packages = isFlat ? 'node_modules' : 'node_modules/.pnpm/@prisma+client*/node_modules';
  return [posix.join(escapePath(top), packages, '.prisma/client')];
}
