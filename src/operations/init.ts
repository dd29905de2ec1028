import { readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { IsolateError } from '../errors.js';
import { detect } from '../init/detect.js';
import { type Project, readProject, topPackage, uses } from '../init/project.js';
import { type LoadedProfile, parseProfile } from '../profile/load.js';
import type { Profile } from '../profile/schema.js';
import { profileName } from '../profile/schema.js';
import { Progress } from '../progress.js';
import { entryAt, namesIn, readText } from '../system/files.js';
import { askGit, fields, git, tryGit } from '../system/git.js';
import { nearest } from '../system/suggest.js';
import { writeWhole } from '../system/write.js';
import { runCheck } from '../task/finding.js';
import { findRepo, type Repo, sourceCheckout } from '../task/repo.js';
import type { Options } from '../types.js';
import { defaultBranchRefs, readRefs } from '../workspace/git/history/branch.js';
import { checkBasics, checkReadiness } from './doctor/readiness.js';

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
  /** Those of `unresolved` that would make a task fail, on this machine. */
  blocking: string[];
  /** The command that makes a first task, once nothing is `blocking`. */
  next: string;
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
  const loaded = parseProfile(profile, path, {});
  const kept = await keepReplaced(repo, checkout, profile);
  writeWhole(path, profile);
  const toCheck = [`The ${template} template assumes the layout that its first lines describe. Check them.`];
  const notes = typeof draft === 'string' ? { guessed: [], unresolved: toCheck, blocking: [] } : draft;
  const obstacles = [
    ...(await findObstacles(repo, checkout, loaded, notes.blocking)),
    ...(await findUncommitted(repo, project, loaded.profile)),
  ];
  const blocking = [...notes.blocking, ...obstacles];
  const next = `isolate up my-task${Object.keys(loaded.profile.processes).length > 0 ? ' --start' : ''}`;
  const unresolved = [...notes.unresolved, ...obstacles, ...kept];
  return { path, profile, guessed: notes.guessed, unresolved, blocking, next };
}

/** What `doctor` finds, other than what has been said. It depends on the machine, so it is kept out of the file. */
async function findObstacles(repo: Repo, checkout: string, loaded: LoadedProfile, said: string[]): Promise<string[]> {
  const findings = [
    ...(await runCheck('machine', checkBasics)),
    ...(await runCheck('profile', () => checkReadiness({ repo, ...loaded, checkout, progress: new Progress() }))),
  ];
  const isSaid = (message: string): boolean => said.some((note) => note.startsWith(message.slice(0, -1)));
  return findings.filter(({ message }) => !isSaid(message)).map(({ message, fix }) => `${message} ${fix}`);
}

/** A task holds what its base has committed, and a project that is just being set up may not be there yet. */
async function findUncommitted(repo: Repo, { root, files }: Project, { processes }: Profile): Promise<string[]> {
  const refs = (await readRefs(repo, defaultBranchRefs)).map(({ name }) => name);
  const remote = defaultBranchRefs.find((name) => refs.includes(name));
  const needed = Object.values(processes).map(({ cwd = '.' }) => posix.join(cwd, 'package.json'));
  const { status, stdout } = await tryGit(root, ['ls-tree', '-z', '--name-only', remote ?? 'HEAD', '--', ...needed]);
  if (status !== 0) return ['The repository has no commit for a task to start from. Commit the project.'];
  const missing = new Set(needed.filter((file) => files.includes(file) && !fields(stdout).includes(file)));
  if (missing.size === 0) return [];
  const [base, fix] = remote
    ? ["origin's default branch", 'Commit and push it, or commit it and add `worktree: { base: head }`.']
    : ['the last commit', 'Commit it.'];
  return [`Tasks start from ${base}, which lacks ${[...missing].join(', ')}. ${fix}`];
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

function readTemplate(name: string): string {
  const names = namesIn(templatesFolder).flatMap((file) => /^(.+)\.yaml$/.exec(file)?.[1] ?? []);
  const text = names.includes(name) ? readText(join(templatesFolder, `${name}.yaml`)) : undefined;
  if (text !== undefined) return text;
  const near = nearest(name, names);
  const hint = `${near ? `Did you mean \`${near}\`? ` : ''}The templates are ${names.join(', ')}.`;
  throw new IsolateError('usage', `There is no template named "${name}".`, hint);
}

/** The profile is committed, so it can point only at a copy of the schema that every checkout has. */
function schemaLine(project: Project): string {
  const isInstalled = uses(topPackage(project), packageName);
  return isInstalled ? `# yaml-language-server: $schema=node_modules/${packageName}/dist/isolation.schema.json\n` : '';
}
