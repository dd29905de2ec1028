import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { project, read } from './support/sandbox.js';

/** The rows of the page's first table, top first, each with the folders and files that it names. */
const layers = [
  ...read(project, 'docs/architecture.md')
    .split('\n## ')[0]
    .matchAll(/^\| (`[^|]+)\|/gm),
].map(([, cell]) => cell.match(/[\w.]+/g));
const layerOf = (file: string) => layers.findIndex((names) => names.includes(file.split('/')[0]));

const sources = readdirSync(join(project, 'src'), { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => ({ file, text: read(project, 'src', file) }));
const filesWith = (pattern: RegExp) => sources.filter(({ text }) => pattern.test(text)).map(({ file }) => file);

/** Type imports and `import()` count too. */
const imports = sources.flatMap(({ file, text }) =>
  [...text.matchAll(/(?:from |import ?\(?\s*)'(\.[^']+)\.js'/g)].map(([, path]) => ({
    file,
    target: join(dirname(file), `${path}.ts`),
  })),
);
const importers = (folder: string) => [
  ...new Set(
    imports.filter(({ file, target }) => target.startsWith(folder) && !file.startsWith(folder)).map(({ file }) => file),
  ),
];

/** The cycles among the files and folders that lie side by side, at any depth. */
function cyclesIn(edges: typeof imports): string[] {
  const next = new Map<string, Set<string>>();
  for (const { file, target } of edges) {
    const [from, to] = [file.split('/'), target.split('/')];
    const depth = from.findIndex((part, index) => part !== to[index]) + 1;
    const [source, sibling] = [from, to].map((parts) => parts.slice(0, depth).join('/'));
    next.set(source, (next.get(source) ?? new Set()).add(sibling));
  }
  const [cycles, finished] = [[], new Set()];
  function visit(entry: string, path: string[]) {
    if (path.includes(entry)) return cycles.push([...path.slice(path.indexOf(entry)), entry].join(' > '));
    if (!finished.has(entry)) for (const sibling of next.get(entry) ?? []) visit(sibling, [...path, entry]);
    finished.add(entry);
  }
  for (const entry of next.keys()) visit(entry, []);
  return cycles;
}

test('the architecture page lists all that is in src, and nothing else', () => {
  expect(layers.flat().sort()).toEqual([...new Set(sources.map(({ file }) => file.split('/')[0]))].sort());
});

test('imports point down the list on the architecture page', () => {
  expect(imports).toContainEqual({ file: 'index.ts', target: 'operations/up.ts' });
  expect(imports.filter(({ file, target }) => layerOf(target) < layerOf(file))).toEqual([]);
});

test('no folders import each other, at any depth', () => {
  expect(cyclesIn(imports)).toEqual([]);
  const backwards = { file: 'resources/env/files.ts', target: 'resources/fence/rules.ts' };
  expect(cyclesIn([...imports, backwards])).not.toEqual([]);
});

test('`pg` and SQL are in the Postgres engine alone, which only the list of engines imports', () => {
  const engine = 'resources/databases/engines/postgres/';
  const found = filesWith(
    /(from |import\()'pg'|['`](SELECT|ALTER|CREATE|DROP|GRANT|REVOKE|COMMENT ON|CHECKPOINT|BEGIN)\b/,
  );
  expect(found).toContain(`${engine}session.ts`);
  expect(found.filter((file) => !file.startsWith(engine))).toEqual([]);
  expect(importers(engine)).toEqual(['resources/databases/engines/index.ts']);
});

test('only the list of ecosystems imports one, besides the code that reads projects', () => {
  const list = 'resources/dependencies/ecosystems/';
  const folders = readdirSync(join(project, 'src', list)).filter((name) => name !== 'index.ts');
  expect(folders).toContain('node');
  for (const name of folders) {
    const outside = importers(`${list}${name}/`).filter((file) => !file.startsWith('init/'));
    expect(outside, name).toEqual([`${list}index.ts`]);
  }
  const naming = filesWith(/^(?!\s*(\/\/|\/?\*)).*(node_modules|package\\?\.json|venv|lock\\?\.yaml)/m);
  expect(naming).toContain(`${list}node/ecosystem.ts`);
  expect(naming.filter((file) => /^(lifecycle|spares|steps|workspace)\//.test(file))).toEqual([]);
});

test('the lifecycle names no resource outside its registry', () => {
  const folders = readdirSync(join(project, 'src/resources'));
  const names = new RegExp(
    [...folders.map((name) => name.replace(/s$|-.*/, '')), 'postgres']
      .map((name) => `\\b${name}|${name[0].toUpperCase()}${name.slice(1)}`)
      .join('|'),
  );
  const naming = sources.filter(
    ({ file, text }) =>
      file.startsWith('lifecycle/') && names.test(text.replace(/\/\*[\s\S]*?\*\/|\/\/.*|hostEnv/g, '')),
  );
  expect(naming.map(({ file }) => file)).toEqual(['lifecycle/registry.ts']);
  const listed = imports.filter(({ file }) => file === 'lifecycle/registry.ts').map(({ target }) => target);
  expect(listed).toEqual(expect.arrayContaining(folders.map((name) => `resources/${name}/resource.ts`)));
  expect(importers('resources/redis/')).toEqual(['lifecycle/registry.ts']);
});

test('only the command line and the programs of their own print', () => {
  const printers = filesWith(/\bconsole\.\w+\(|\bstd(out|err)\.write\(/);
  expect(printers).toContain('cli/terminal.ts');
  expect(printers.filter((file) => !/^cli\/|-main\.ts$/.test(file))).toEqual([]);
});
