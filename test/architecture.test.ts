import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { project, read } from './support/sandbox.js';

/** The rows of the page's table, top first, each with the folders and files that it names. */
const layers = [...read(project, 'docs/architecture.md').matchAll(/^\| (`[^|]+)\|/gm)].map(([, cell]) =>
  cell.match(/[\w.]+/g),
);
const layerOf = (file: string) => layers.findIndex((names) => names.includes(file.split('/')[0]));

const sources = readdirSync(join(project, 'src'), { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => ({ file, text: read(project, 'src', file) }));

test('the architecture page lists all that is in src, and nothing else', () => {
  expect(layers.flat().sort()).toEqual([...new Set(sources.map(({ file }) => file.split('/')[0]))].sort());
});

test('imports point down the list on the architecture page', () => {
  const imports = sources.flatMap(({ file, text }) =>
    [...text.matchAll(/(?:from |import ?\(?\s*)'(\.[^']+)\.js'/g)].map(([, path]) => ({
      file,
      target: join(dirname(file), `${path}.ts`),
    })),
  );
  expect(imports).toContainEqual({ file: 'index.ts', target: 'operations/up.ts' });
  expect(imports.filter(({ file, target }) => layerOf(target) < layerOf(file))).toEqual([]);
});

test('only the command line and the programs of their own print', () => {
  const printers = sources.filter(({ text }) => /\bconsole\.\w+\(|\bstd(out|err)\.write\(/.test(text));
  expect(printers.map(({ file }) => file)).toContain('cli/terminal.ts');
  expect(printers.map(({ file }) => file).filter((file) => !/^cli\/|-main\.ts$/.test(file))).toEqual([]);
});
