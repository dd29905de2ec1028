import fs from 'node:fs';
import { project, read } from './sandbox.js';

/** Every page of the manual, by its path from the top of the repository. */
export const pages = ['.', 'docs'].flatMap((folder) =>
  fs
    .readdirSync(`${project}/${folder}`)
    .filter((name) => name.endsWith('.md'))
    .map((name) => (folder === '.' ? name : `${folder}/${name}`)),
);

const fence = /^```(\w*)\n(.*?)^```$/gms;

export const blocksOf = (page, language) =>
  [...read(project, page).matchAll(fence)].filter(([, kind]) => kind === language).map(([, , text]) => text);

export const proseOf = (page) => read(project, page).replace(fence, '');

/** The rows of the tables whose first column has this title, in the whole page or under one heading. */
export function rowsOf(page, title, heading = '') {
  const text = proseOf(page);
  const section = heading ? (text.split(`# ${heading}\n`)[1] ?? '').split(/^#/m)[0] : text;
  const cellsOf = (line) =>
    line
      .split(/(?<!\\)\|/)
      .slice(1, -1)
      .map((cell) => cell.trim());
  return (section.match(/(^\|.*\n)+/gm) ?? [])
    .map((table) => table.trim().split('\n').map(cellsOf))
    .filter(([header]) => header[0] === title)
    .flatMap((rows) => rows.slice(2));
}

export const codeIn = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);
