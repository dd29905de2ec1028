import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The licence of each package among these source files, which must travel with a bundle that holds their code. */
export function licencesOf(sources) {
  const folders = new Set(sources.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  return [...folders]
    .sort()
    .map(licenceIn)
    .join(`\n\n${'-'.repeat(80)}\n\n`);
}

function licenceIn(folder) {
  const read = (file) => readFileSync(join(folder, file), 'utf8').trim();
  const textsOf = (pattern) => readdirSync(folder).flatMap((file) => (pattern.test(file) ? read(file) : []));
  const { name, version, license } = JSON.parse(read('package.json'));
  // A few packages have the text only at the end of their README, or only name their licence.
  const text =
    textsOf(/^(licen[cs]e|notice)/i).join('\n\n') ||
    /^#+ licen[cs]e.*/ims.exec(textsOf(/^readme\.md$/i).join(''))?.[0] ||
    license;
  if (!text) throw new Error(`${name} has no licence, and cannot be bundled.`);
  return `${name} ${version}\n\n${text}`;
}
