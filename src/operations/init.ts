import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { detect } from '../detect/detect.js';
import { type Project, readProject, uses } from '../detect/project.js';
import { IsolateError } from '../errors.js';
import { parseProfile, profileName } from '../profile/load.js';
import { findRepo, type Repo, sourceCheckout } from '../state/repo.js';
import { entryAt, namesIn, readText } from '../system/files.js';
import { askGit, git } from '../system/git.js';
import { nearest } from '../system/suggest.js';
import { writeWhole } from '../system/write.js';
import type { Options } from '../types.js';

export interface InitOptions extends Options {
  /** Start from this starter profile, and detect nothing. */
  template?: string;
  /** Replace a profile that is already there. */
  force?: boolean;
}

export interface InitResult {
  /** The file that was written. */
  path: string;
  /** Its text. */
  profile: string;
  /** What was concluded from the project's files. */
  guessed: string[];
  /** What is left for the user to settle, each with how. */
  unresolved: string[];
}

const packageName = 'worktree-isolation';

/** Bundled, this module is in `dist/`. */
const templatesFolder = join(import.meta.dirname, '../templates');

/** Writes `isolation.yaml` at the top of the checkout, from what the project contains or from a template. */
export async function init({ cwd, template, force = false }: InitOptions = {}): Promise<InitResult> {
  const starter = template === undefined ? undefined : readTemplate(template);
  const repo = await findRepo(cwd);
  const checkout = repo.checkout ?? (await sourceCheckout(repo));
  if (!checkout) throw new IsolateError('usage', `${repo.path} has no checkout.`, 'Run `isolate init` in a worktree.');
  const path = join(checkout, profileName);
  if (entryAt(path) && !force) {
    throw new IsolateError('in_the_way', `${path} already exists.`, 'Edit it, or replace it: isolate init --force');
  }

  const project = await readProject(checkout);
  const draft = starter ?? detect(project);
  const profile = `${schemaLine(project)}${draft}`;
  // What would not load is never written.
  parseProfile(profile, path, {});
  const kept = await keepReplaced(repo, checkout, profile);
  writeWhole(path, profile);
  const toCheck = [`The ${template} template assumes the layout that its first lines describe. Check them.`];
  const { guessed, unresolved } = typeof draft === 'string' ? { guessed: [], unresolved: toCheck } : draft;
  return { path, profile, guessed, unresolved: [...unresolved, ...kept] };
}

/** Copies a profile that is about to be replaced and was never committed, and says where to. */
async function keepReplaced(repo: Repo, checkout: string, profile: string): Promise<string[]> {
  const path = join(checkout, profileName);
  const old = entryAt(path)?.isFile() ? readFileSync(path) : undefined;
  if (!old || old.toString() === profile) return [];
  const blob = await git(checkout, ['hash-object', profileName]);
  if (blob === (await askGit(checkout, ['rev-parse', '--quiet', '--verify', `HEAD:${profileName}`]))) return [];
  const copy = join(repo.gitDir, 'isolate', `replaced-${blob.slice(0, 12)}.yaml`);
  writeWhole(copy, old, { file: 0o600 });
  return [`The profile that was there had changes that no commit has. Take what you need from ${copy}.`];
}

function templateNames(): string[] {
  return namesIn(templatesFolder).flatMap((file) => /^(.+)\.yaml$/.exec(file)?.[1] ?? []);
}

function readTemplate(name: string): string {
  const names = templateNames();
  const text = names.includes(name) ? readText(join(templatesFolder, `${name}.yaml`)) : undefined;
  if (text !== undefined) return text;
  const near = nearest(name, names);
  const hint = `${near ? `Did you mean \`${near}\`? ` : ''}The templates are ${names.join(', ')}.`;
  throw new IsolateError('usage', `There is no template named "${name}".`, hint);
}

/** The profile is committed, so it can point only at a copy of the schema that every checkout has. */
function schemaLine({ packages }: Project): string {
  const isInstalled = packages.some((pkg) => pkg.folder === '.' && uses(pkg, packageName));
  return isInstalled ? `# yaml-language-server: $schema=node_modules/${packageName}/dist/isolation.schema.json\n` : '';
}
